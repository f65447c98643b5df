//! The self-check, with faults injected into shaders and into the device.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::gpu::{block_on, lock};
use crate::kernels::activation::{self, Activation, Elementwise};
use crate::kernels::attention::{self, Attention, Mask, SentenceLengths};
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::{
    Device, Launch, Matrix, OPERATIONS, Operation, PinnedVariants, Precision, Recorder, ShaderFile,
    Variant, WeightFormat, distinct_launches,
};
use crate::testing::report_untested;

/// Test devices skip the self-check and call this instead. So every program that any test plans
/// shows that the self-check would have a case with each of its shaders.
pub(super) fn assert_each_has_a_case(device: &Device, launches: &[&Launch]) {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for launch in launches {
        let key = launch.shader_key(device);
        if lock(&SEEN).insert(key.clone()) {
            let (_, recorded) = device.case_for(launch);
            let is_covered = recorded.iter().any(|each| each.has_same_shader(launch));
            assert!(is_covered, "no case has {key}: {} {:?}", launch.shader.path, launch.constants);
        }
    }
}

/// A copy of one of our shaders that becomes `$fault` when the template's `$condition` holds.
macro_rules! faulty {
    ($path:literal, $condition:literal, $fault:literal) => {
        ShaderFile {
            path: concat!("faulty ", $path),
            text: concat!(
                "#if ",
                $condition,
                "\n",
                $fault,
                "\n#else\n",
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path)),
                "#endif\n"
            ),
        }
    };
    ($path:literal, $condition:literal) => {
        faulty!($path, $condition, "@compute @workgroup_size(1) fn main() {}")
    };
}

/// The operation with two variants: `right`, and a preferred copy named `faulty` with these shaders.
fn with_fault(operation: &Operation, right: &str, shaders: &[ShaderFile]) -> &'static Operation {
    let right = *operation.variant(right).unwrap();
    let faulty = Variant { name: "faulty", shaders: shaders.to_vec().leak(), ..right };
    let variants = vec![right, faulty].leak();
    Box::leak(Box::new(Operation { variants, preferred: |_, _| &["faulty"], ..*operation }))
}

/// A device as a new process would open it, with this cache folder.
fn restarted(device: &Device, folder: &Path) -> Device {
    let mut device = device.with_cache(folder);
    device.runs_self_check = true;
    device
}

/// Records with the variant that the device chooses of `operation`, and checks what was recorded.
fn check(
    device: &Device,
    operation: &'static Operation,
    record: impl Fn(&mut Recorder),
) -> Result<bool> {
    let variant = device.choose(operation, operation.shape("8").unwrap()).variant;
    let mut recorder = Recorder::new(&device.with_variant(operation, variant));
    record(&mut recorder);
    block_on(device.self_check(recorder.launches.iter().collect()))
}

fn chosen(device: &Device, operation: &'static Operation) -> &'static str {
    device.choose(operation, operation.shape("8").unwrap()).variant.name
}

fn linear(format: WeightFormat) -> impl Fn(&mut Recorder) {
    move |recorder| {
        let [x, y] = [(); 2].map(|()| Matrix::declare(8, 32));
        let weight = Matrix::declare_as(format, 32, 32);
        matmul::record(recorder, plain(&x), transposed(&weight), &y, Epilogue::default());
    }
}

fn relu(format: WeightFormat) -> impl Fn(&mut Recorder) {
    move |recorder| {
        let [x, y] = [(); 2].map(|()| Matrix::declare_as(format, 8, 8));
        Elementwise::from(Activation::Relu).forward(recorder, &x, None, &y);
    }
}

fn files_with(folder: &Path, part: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().to_string_lossy().contains(part)).collect()
}

