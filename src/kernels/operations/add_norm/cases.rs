//! Add-and-norm's reference and cases.

use super::{AddNorm, BLOCK_ROWS, Gradients};
use crate::kernels::WeightFormat::{self, F16, F32};
use crate::kernels::checking::{Array, dot};
use crate::kernels::{Case, Dropout, Matrix, Shape, Side, column_sums};

pub(in crate::kernels) const EPSILON: f32 = 1e-5;

/// Where the operation stands: after a sub-layer, before one, or before the first.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    After,
    Before,
    BeforeFirst,
}

pub(super) fn all() -> Vec<Case> {
    vec![
        case([17, 263], Use::Before, 0.2, true, F32),
        case([1, 1], Use::After, 0.0, true, F32),
        case([17, 7], Use::After, 0.2, true, F32),
        case([65, 64], Use::Before, 0.2, false, F32),
        case([5, 257], Use::BeforeFirst, 0.0, true, F32),
        case([3, 2054], Use::Before, 0.2, true, F32),
        case([33, 70], Use::After, 0.2, true, F16),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    case([shape.sizes[0], shape.sizes[1]], Use::After, 0.1, true, F32)
}

/// Each row less its mean, if `centred`, and over its deviation, and those deviations.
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

fn case(
    [rows, width]: [usize; 2],
    usage: Use,
    rate: f32,
    centred: bool,
    format: WeightFormat,
) -> Case {
    let mut case = Case::new(format!("{rows}x{width} {usage:?}"));
    let rows = case.live_rows(Side::Target, rows);
    let (dropout, step) = (Dropout { rate, site: 5 }, case.step);
    // A mean far from zero would expose a variance computed from the mean of squares.
    let residual = case.input_with(rows, width, |x| x + 10.0);
    let (has_branch, sum_flows_on) = (usage != Use::BeforeFirst, usage != Use::After);
    let branch = case.input_with(rows, width, |x| if has_branch { x } else { 0.0 });
    let d_sum = case.input_with(rows, width, |x| if sum_flows_on { x } else { 0.0 });
    let d_normed = case.input(rows, width);
    let [gain, d_gain, d_bias] = [(); 3].map(|()| case.input(1, width));
    let bias = case.input_with(1, width, |x| if centred { x } else { 0.0 });
    let operation = AddNorm {
        residual: residual.matrix.clone(),
        branch: has_branch.then(|| branch.matrix.clone()),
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
        sum: sum_flows_on.then(|| d_sum.matrix.clone()),
        residual: case.output(rows, width),
        branch: has_branch.then(|| case.output_as(format, rows, width)),
        gain: Some(block_sums.slice_columns(0, width)),
        bias: centred.then(|| block_sums.slice_columns(stride, width)),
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
    case.expect("d_gain", &d_gain.matrix, gain_terms.column_sums().plus(&d_gain.values));
    case.as_gradient(&gain, Some(&d_gain), objective(2));
    if centred {
        case.expect("d_bias", &d_bias.matrix, d_normed.values.column_sums().plus(&d_bias.values));
        case.as_gradient(&bias, Some(&d_bias), objective(3));
    }
    case.program(move |recorder| {
        recorder.scratch.extend([operation.moments.buffer.clone(), block_sums.buffer.clone()]);
        operation.forward(recorder);
        operation.backward(recorder, &gradients);
        column_sums::add_to_vectors(recorder, &block_sums, &vectors[..1 + usize::from(centred)]);
    });
    case
}
