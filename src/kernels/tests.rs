//! Every variant of every operation, against its reference and finite differences.

use super::array::Array;
use super::matmul::{self, Epilogue};
use super::{Case, Device, OPERATIONS, Side};

#[test]
fn every_variant_passes_its_cases() {
    let device = Device::for_tests();
    let mut failures = Vec::new();
    for operation in OPERATIONS {
        for variant in operation.variants {
            let cases = (operation.cases)(&device.with_variant(operation, variant));
            assert!(!cases.is_empty(), "{} has no cases", operation.name);
            let errors = cases.into_iter().filter_map(|case| case.verify().err());
            failures.extend(
                errors.map(|error| format!("{}={}: {error}", operation.name, variant.name)),
            );
        }
    }
    assert!(failures.is_empty(), "on {}:\n{}", device.adapter(), failures.join("\n"));
}

#[test]
fn defaults_name_real_variants() {
    for operation in OPERATIONS {
        assert!(operation.variant(operation.on_hardware).is_some(), "{}", operation.name);
        assert!(operation.variant(operation.on_software).is_some(), "{}", operation.name);
    }
}

/// Records `c = a · 2I` on 4 rows, and lets `expect` say something about it.
fn doubling(expect: impl FnOnce(&mut Case, &super::case::Input, &super::Matrix)) -> String {
    let mut case = Case::new(&Device::for_tests(), "doubling".into());
    let rows = case.live_rows(Side::Target, 4);
    let a = case.input(rows, 4);
    let b =
        case.given(4, Array::from_fn(4, 4, |row, column| if row == column { 2.0 } else { 0.0 }));
    let c = case.output(rows, 4);
    let (left, right) = (matmul::plain(&a.matrix), matmul::plain(&b.matrix));
    matmul::record(&mut case.recorder, left, right, &c, Epilogue::default());
    expect(&mut case, &a, &c);
    case.verify().map_or_else(|error| error.to_string(), |_| "passed".into())
}

#[test]
fn a_case_catches_wrong_values_wrong_gradients_and_overruns() {
    let doubled = |a: &super::case::Input| a.values.map(|x| 2.0 * x);
    assert_eq!(doubling(|case, a, c| case.expect("c", c, doubled(a))), "passed");
    let wrong = doubling(|case, a, c| case.expect("c", c, a.values.map(|x| 2.001 * x)));
    assert!(wrong.contains("away from the reference"), "{wrong}");
    let overrun = doubling(|case, a, c| case.expect("c", &c.slice_rows(0, 3), doubled(a)));
    assert!(overrun.contains("wrote outside"), "{overrun}");
    let slope = doubling(|case, a, c| {
        case.expect("c", c, doubled(a));
        case.as_gradient(a, None, |x| 1.001 * x.dot(x));
    });
    assert!(slope.contains("away from finite differences"), "{slope}");
}
