//! The backward pass of the activation. Its forward pass is matmul's epilogue.

use super::shader::shader;
use super::{Case, Device, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation::single(
    "activation",
    &Variant::by_quad(&[shader!("activation/backward.wgsl")]),
    cases,
);

/// Turns the gradient of ReLU's `output` into that of its input, in place.
pub(crate) fn backward(recorder: &mut Recorder, output: &Matrix, gradient: &Matrix) {
    let launch = Launch::new(recorder.device.variant(&OPERATION, output.columns), 0)
        .reads(output)
        .writes(gradient)
        .word(output.rows)
        .word(output.columns);
    recorder.push(launch.thread_per_quad(output));
}

fn cases(device: &Device) -> Vec<Case> {
    let case = |(rows, columns)| {
        let mut case = Case::new(device, format!("{rows}x{columns}"));
        let rows = case.live_rows(Side::Target, rows);
        let relu = |x: f64| x.max(0.0);
        let (input, gradient) = (case.input(rows, columns), case.input(rows, columns));
        let output = case.given(rows, input.values.map(relu));
        backward(&mut case.recorder, &output.matrix, &gradient.matrix);
        let expected = gradient.values.zip(&input.values, |g, x| if x > 0.0 { g } else { 0.0 });
        case.expect("gradient", &gradient.matrix, expected);
        case.as_gradient(&input, None, move |x| x.map(relu).dot(&gradient.values));
        case
    };
    [(1, 1), (7, 13), (33, 128)].map(case).into()
}
