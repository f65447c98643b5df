//! The first half of a feed-forward network, `y = activation(x · Wᵀ + bias)`. It has no shader of
//! its own: its variants differ in how they combine matmul's and the activation's.

use crate::kernels::activation::{Activation, Elementwise};
use crate::kernels::checking::dot;
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::{
    Benchmark, Case, Cost, Form, MAX_LOOP_ITERATIONS, Matrix, Operation, Recorder, Shape, Side,
    Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "feed_forward",
    variants: &[
        // Writes the product, and reads it back in a second pass for the bias and the activation.
        Variant::new("naive", &[], &[]),
        // Applies both in matmul's epilogue, while the product is still in registers.
        Variant::new("fused", &[], &[("FUSED", 1)]),
    ],
    constants: &[],
    preferred: |_, _| &["fused"],
    cases: || vec![case([17, 63, 33], Activation::Relu), case([5, 1, 9], Activation::Gelu)],
    case_for_launch: None,
    benchmark: Benchmark {
        dimensions: &[("ROWS", MAX_LOOP_ITERATIONS), ("HIDDEN", 1 << 16), ("WIDTH", 1 << 14)],
        forms: &[],
        hardware_shapes: &["8192x256x128", "4096x2048x512"],
        software_shapes: &["1024x256x128"],
        case: |shape| case([0, 1, 2].map(|index| shape.sizes[index]), Activation::Relu),
        mixed_case: None,
        cost: |shape| -> Cost { (matmul::OPERATION.benchmark.cost)(shape) },
    },
};

/// `weight` is `[outputs, inputs]`.
pub(crate) fn record(
    recorder: &mut Recorder,
    x: &Matrix,
    weight: &Matrix,
    bias: Option<&Matrix>,
    activation: Activation,
    y: &Matrix,
) {
    let shape = Shape::new(&[x.rows.capacity(), y.columns, x.columns], Form::Plain);
    if activation == Activation::None
        || recorder.choose(&OPERATION, shape).variant.constant("FUSED").is_some()
    {
        let epilogue = Epilogue { bias, activation, ..Epilogue::default() };
        matmul::record(recorder, plain(x), transposed(weight), y, epilogue);
    } else {
        let product = recorder.scratch_as(y.format, y.rows, y.columns);
        matmul::record(recorder, plain(x), transposed(weight), &product, Epilogue::default());
        Elementwise::from(activation).forward(recorder, &product, bias, y);
    }
}

fn case([rows, hidden, width]: [usize; 3], activation: Activation) -> Case {
    let mut case = Case::new(format!("{rows}x{hidden}x{width} {activation:?}"));
    let rows = case.live_rows(Side::Target, rows);
    let (x, weight, bias) =
        (case.input(rows, width), case.input(hidden, width), case.input(1, hidden));
    let y = case.output(rows, hidden);
    case.expect_each("y", &y, move |row, column| {
        activation.reference(dot(&x.values[row], &weight.values[column]) + bias.values[0][column])
    });
    case.program(move |recorder| {
        record(recorder, &x.matrix, &weight.matrix, Some(&bias.matrix), activation, &y)
    });
    case
}
