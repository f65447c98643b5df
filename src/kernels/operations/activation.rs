//! Activation functions and gated activations (GLU), for when they are not fused into a matmul.

use serde::{Deserialize, Serialize};

use crate::kernels::WeightFormat::{self, F16, F32};
use crate::kernels::checking::Array;
use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{
    Benchmark, Case, Cost, Dropout, Launch, Matrix, Operation, Pass, Recorder, Side, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "activation",
    variants: &Variant::by_quad(&[
        shader!("activation/forward.wgsl"),
        shader!("activation/backward.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases,
    case_for_launch: Some(case_for_launch),
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], Setup::new(Activation::Relu, false, F32)),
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
    Tanh,
    Sigmoid,
}

/// `output = dropout(activation(input + bias) · scale)`. An input twice as wide as the output,
/// which must then be a multiple of four wide, holds a gate in its second half, and the output is
/// multiplied by that.
#[derive(Clone, Copy)]
pub(crate) struct Elementwise {
    pub activation: Activation,
    pub scale: f32,
    pub dropout: Dropout,
}

impl From<Activation> for Elementwise {
    fn from(activation: Activation) -> Self {
        Self { activation, scale: 1.0, dropout: Dropout::default() }
    }
}

impl Elementwise {
    pub fn forward(
        self,
        recorder: &mut Recorder,
        input: &Matrix,
        bias: Option<&Matrix>,
        output: &Matrix,
    ) {
        let launch = self.begin(recorder, 0, input, output).switch("BIAS", bias.is_some());
        recorder.push(self.finish(launch.reads("bias", bias).writes("output", output), output));
    }

    /// The backward pass, for an `input` that already includes its bias. All three matrices have
    /// the same format.
    pub fn backward(
        self,
        recorder: &mut Recorder,
        input: &Matrix,
        d_output: &Matrix,
        d_input: &Matrix,
    ) {
        let launch = self
            .begin(recorder, 1, input, d_output)
            .reads("d_output", d_output)
            .writes("d_input", d_input);
        let d_gate = d_input.slice_columns(d_output.columns, d_output.columns);
        recorder.push(self.finish(launch.and_view("d_gate", &d_gate), d_output));
    }

    fn begin(
        self,
        recorder: &mut Recorder,
        shader: usize,
        input: &Matrix,
        output: &Matrix,
    ) -> Launch {
        Launch::new(recorder.choose_for(&OPERATION, output), shader)
            .constant("ACTIVATION", self.activation as usize)
            .switch("GATED", input.columns > output.columns)
            .input_format(input)
            .output_format(output)
            .reads("input", input)
            .and_view("gate", &input.slice_columns(output.columns, output.columns))
    }

    fn finish(self, launch: Launch, output: &Matrix) -> Launch {
        let launch =
            launch.set("rows", output.rows).set("columns", output.columns).set("scale", self.scale);
        launch.dropout(self.dropout, output.rows).thread_per_quad(output)
    }
}

impl Activation {
    /// The one that a launch's `ACTIVATION` constant stands for.
    pub(super) fn of(launch: &Launch) -> Self {
        [Self::None, Self::Relu, Self::Gelu, Self::GeluTanh, Self::Silu, Self::Tanh, Self::Sigmoid]
            [launch.number("ACTIVATION")]
    }

    /// The reference's derivative, by central differences.
    pub(super) fn reference_slope(self, x: f64) -> f64 {
        (self.reference(x + 1e-7) - self.reference(x - 1e-7)) / 2e-7
    }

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
            Self::Tanh => x.tanh(),
            Self::Sigmoid => (1.0 + (-x).exp()).recip(),
        }
    }
}

/// What a case varies besides its sizes.
#[derive(Clone, Copy)]
struct Setup {
    activation: Activation,
    gated: bool,
    input_format: WeightFormat,
    output_format: WeightFormat,
    bias: bool,
    dropout: bool,
    backward: bool,
}

impl Setup {
    fn new(activation: Activation, gated: bool, format: WeightFormat) -> Self {
        let dropout = activation != Activation::Relu;
        Self {
            activation,
            gated,
            input_format: format,
            output_format: format,
            bias: false,
            dropout,
            backward: true,
        }
    }
}

fn cases() -> Vec<Case> {
    vec![
        case([7, 13], Setup::new(Activation::Relu, false, F32)),
        case([1, 1], Setup::new(Activation::None, false, F32)),
        case([33, 130], Setup::new(Activation::Gelu, false, F32)),
        case([33, 128], Setup::new(Activation::GeluTanh, true, F32)),
        case([9, 12], Setup::new(Activation::Silu, true, F32)),
        case([5, 14], Setup::new(Activation::Tanh, false, F32)),
        case([9, 3], Setup::new(Activation::Sigmoid, false, F32)),
        case([9, 20], Setup::new(Activation::Gelu, true, F16)),
    ]
}

fn case_for_launch(launch: &Launch) -> Case {
    let setup = Setup {
        activation: Activation::of(launch),
        gated: launch.is_on("GATED"),
        input_format: launch.format("F16_INPUT"),
        output_format: launch.format("F16_OUTPUT"),
        bias: launch.is_on("BIAS"),
        dropout: launch.is_on("DROPOUT"),
        backward: launch.shader_index == 1,
    };
    case([33, 68], setup)
}

fn case([length, columns]: [usize; 2], setup: Setup) -> Case {
    let Setup { activation, gated, input_format, output_format, .. } = setup;
    let mut case = Case::new(format!("{length}x{columns} {activation:?}"));
    let rows = case.live_rows(Side::Target, length);
    let inputs = if gated { 2 * columns } else { columns };
    // Mostly small, with a few past where `tanh` overflows.
    let input = case.input_as(input_format, rows, inputs, |x| 3.0 * x + 60.0 * x.powi(15));
    let d_output = case.input_as(output_format, rows, columns, |x| x);
    let output = case.output_as(output_format, rows, columns);
    let d_input = case.output_as(input_format, rows, inputs);
    let bias = case.input_with(1, columns, |x| if setup.bias { x } else { 0.0 });

    let dropout = Dropout { rate: if setup.dropout { 0.2 } else { 0.0 }, site: 1 };
    let (operation, step) = (Elementwise { activation, scale: 0.75, dropout }, case.step);
    let finish = move |values: &Array| dropout.apply(&step, values).map(|value| 0.75 * value);
    let gate = move |input: &Array, row: usize, column: usize| {
        if gated { input[row][columns + column] } else { 1.0 }
    };
    let reference = move |input: &Array| {
        Array::from_fn(length, columns, |row, column| {
            activation.reference(input[row][column] + bias.values[0][column])
                * gate(input, row, column)
        })
    };
    let (x, upstream) = (&input.values, finish(&d_output.values));
    let gradient =
        Array::from_fn(length, inputs, |row, column| match column.checked_sub(columns) {
            None => {
                upstream[row][column]
                    * activation.reference_slope(x[row][column])
                    * gate(x, row, column)
            }
            Some(column) => upstream[row][column] * activation.reference(x[row][column]),
        });
    case.expect("output", &output, finish(&reference(x)));
    if setup.backward {
        case.expect("d_input", &d_input, gradient);
        case.as_gradient(&input, None, move |input| reference(input).dot(&upstream));
    }
    case.program(move |recorder| {
        operation.forward(recorder, &input.matrix, setup.bias.then_some(&bias.matrix), &output);
        if setup.backward {
            recorder.in_pass(Pass::Backward, |recorder| {
                operation.backward(recorder, &input.matrix, &d_output.matrix, &d_input);
            });
        }
    });
    case
}
