//! The optimiser's reference and cases.

use super::{Adam, SLAB_COLUMNS, Slab, State};
use crate::kernels::array::Array;
use crate::kernels::{Case, Device};

/// The updates that came before the one under test.
const EARLIER: i32 = 3;

pub(super) fn all(device: &Device) -> Vec<Case> {
    vec![
        case(device, &[1], 0.0, None),
        case(device, &[3, 17], 1.0, None),
        case(device, &[300], 1e6, None),
        case(device, &[2, 1], 1.0, Some(f64::NAN)),
        case(device, &[2], 0.0, Some(f64::INFINITY)),
    ]
}

/// `flaw` replaces one gradient, and must make the update leave everything as it was.
fn case(device: &Device, slab_rows: &[usize], max_norm: f32, flaw: Option<f64>) -> Case {
    let mut case =
        Case::new(device, format!("{slab_rows:?}x{SLAB_COLUMNS} clip {max_norm} flaw {flaw:?}"));
    let adam = Adam { betas: [0.9, 0.98], epsilon: 1e-3, max_norm };
    let [beta1, beta2] = adam.betas.map(f64::from);
    let corrections = |updates| [1.0 - beta1.powi(updates), 1.0 - beta2.powi(updates)];
    let state_of =
        |values: [f64; State::WORDS]| Array::from_fn(1, State::WORDS, |_, column| values[column]);
    let [first, second] = corrections(EARLIER);
    let state = case.given(1, state_of([first, second, 0.0, 0.0, 1.0, 2.0]));

    let mut inputs = Vec::new();
    for &rows in slab_rows {
        let [weights, mut gradients, means] = [(); 3].map(|()| case.input(rows, SLAB_COLUMNS));
        if let Some(flaw) = flaw.filter(|_| inputs.is_empty()) {
            let mut flawed = gradients.values.as_ref().clone();
            flawed[rows - 1][77] = flaw;
            gradients = case.given(rows, flawed);
        }
        inputs.push([weights, gradients, means, case.input_with(rows, SLAB_COLUMNS, f32::abs)]);
    }
    let slabs = inputs.iter().map(|inputs| {
        let [weights, gradients, means, variances] =
            inputs.each_ref().map(|input| input.matrix.clone());
        Slab { weights, gradients, means, variances }
    });
    adam.record(&mut case.recorder, &slabs.collect::<Vec<_>>(), &state.matrix);

    let norm = inputs.iter().map(|[_, g, ..]| g.values.dot(&g.values)).sum::<f64>().sqrt();
    let scale = if max_norm > 0.0 { (f64::from(max_norm) / (norm + 1e-6)).min(1.0) } else { 1.0 };
    let (rate, epsilon) = (f64::from(case.step.learning_rate), f64::from(adam.epsilon));
    for [_, gradients, ..] in &inputs {
        case.expect("gradients", &gradients.matrix, gradients.values.map(|_| 0.0));
    }
    if flaw.is_some() {
        case.expect("state", &state.matrix, state_of([first, second, 0.0, 0.0, 2.0, 3.0]));
        return case;
    }
    let [first, second] = corrections(EARLIER + 1);
    case.expect("state", &state.matrix, state_of([first, second, scale, norm, 0.0, 2.0]));
    for [weights, gradients, means, variances] in &inputs {
        let mean =
            means.values.zip(&gradients.values, |m, g| beta1 * m + (1.0 - beta1) * g * scale);
        let variance = variances
            .values
            .zip(&gradients.values, |v, g| beta2 * v + (1.0 - beta2) * (g * scale).powi(2));
        let direction = mean.zip(&variance, |m, v| m / first / ((v / second).sqrt() + epsilon));
        case.expect(
            "weights",
            &weights.matrix,
            weights.values.zip(&direction, |w, d| w - rate * d),
        );
        case.expect("means", &means.matrix, mean);
        case.expect("variances", &variances.matrix, variance);
    }
    case
}
