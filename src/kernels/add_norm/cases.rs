//! Add-and-norm's reference and cases.

use super::{AddNorm, Gradients};
use crate::kernels::array::{Array, dot};
use crate::kernels::{Case, Device, Dropout, Side};

const EPSILON: f32 = 1e-5;

/// Where the operation stands: after a sub-layer, before one, or before the first.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    After,
    Before,
    BeforeFirst,
}

pub(super) fn all(device: &Device) -> Vec<Case> {
    vec![
        case(device, [1, 1], Use::After, 0.0),
        case(device, [17, 7], Use::After, 0.2),
        case(device, [65, 64], Use::Before, 0.2),
        case(device, [5, 257], Use::BeforeFirst, 0.0),
        case(device, [3, 1030], Use::Before, 0.2),
    ]
}

/// Each row less its mean and over its deviation, and those deviations.
fn normalise(sum: &Array) -> (Array, Vec<f64>) {
    let width = sum.columns as f64;
    let means: Vec<_> = (0..sum.rows).map(|row| sum[row].iter().sum::<f64>() / width).collect();
    let centred =
        Array::from_fn(sum.rows, sum.columns, |row, column| sum[row][column] - means[row]);
    let deviation = |row| (dot(&centred[row], &centred[row]) / width + f64::from(EPSILON)).sqrt();
    let deviations: Vec<_> = (0..sum.rows).map(deviation).collect();
    (
        Array::from_fn(sum.rows, sum.columns, |row, column| centred[row][column] / deviations[row]),
        deviations,
    )
}

fn layer_norm(sum: &Array, gain: &Array, bias: &Array) -> Array {
    let (unit, _) = normalise(sum);
    Array::from_fn(sum.rows, sum.columns, |row, column| {
        unit[row][column] * gain[0][column] + bias[0][column]
    })
}

fn layer_norm_backward(sum: &Array, gain: &Array, d_normed: &Array) -> Array {
    let (unit, deviations) = normalise(sum);
    let width = sum.columns as f64;
    let mut d_sum = Array::from_fn(sum.rows, sum.columns, |row, column| {
        d_normed[row][column] * gain[0][column]
    });
    for row in 0..sum.rows {
        let (mean, along_unit) =
            (d_sum[row].iter().sum::<f64>() / width, dot(&d_sum[row], &unit[row]) / width);
        for (gradient, unit) in d_sum[row].iter_mut().zip(&unit[row]) {
            *gradient = (*gradient - mean - unit * along_unit) / deviations[row];
        }
    }
    d_sum
}

fn case(device: &Device, [rows, width]: [usize; 2], usage: Use, rate: f32) -> Case {
    let mut case = Case::new(device, format!("{rows}x{width} {usage:?}"));
    let rows = case.live_rows(Side::Target, rows);
    let (dropout, step) = (Dropout { rate, site: 5 }, case.step);
    // A mean far from zero would expose a variance computed from the mean of squares.
    let residual = case.input_with(rows, width, |x| x + 10.0);
    let (has_branch, sum_flows_on) = (usage != Use::BeforeFirst, usage != Use::After);
    let branch = case.input_with(rows, width, |x| if has_branch { x } else { 0.0 });
    let d_sum = case.input_with(rows, width, |x| if sum_flows_on { x } else { 0.0 });
    let d_normed = case.input(rows, width);
    let [gain, bias, d_gain, d_bias] = [(); 4].map(|()| case.input(1, width));
    let operation = AddNorm {
        residual: residual.matrix.clone(),
        branch: has_branch.then(|| branch.matrix.clone()),
        gain: gain.matrix.clone(),
        bias: bias.matrix.clone(),
        epsilon: EPSILON,
        dropout,
        sum: case.output(rows, width),
        normed: case.output(rows, width),
        moments: case.recorder.scratch(rows, 2),
    };
    let gradients = Gradients {
        normed: d_normed.matrix.clone(),
        sum: sum_flows_on.then(|| d_sum.matrix.clone()),
        residual: case.output(rows, width),
        branch: has_branch.then(|| case.output(rows, width)),
        gain: d_gain.matrix.clone(),
        bias: d_bias.matrix.clone(),
    };
    operation.forward(&mut case.recorder);
    operation.backward(&mut case.recorder, &gradients);

    let sum = residual.values.plus(&dropout.apply(&step, &branch.values));
    let d_residual = layer_norm_backward(&sum, &gain.values, &d_normed.values).plus(&d_sum.values);
    let gain_terms = normalise(&sum).0.zip(&d_normed.values, |unit, gradient| unit * gradient);
    case.expect("normed", &operation.normed, layer_norm(&sum, &gain.values, &bias.values));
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
            layer_norm(&sum, gain, bias).dot(&d_normed) + sum.dot(&d_sum)
        }
    };
    if let Some(d_branch) = &gradients.branch {
        case.expect("d_branch", d_branch, dropout.apply(&step, &d_residual));
        case.as_gradient(&branch, None, objective(1));
    }
    case.expect("d_residual", &gradients.residual, d_residual);
    case.as_gradient(&residual, None, objective(0));
    case.expect("d_gain", &gradients.gain, gain_terms.column_sums().plus(&d_gain.values));
    case.as_gradient(&gain, Some(&d_gain), objective(2));
    case.expect("d_bias", &gradients.bias, d_normed.values.column_sums().plus(&d_bias.values));
    case.as_gradient(&bias, Some(&d_bias), objective(3));
    case
}
