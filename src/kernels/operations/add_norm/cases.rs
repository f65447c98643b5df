//! Add-and-norm's reference and cases.

use super::{AddNorm, BLOCK_ROWS, Gradients};
use crate::kernels::WeightFormat::{self, F16, F32};
use crate::kernels::checking::{Array, dot};
use crate::kernels::{Case, Dropout, Launch, Matrix, Pass, Shape, Side, column_sums};

pub(in crate::kernels) const EPSILON: f32 = 1e-5;

/// What a case varies besides its sizes.
#[derive(Clone, Copy, Debug)]
struct Setup {
    branch: bool,
    /// Whether the sum has a gradient of its own, as it has in a pre-norm model.
    d_sum: bool,
    dropout: f32,
    /// Layer norm, and not RMS norm.
    centred: bool,
    /// The format of the normed copy, and of the branch's gradient.
    format: WeightFormat,
    backward: bool,
    /// Whether the gain and the bias get gradients.
    trained: bool,
}

const POST_NORM: Setup = Setup {
    branch: true,
    d_sum: false,
    dropout: 0.2,
    centred: true,
    format: F32,
    backward: true,
    trained: true,
};
const PRE_NORM: Setup = Setup { d_sum: true, ..POST_NORM };

pub(super) fn all() -> Vec<Case> {
    vec![
        case([17, 263], PRE_NORM),
        case([1, 1], Setup { dropout: 0.0, ..POST_NORM }),
        case([17, 7], POST_NORM),
        case([65, 64], Setup { centred: false, ..PRE_NORM }),
        case([5, 257], Setup { branch: false, dropout: 0.0, ..PRE_NORM }),
        case([3, 2054], PRE_NORM),
        case([33, 70], Setup { format: F16, ..POST_NORM }),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    case([shape.sizes[0], shape.sizes[1]], Setup { dropout: 0.1, ..POST_NORM })
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let setup = Setup {
        branch: launch.is_on("BRANCH"),
        d_sum: launch.is_on("D_SUM"),
        dropout: if launch.is_on("DROPOUT") { 0.2 } else { 0.0 },
        centred: launch.is_on("CENTRED"),
        format: launch.format("F16_OUTPUT"),
        backward: launch.shader_index == 1,
        trained: launch.is_on("D_PARAMETERS"),
    };
    // The shaders are unrolled for the model's width. These rows span two blocks.
    case([BLOCK_ROWS + 1, launch.choice.shape.sizes[1]], setup)
}

/// Subtracts each row's mean, if `centred`, and divides by its standard deviation. Also returns the
/// deviations.
fn normalise(sum: &Array, centred: bool) -> (Array, Vec<f64>) {
    let width = sum.columns as f64;
    let means: Vec<_> = (0..sum.rows).map(|row| mean_if(centred, &sum[row])).collect();
    let centred =
        Array::from_fn(sum.rows, sum.columns, |row, column| sum[row][column] - means[row]);
    let deviation = |row| (dot(&centred[row], &centred[row]) / width + f64::from(EPSILON)).sqrt();
    let deviations: Vec<_> = (0..sum.rows).map(deviation).collect();
    (
        Array::from_fn(sum.rows, sum.columns, |row, column| centred[row][column] / deviations[row]),
        deviations,
    )
}

fn mean_if(centred: bool, values: &[f64]) -> f64 {
    if centred { values.iter().sum::<f64>() / values.len() as f64 } else { 0.0 }
}

pub(in crate::kernels) fn layer_norm(
    sum: &Array,
    gain: &Array,
    bias: &Array,
    centred: bool,
) -> Array {
    let (unit, _) = normalise(sum, centred);
    Array::from_fn(sum.rows, sum.columns, |row, column| {
        unit[row][column] * gain[0][column] + bias[0][column]
    })
}

fn layer_norm_backward(sum: &Array, gain: &Array, d_normed: &Array, centred: bool) -> Array {
    let (unit, deviations) = normalise(sum, centred);
    let width = sum.columns as f64;
    let mut d_sum = Array::from_fn(sum.rows, sum.columns, |row, column| {
        d_normed[row][column] * gain[0][column]
    });
    for row in 0..sum.rows {
        let (mean, along_unit) =
            (mean_if(centred, &d_sum[row]), dot(&d_sum[row], &unit[row]) / width);
        for (gradient, unit) in d_sum[row].iter_mut().zip(&unit[row]) {
            *gradient = (*gradient - mean - unit * along_unit) / deviations[row];
        }
    }
    d_sum
}

fn case([rows, width]: [usize; 2], setup: Setup) -> Case {
    let Setup { centred, format, backward, trained, .. } = setup;
    let mut case = Case::new(format!("{rows}x{width} {setup:?}"));
    let rows = case.live_rows(Side::Target, rows);
    let (dropout, step) = (Dropout { rate: setup.dropout, site: 5 }, case.step);
    // A mean far from zero would expose a variance computed from the mean of squares.
    let residual = case.input_with(rows, width, |x| x + 10.0);
    let branch = case.input_with(rows, width, |x| if setup.branch { x } else { 0.0 });
    let d_sum = case.input_with(rows, width, |x| if setup.d_sum { x } else { 0.0 });
    let d_normed = case.input(rows, width);
    let [gain, d_gain, d_bias] = [(); 3].map(|()| case.input(1, width));
    let bias = case.input_with(1, width, |x| if centred { x } else { 0.0 });
    let operation = AddNorm {
        residual: residual.matrix.clone(),
        branch: setup.branch.then(|| branch.matrix.clone()),
        gain: gain.matrix.clone(),
        bias: centred.then(|| bias.matrix.clone()),
        epsilon: EPSILON,
        dropout,
        sum: case.output(rows, width),
        normed: case.output(rows, width),
        normed_f16: (format == F16).then(|| case.output_as(F16, rows, width)),
        moments: Matrix::declare(rows, 2),
    };
    let stride = Matrix::padded(width);
    let block_sums = Matrix::declare(rows.blocks(BLOCK_ROWS), 2 * stride);
    let vectors = [d_gain.matrix.clone(), d_bias.matrix.clone()];
    let gradients = Gradients {
        normed: d_normed.matrix.clone(),
        sum: setup.d_sum.then(|| d_sum.matrix.clone()),
        residual: case.output(rows, width),
        branch: setup.branch.then(|| case.output_as(format, rows, width)),
        gain: trained.then(|| block_sums.slice_columns(0, width)),
        bias: (trained && centred).then(|| block_sums.slice_columns(stride, width)),
    };

    let sum = residual.values.plus(&dropout.apply(&step, &branch.values));
    let d_residual =
        layer_norm_backward(&sum, &gain.values, &d_normed.values, centred).plus(&d_sum.values);
    let gain_terms =
        normalise(&sum, centred).0.zip(&d_normed.values, |unit, gradient| unit * gradient);
    let normed = layer_norm(&sum, &gain.values, &bias.values, centred);
    if let Some(copy) = &operation.normed_f16 {
        case.expect("normed_f16", copy, normed.clone());
    }
    case.expect("normed", &operation.normed, normed);
    case.expect("sum", &operation.sum, sum);
    if !backward {
        case.program(move |recorder| {
            recorder.scratch.push(operation.moments.buffer.clone());
            operation.forward(recorder);
        });
        return case;
    }

    let inputs = [&residual, &branch, &gain, &bias].map(|input| input.values.clone());
    // The objective as a function of the input with this index alone.
    let objective = |index: usize| {
        let (inputs, d_normed, d_sum) =
            (inputs.clone(), d_normed.values.clone(), d_sum.values.clone());
        move |moved: &Array| {
            let [residual, branch, gain, bias] =
                [0, 1, 2, 3].map(|i| if i == index { moved } else { &inputs[i] });
            let sum = residual.plus(&dropout.apply(&step, branch));
            layer_norm(&sum, gain, bias, centred).dot(&d_normed) + sum.dot(&d_sum)
        }
    };
    if let Some(d_branch) = &gradients.branch {
        case.expect("d_branch", d_branch, dropout.apply(&step, &d_residual));
        case.as_gradient(&branch, None, objective(1));
    }
    case.expect("d_residual", &gradients.residual, d_residual);
    case.as_gradient(&residual, None, objective(0));
    if trained {
        case.expect("d_gain", &d_gain.matrix, gain_terms.column_sums().plus(&d_gain.values));
        case.as_gradient(&gain, Some(&d_gain), objective(2));
    }
    if trained && centred {
        case.expect("d_bias", &d_bias.matrix, d_normed.values.column_sums().plus(&d_bias.values));
        case.as_gradient(&bias, Some(&d_bias), objective(3));
    }
    case.program(move |recorder| {
        recorder.scratch.extend([operation.moments.buffer.clone(), block_sums.buffer.clone()]);
        operation.forward(recorder);
        recorder.in_pass(Pass::Backward, |recorder| {
            operation.backward(recorder, &gradients);
            if trained {
                let vectors = &vectors[..1 + usize::from(centred)];
                column_sums::add_to_vectors(recorder, &block_sums, vectors);
            }
        });
    });
    case
}
