//! Activations and their gates, where they are not matmul's epilogue.

use serde::{Deserialize, Serialize};

use super::array::Array;
use super::operation::only_naive;
use super::shader::shader;
use super::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "activation",
    variants: &Variant::by_quad(&[
        shader!("activation/forward.wgsl"),
        shader!("activation/backward.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases,
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], Activation::Relu, false),
        |shape| Cost::of_matrices(5, shape),
    ),
};

/// In the order of `common/activation.wgsl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activation {
    #[default]
    None,
    Relu,
    Gelu,
    GeluTanh,
    Silu,
}

/// `output = activation(input + bias)`. An input twice as wide as the output, which must then be
/// whole quads, holds a gate in its second half, and the output is multiplied by that.
pub(crate) fn forward(
    recorder: &mut Recorder,
    activation: Activation,
    input: &Matrix,
    bias: Option<&Matrix>,
    output: &Matrix,
) {
    let launch = begin(recorder, 0, activation, input, output).switch("BIAS", bias.is_some());
    recorder.push(launch.reads(bias).writes(output).word(output.rows).word(output.columns));
}

/// The gradient of an `input` that already holds its bias. ReLU's output serves as its input too.
pub(crate) fn backward(
    recorder: &mut Recorder,
    activation: Activation,
    input: &Matrix,
    d_output: &Matrix,
    d_input: &Matrix,
) {
    let launch = begin(recorder, 1, activation, input, d_output).reads(d_output).writes(d_input);
    let d_gate = d_input.slice_columns(d_output.columns, d_output.columns);
    recorder.push(launch.and_view(&d_gate).word(d_output.rows).word(d_output.columns));
}

fn begin(
    recorder: &mut Recorder,
    shader: usize,
    activation: Activation,
    input: &Matrix,
    output: &Matrix,
) -> Launch {
    Launch::new(recorder.choose_for(&OPERATION, output), shader)
        .constant("ACTIVATION", activation as usize)
        .switch("GATED", input.columns > output.columns)
        .reads(input)
        .and_view(&input.slice_columns(output.columns, output.columns))
        .thread_per_quad(output)
}

impl Activation {
    pub(super) fn reference(self, x: f64) -> f64 {
        match self {
            Self::None => x,
            Self::Relu => x.max(0.0),
            Self::Gelu => x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0,
            Self::GeluTanh => {
                let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044_715 * x.powi(3));
                x * (1.0 + inner.tanh()) / 2.0
            }
            Self::Silu => x / (1.0 + (-x).exp()),
        }
    }
}

fn cases() -> Vec<Case> {
    vec![
        case([7, 13], Activation::Relu, false),
        case([1, 1], Activation::None, false),
        case([33, 130], Activation::Gelu, false),
        case([33, 128], Activation::GeluTanh, true),
        case([9, 12], Activation::Silu, true),
    ]
}

fn case([length, columns]: [usize; 2], activation: Activation, gated: bool) -> Case {
    let mut case = Case::new(format!("{length}x{columns} {activation:?}"));
    let (rows, inputs) =
        (case.live_rows(Side::Target, length), if gated { 2 * columns } else { columns });
    // Mostly small, with a few past where `tanh` overflows.
    let input = case.input_with(rows, inputs, |x| 3.0 * x + 60.0 * x.powi(15));
    let (d_output, output, d_input) =
        (case.input(rows, columns), case.output(rows, columns), case.output(rows, inputs));

    let gate = move |input: &Array, row: usize, column: usize| {
        if gated { input[row][columns + column] } else { 1.0 }
    };
    let reference = move |input: &Array| {
        Array::from_fn(length, columns, |row, column| {
            activation.reference(input[row][column]) * gate(input, row, column)
        })
    };
    let slope = |x: f64| (activation.reference(x + 1e-7) - activation.reference(x - 1e-7)) / 2e-7;
    let (x, upstream) = (&input.values, d_output.values);
    let gradient =
        Array::from_fn(length, inputs, |row, column| match column.checked_sub(columns) {
            None => upstream[row][column] * slope(x[row][column]) * gate(x, row, column),
            Some(column) => upstream[row][column] * activation.reference(x[row][column]),
        });
    case.expect("output", &output, reference(x));
    case.expect("d_input", &d_input, gradient);
    case.as_gradient(&input, None, move |input| reference(input).dot(&upstream));
    case.program(move |recorder| {
        forward(recorder, activation, &input.matrix, None, &output);
        backward(recorder, activation, &input.matrix, &d_output.matrix, &d_input);
    });
    case
}