/// The shaders of the test cases are the widest mix of constants that there is.
#[test]
fn right_shaders_pass_the_cases_that_are_built_for_their_launches() {
    let mut device = Device::for_tests();
    device.cache = Default::default();
    device.runs_self_check = true;
    device.can_test_f16("the self-check's cases with f16 operands");
    let mut checked = 0;
    for launch in distinct_launches(OPERATIONS) {
        let variant = launch.choice.variant;
        // Variants that differ only in their sizes get the same cases, so one of them is enough.
        let is_first_of_its_family = [
            "naive",
            "workgroup",
            "fused",
            "register_tile",
            "matrix_vector",
            "split_k",
            "tiled",
            "split_keys",
        ]
        .contains(&variant.name);
        let can_run = launch.needs().iter().all(|need| need.is_met_by(device.adapter()));
        if can_run && is_first_of_its_family {
            let passed = block_on(device.self_check(vec![&launch])).unwrap();
            assert!(
                passed,
                "{} {} {:?}",
                launch.choice.name(),
                launch.shader.path,
                launch.constants
            );
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} shaders were checked");
}

#[test]
fn a_variant_that_is_wrong_only_on_int8_weights_is_caught_and_stays_avoided() {
    let shaders = [faulty!("matmul/naive.wgsl", "WEIGHT_FORMAT == 2")];
    let operation = with_fault(&matmul::OPERATION, "naive", &shaders);
    let cache = tempfile::tempdir().unwrap();
    let device = restarted(&Device::for_tests(), cache.path());
    assert!(check(&device, operation, linear(WeightFormat::F32)).unwrap());
    assert!(!check(&device, operation, linear(WeightFormat::Int8)).unwrap());
    assert!(check(&device, operation, linear(WeightFormat::Int8)).unwrap());

    let device = restarted(&device, cache.path());
    assert_eq!(chosen(&device, operation), "naive");
    let forced = device.with_variant(operation, &operation.variants[1]);
    let refusal = check(&forced, operation, linear(WeightFormat::F32)).unwrap_err().to_string();
    assert!(refusal.contains("matmul=faulty computes wrong"), "{refusal}");
}

#[test]
fn attention_is_checked_with_the_models_cache_bias_and_head_width() {
    let shaders = [faulty!(
        "attention/forward.wgsl",
        "KEY_ROWS and MAX_DISTANCE == 128 and HEAD_WIDTH == 24"
    )];
    let operation = with_fault(&attention::OPERATION, "fused", &shaders);
    let cache = tempfile::tempdir().unwrap();
    let device = restarted(&Device::for_tests(), cache.path());
    let decode = |head_width: usize| {
        move |recorder: &mut Recorder| {
            let mask = Mask {
                query_spans: Matrix::declare(4, 3),
                key_spans: None,
                key_rows: Some(Matrix::declare(1, 64)),
                causal: true,
                lengths: SentenceLengths::up_to(16),
            };
            let attention = Attention {
                queries: Matrix::declare(4, 3 * head_width),
                keys_and_values: Matrix::declare(64, 6 * head_width),
                mask,
                bias: Some(Matrix::declare(257, 3)),
                heads: 3,
                scale: 1.0,
                output: Matrix::declare(4, 3 * head_width),
            };
            attention.forward(recorder);
        }
    };
    assert!(check(&device, operation, decode(16)).unwrap());
    assert!(!check(&device, operation, decode(24)).unwrap());
    assert_eq!(chosen(&device, operation), "fused");
}

#[test]
fn a_variant_that_is_wrong_only_on_f16_operands_is_kept_from_mixed_precision() {
    let shaders = [faulty!("activation/forward.wgsl", "F16_OUTPUT")];
    let operation = with_fault(&activation::OPERATION, "naive", &shaders);
    let cache = tempfile::tempdir().unwrap();
    let device = restarted(&Device::for_tests(), cache.path());
    if device.can_test_f16("the self-check of f16 operands") {
        let mixed = device.with_precision(Precision::Mixed);
        assert!(!check(&mixed, operation, relu(WeightFormat::F16)).unwrap());
        assert_eq!(chosen(&mixed, operation), "naive");
    }
    assert!(check(&device, operation, relu(WeightFormat::F32)).unwrap());
    assert_eq!(chosen(&device, operation), "faulty");
}

#[test]
fn a_shader_that_cannot_be_built_is_avoided_only_by_this_process() {
    let shaders = [faulty!("activation/forward.wgsl", "true", "this is not WGSL")];
    let operation = with_fault(&activation::OPERATION, "naive", &shaders);
    let cache = tempfile::tempdir().unwrap();
    let device = restarted(&Device::for_tests(), cache.path());
    assert!(!check(&device, operation, relu(WeightFormat::F32)).unwrap());
    assert_eq!(chosen(&device, operation), "naive");
    assert_eq!(chosen(&restarted(&device, cache.path()), operation), "faulty");
}

/// An operation whose preferred variant is named `faulty`, but is right.
fn only_named_faulty() -> &'static Operation {
    with_fault(&activation::OPERATION, "naive", activation::OPERATION.variants[0].shaders)
}

#[test]
fn a_device_that_is_lost_in_a_trial_leaves_a_crash_mark_and_no_verdict() {
    let operation = only_named_faulty();
    // The first submission comes before the trial, and the second is part of it.
    for (skipped, expected) in [(0, "faulty"), (1, "naive")] {
        let cache = tempfile::tempdir().unwrap();
        let device = restarted(&Device::private(), cache.path());
        device.gpu().drop_submission_after(skipped);
        let error = check(&device, operation, relu(WeightFormat::F32)).unwrap_err();
        assert!(matches!(error, Error::DeviceLost(_)), "{error}");
        assert_eq!(error.to_string().contains("activation=faulty"), skipped == 1, "{error}");
        assert_eq!(files_with(cache.path(), "checked"), [] as [PathBuf; 0]);
        assert_eq!(chosen(&restarted(&device, cache.path()), operation), expected);
    }
}

