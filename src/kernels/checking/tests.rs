//! Every variant of every operation, against its reference and finite differences.

use crate::gpu::block_on;
use crate::kernels::attention::{Attention, Mask, SentenceLengths};
use crate::kernels::checking::Array;
use crate::kernels::checking::Input;
use crate::kernels::matmul::{self, Epilogue};
use crate::kernels::selection::DeviceTraits;
use crate::kernels::{Case, Count, Device, Matrix, OPERATIONS, Recorder, Side, Step};
use crate::testing::report_untested;

#[test]
fn every_variant_that_this_adapter_runs_passes_its_cases() {
    let (device, mut failures) = (Device::for_tests(), Vec::new());
    device.can_test_f16("the cases with f16 operands");
    for operation in OPERATIONS {
        let cases = (operation.cases)();
        for variant in operation.variants {
            if let Some(need) = variant.unmet_need(device.adapter()) {
                report_untested(format!("{}={}, which needs {need}", operation.name, variant.name));
                continue;
            }
            let results: Vec<_> = cases
                .iter()
                .filter_map(|case| {
                    Some((case, block_on(case.verify(&device, operation, variant)).transpose()?))
                })
                .collect();
            assert!(!results.is_empty(), "{}={} takes no case", operation.name, variant.name);
            // An f16 variant must really round, or tests of mixed precision would prove nothing.
            let in_f32 = results.iter().filter(|(case, _)| !case.stores_f16);
            let rounds = in_f32.flat_map(|(_, result)| result).any(|each| each.error > 5e-5);
            assert_eq!(rounds, variant.is_half(), "{}={}", operation.name, variant.name);
            let errors = results.into_iter().filter_map(|(_, result)| result.err());
            failures.extend(
                errors.map(|error| format!("{}={}: {error}", operation.name, variant.name)),
            );
        }
    }
    assert!(failures.is_empty(), "on {}:\n{}", device.adapter(), failures.join("\n"));
}

#[test]
fn every_operation_has_a_baseline_and_a_default_that_needs_no_feature() {
    for operation in OPERATIONS {
        let (baseline, benchmark) = (&operation.variants[0], &operation.benchmark);
        assert_eq!((baseline.name, baseline.needs), ("naive", &[][..]));
        for text in benchmark.hardware_shapes.iter().chain(benchmark.software_shapes) {
            for software in [false, true] {
                let names = (operation.preferred)(
                    &operation.shape(text).unwrap(),
                    DeviceTraits { software, half: true, matrix_units: true },
                );
                let variants: Vec<_> =
                    names.iter().map(|name| operation.variant(name).unwrap()).collect();
                assert!(variants.iter().any(|variant| variant.needs.is_empty()), "{names:?}");
            }
        }
    }
}

/// A case for `c = a · 2I` on 4 rows. `expect` adds the expected results.
fn doubling(expect: impl FnOnce(&mut Case, &Input, &Matrix)) -> Case {
    let mut case = Case::new("doubling".into());
    let rows = case.live_rows(Side::Target, 4);
    let a = case.input(rows, 4);
    let b = case
        .input_from(4, Array::from_fn(4, 4, |row, column| if row == column { 2.0 } else { 0.0 }));
    let c = case.output(rows, 4);
    expect(&mut case, &a, &c);
    case.program(move |recorder| {
        matmul::record(
            recorder,
            matmul::plain(&a.matrix),
            matmul::plain(&b.matrix),
            &c,
            Epilogue::default(),
        );
    });
    case
}

#[test]
fn a_case_catches_wrong_values_wrong_gradients_and_overruns() {
    let verdict = |case: Case| {
        let result = block_on(case.verify(
            &Device::for_tests(),
            &matmul::OPERATION,
            &matmul::OPERATION.variants[0],
        ));
        result.map_or_else(|error| error.to_string(), |_| "passed".into())
    };
    let doubled = |a: &Input| a.values.map(|x| 2.0 * x);
    assert_eq!(verdict(doubling(|case, a, c| case.expect("c", c, doubled(a)))), "passed");
    let wrong = verdict(doubling(|case, a, c| case.expect("c", c, a.values.map(|x| 2.001 * x))));
    assert!(wrong.contains("away from the reference, and the tolerance is 2e-5"), "{wrong}");
    let one_wrong = verdict(doubling(|case, a, c| {
        let mut expected = doubled(a);
        expected[2][1] = 7.5;
        case.expect("c", c, expected);
    }));
    assert!(one_wrong.contains("c[2, 1] is ") && one_wrong.ends_with("be 7.5"), "{one_wrong}");
    let overrun = verdict(doubling(|case, a, c| case.expect("c", &c.slice_rows(0, 3), doubled(a))));
    assert!(overrun.contains("wrote outside its results, to c[3, 0]"), "{overrun}");
    let slope = verdict(doubling(|case, a, c| {
        case.expect("c", c, doubled(a));
        case.as_gradient(a, None, |x| 1.001 * x.dot(x));
    }));
    assert!(slope.contains("away from finite differences"), "{slope}");
}

#[test]
fn decoding_launches_the_variants_that_suit_its_live_rows() {
    let mut recorder = Recorder::new(&Device::for_tests().as_hardware());
    recorder.may_have_few_rows = true;
    let rows = Count::of(Side::Target, 1_024);
    let [x, queries, output] = [(); 3].map(|()| Matrix::declare(rows, 512));
    let weight = Matrix::declare(512, 512);
    let (a, b) = (matmul::plain(&x), matmul::transposed(&weight));
    matmul::record(&mut recorder, a, b, &queries, Epilogue::default());
    let mask = Mask {
        query_spans: Matrix::declare(rows, 3),
        key_spans: None,
        key_rows: None,
        causal: false,
        lengths: SentenceLengths::up_to(256),
    };
    let keys_and_values = Matrix::declare(4_096, 1_024);
    Attention { queries, keys_and_values, mask, bias: None, heads: 8, scale: 1.0, output }
        .forward(&mut recorder);

    for (live, expected) in [
        (1, ["matrix_vector", "split_keys_long"]),
        (16, ["matrix_vector", "split_keys_long"]),
        (17, ["matrix_vector_8", "split_keys_long"]),
        (64, ["matrix_vector_8", "split_keys_long"]),
        (65, ["shared_blocks_32x32", "split_keys"]),
        (1_024, ["shared_blocks", "split_keys"]),
    ] {
        let step = Step { rows: [0, live], ..Step::default() };
        let launched = recorder.launches.iter().filter(|each| each.arguments(&step).is_live());
        let names: Vec<_> = launched.map(|each| each.choice.variant.name).collect();
        assert_eq!(names, expected, "{live} rows");
    }
}
