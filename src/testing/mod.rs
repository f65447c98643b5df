//! Helpers that the unit tests of several modules share.

mod devices;
mod dropped_submissions;
mod logits;
pub(crate) mod mangling;

use std::io::Write;

pub(crate) use logits::full_logits;

/// Asserts that ‖found − expected‖ ≤ 1e-4 ‖expected‖ + 1e-6.
pub(crate) fn assert_close(name: &str, found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len(), "{name}");
    let norm = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt()
    };
    let difference = norm(&mut found.iter().zip(expected).map(|(a, b)| a - b));
    let allowed = 1e-4 * norm(&mut expected.iter().copied()) + 1e-6;
    println!("{name}: {:.4} of the tolerance", difference / allowed);
    assert!(difference <= allowed, "{name} is {difference:.2e} away, and {allowed:.2e} is allowed");
}

/// Says that the current test leaves out a part that this adapter cannot run. It writes to the
/// process's standard error, which the test harness shows even for a test that passes.
pub(crate) fn report_untested(part: impl std::fmt::Display) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let line = format!("NOT TESTED on this adapter, in {test}: {part}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