#[test]
fn a_crash_mark_counts_only_without_its_process_and_until_the_shader_passes() {
    let operation = only_named_faulty();
    let faulty = &operation.variants[1];
    let cache = tempfile::tempdir().unwrap();
    let device = restarted(&Device::for_tests(), cache.path());
    let mut recorder = Recorder::new(&device.with_variant(operation, faulty));
    relu(WeightFormat::F32)(&mut recorder);
    let mark = device.cache.mark_trial(&recorder.launches[0].shader_key(&device)).unwrap();
    assert_eq!(chosen(&restarted(&device, cache.path()), operation), "faulty");
    mark.keep();

    let mut device = restarted(&device, cache.path());
    assert_eq!(chosen(&device, operation), "naive");
    device.pins = PinnedVariants::of(recorder.choices.iter()).into();
    assert!(check(&device, operation, relu(WeightFormat::F32)).unwrap());
    assert_eq!(files_with(cache.path(), "trial"), [] as [PathBuf; 0]);
    assert_eq!(chosen(&restarted(&Device::for_tests(), cache.path()), operation), "faulty");
}

#[test]
fn verdicts_and_crash_marks_end_with_the_system_the_compiler_and_our_version() {
    let operation = only_named_faulty();
    for field in ["driver", "system", "compiler", "wgformer"] {
        for kind in ["checked", "trial"] {
            let cache = tempfile::tempdir().unwrap();
            let device = restarted(&Device::for_tests(), cache.path());
            if kind == "checked" {
                device.cache.set_verdict(
                    operation,
                    &operation.variants[1],
                    WeightFormat::F32,
                    false,
                );
            } else {
                device.cache.mark_trial("activation=faulty").unwrap().keep();
            }
            assert_eq!(chosen(&restarted(&device, cache.path()), operation), "naive");

            let path = &files_with(cache.path(), kind)[0];
            let mut file: serde_json::Value =
                serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            assert!(
                field == "driver" || file[field].as_str().is_some_and(|text| text.len() > 2),
                "{file}"
            );
            file[field] = "an older one".into();
            std::fs::write(path, file.to_string()).unwrap();
            assert_eq!(
                chosen(&restarted(&device, cache.path()), operation),
                "faulty",
                "{field} {kind}"
            );
        }
    }
}

#[test]
fn matrix_units_are_a_default_only_on_known_architectures() {
    for has_matrix_units in [true, false] {
        let mut adapter = crate::gpu::Adapter::with_every_feature();
        adapter.has_matrix_units = has_matrix_units;
        let device = Device::described(adapter).with_precision(Precision::Mixed);
        let operation = &matmul::OPERATION;
        let choose = || device.choose(operation, operation.shape("4096").unwrap()).variant;
        assert_eq!(choose().uses_matrix_units(), has_matrix_units);
        // Nor do they stand in for other variants that fail.
        for _ in 0..4 {
            device.cache.set_verdict(operation, choose(), WeightFormat::F32, false);
            assert!(has_matrix_units || !choose().uses_matrix_units());
        }
    }
}

#[test]
fn matrix_units_are_checked_repeatedly_on_a_large_shape() {
    let cache = tempfile::tempdir().unwrap();
    let mut device = restarted(&Device::for_tests(), cache.path());
    device.traits.half = true;
    let right = matmul::OPERATION.variant("cooperative_8").unwrap();
    let mut recorder = Recorder::new(&device.with_variant(&matmul::OPERATION, right));
    linear(WeightFormat::F32)(&mut recorder);
    let case = matmul::OPERATION.case_for_launch.unwrap()(&recorder.launches[0]);
    assert!(case.runs >= 3 && case.expectations[0].matrix.columns > 500);
    match right.unmet_need(device.adapter()) {
        Some(need) => report_untested(format!("the large case itself, which needs {need}")),
        None => assert!(block_on(device.self_check(vec![&recorder.launches[0]])).unwrap()),
    }
}

#[test]
fn results_that_vary_between_runs_are_wrong_even_within_the_tolerance() {
    let device = Device::for_tests();
    let operation = &crate::kernels::blend::OPERATION;
    for (drift, is_right) in [(0.0, true), (1e-6, false)] {
        let mut case = crate::kernels::Case::new("drifting".into());
        let input = case.input(4, 4);
        let output = case.input_with(4, 4, |_| 0.0);
        case.expect("output", &output.matrix, (*input.values).clone());
        case.runs = 3;
        // Unlike the operands, this matrix is not reset between runs, and so it grows.
        let state = Matrix::declare(4, 4);
        device.gpu().allocate(std::slice::from_ref(&state.buffer)).unwrap();
        case.program(move |recorder| {
            let add = |share| crate::kernels::blend::Blend { keep: 1.0, share, diagonal: 0.0 };
            add(drift).record(recorder, &input.matrix, &state);
            add(1.0).record(recorder, &state, &output.matrix);
            add(1.0).record(recorder, &input.matrix, &output.matrix);
        });
        let result = block_on(case.verify(&device, operation, &operation.variants[0]));
        let problem = result.err().map(|error| error.to_string());
        assert_eq!(problem.is_none(), is_right, "{problem:?}");
        assert!(problem.is_none_or(|text| text.contains("vary from run to run")));
    }
}
