//! Work that is too much for one dispatch is split, and gives the same results.

use crate::gpu::{Adapter, MAX_DISPATCH_FLOPS, block_on};
use crate::kernels::attention::{self, Attention, Gradients, Mask, SentenceLengths};
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::{Count, Device, MAX_LOOP_ITERATIONS, Matrix, Recorder, Side, Step, Variant};

/// The estimated cost of each dispatch of a run with this many live rows.
fn dispatch_costs(recorder: &Recorder, rows: usize) -> Vec<u64> {
    let step = Step { rows: [rows; 2], ..Step::default() };
    let dispatches = recorder.launches.iter().map(|launch| launch.arguments(&step));
    dispatches.filter(|each| each.is_live()).map(|each| each.flops).collect()
}

#[test]
fn no_matmul_dispatch_takes_a_second_at_50_gflops() {
    let device = Device::described(Adapter::with_every_feature());
    for [m, n, k] in
        [[4_096; 3], [16_384, 128, 16_384], [60, 250_000, 1_024], [8_192, 4_096, 1_024]]
    {
        for variant in matmul::OPERATION.variants {
            let mut recorder = Recorder::new(&device.with_variant(&matmul::OPERATION, variant));
            let [a, b, c] =
                [[m, k], [n, k], [m, n]].map(|[rows, columns]| Matrix::declare(rows, columns));
            matmul::record(&mut recorder, plain(&a), transposed(&b), &c, Epilogue::default());
            let costs = dispatch_costs(&recorder, 0);
            let context = format!("{} at {m}x{n}x{k}: {costs:?}", variant.name);
            assert!(costs.iter().all(|&flops| flops < 50_000_000_000), "{context}");
            assert!(costs.iter().sum::<u64>() >= 2 * (m * n * k) as u64, "{context}");
        }
    }
}

#[test]
fn attention_is_split_only_when_its_live_rows_need_it() {
    let device = Device::described(Adapter::with_every_feature());
    let rows = Count::of(Side::Target, MAX_LOOP_ITERATIONS);
    for name in ["fused", "lockstep", "tiled"] {
        let variant = attention::OPERATION.variant(name).unwrap();
        let mut recorder = Recorder::new(&device.with_variant(&attention::OPERATION, variant));
        let matrix = |columns| Matrix::declare(rows, columns);
        let mask = Mask {
            query_spans: matrix(3),
            key_spans: Some(matrix(3)),
            key_rows: None,
            causal: false,
            // A batch may hold nothing but the longest sentences.
            lengths: SentenceLengths { typical: 20, longest: 4_096 },
        };
        let operation = Attention {
            queries: matrix(1_024),
            keys_and_values: matrix(2_048),
            mask,
            bias: None,
            heads: 16,
            scale: 1.0,
            output: matrix(1_024),
        };
        let gradients = Gradients {
            output: matrix(1_024),
            queries: matrix(1_024),
            keys_and_values: matrix(2_048),
            bias: None,
            adds_to_bias: false,
        };
        let saved = operation.forward(&mut recorder);
        operation.backward(&mut recorder, &saved, &gradients);
        assert_eq!(dispatch_costs(&recorder, 1_000).len(), 3, "{name}");
        let costs = dispatch_costs(&recorder, MAX_LOOP_ITERATIONS);
        assert!(costs.iter().all(|&flops| flops <= MAX_DISPATCH_FLOPS), "{name}: {costs:?}");
        assert!(
            costs.iter().sum::<u64>() >= 18 * (MAX_LOOP_ITERATIONS as u64) * 4_096 * 1_024,
            "{name}"
        );
    }
}

/// A large slowdown makes even small cases too much for one dispatch.
#[test]
fn split_dispatches_pass_the_cases() {
    let device = Device::for_tests();
    for (operation, slowdown, names) in [
        (&matmul::OPERATION, 1 << 16, &["naive", "register_tile", "split_k"][..]),
        (&attention::OPERATION, 1 << 18, &["naive", "fused", "lockstep", "tiled", "split_keys"]),
    ] {
        let cases: Vec<_> =
            (operation.cases)().into_iter().map(|case| case.without_gradient_checks()).collect();
        for name in names {
            let whole = operation.variant(name).unwrap();
            let split = Box::leak(Box::new(Variant { slowdown, ..*whole }));
            let mut split_cases = 0;
            for case in &cases {
                let dispatches = |variant| {
                    case.record(&device, operation, variant).map(|each| each.launches.len())
                };
                if dispatches(split) > dispatches(whole) && split_cases < 4 {
                    let result = block_on(case.verify(&device, operation, split));
                    result.unwrap_or_else(|error| panic!("{}={name}: {error}", operation.name));
                    split_cases += 1;
                }
            }
            assert!(split_cases > 0, "{}={name} was never split", operation.name);
        }
    }
}
