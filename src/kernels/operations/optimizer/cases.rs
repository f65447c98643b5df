//! The optimiser's reference and cases.

use super::{Adam, GROWTH_INTERVAL, SLAB_COLUMNS, Slab, State};
use crate::kernels::checking::Array;
use crate::kernels::{Case, Shape};

/// The updates that came before the one under test.
const EARLIER: i32 = 3;
const WEIGHT_DECAY: f32 = 0.5;

pub(super) fn all() -> Vec<Case> {
    vec![
        case(&[3, 17], 1.0, None, Some(5.0)),
        case(&[1], 0.0, None, None),
        case(&[300], 1e6, None, Some(f64::from(GROWTH_INTERVAL) - 1.0)),
        case(&[2, 1], 1.0, Some(f64::NAN), None),
        case(&[2], 0.0, Some(f64::INFINITY), Some(5.0)),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    case(&[shape.sizes[0].div_ceil(SLAB_COLUMNS)], 1.0, None, None)
}

/// `flaw` replaces one gradient, and must make the update leave the weights as they were. With
/// `steady_updates` the loss is scaled, and has been by the same factor for that long.
fn case(
    slab_rows: &[usize],
    max_norm: f32,
    flaw: Option<f64>,
    steady_updates: Option<f64>,
) -> Case {
    let mut case = Case::new(format!("{slab_rows:?}x{SLAB_COLUMNS} clip {max_norm} flaw {flaw:?}"));
    let (loss_scale, steady) = steady_updates.map_or((1.0, 0.0), |steady| (4.0, steady));
    let adam = Adam { betas: [0.9, 0.98], epsilon: 1e-3, max_norm };
    let [beta1, beta2] = adam.betas.map(f64::from);
    let corrections = |updates| [1.0 - beta1.powi(updates), 1.0 - beta2.powi(updates)];
    let state_of =
        |values: [f64; State::WORDS]| Array::from_fn(1, State::WORDS, |_, column| values[column]);
    let [first, second] = corrections(EARLIER);
    let state =
        case.input_from(1, state_of([loss_scale, steady, first, second, 0.0, 0.0, 1.0, 2.0]));

    let mut inputs = Vec::new();
    for &rows in slab_rows {
        let [weights, mut gradients, means] = [(); 3].map(|()| case.input(rows, SLAB_COLUMNS));
        if let Some(flaw) = flaw.filter(|_| inputs.is_empty()) {
            let mut flawed = gradients.values.as_ref().clone();
            flawed[rows - 1][77] = flaw;
            gradients = case.input_from(rows, flawed);
        }
        inputs.push([weights, gradients, means, case.input_with(rows, SLAB_COLUMNS, f32::abs)]);
    }
    let slabs = inputs.iter().map(|inputs| {
        let [weights, gradients, means, variances] =
            inputs.each_ref().map(|input| input.matrix.clone());
        Slab { weights, gradients, means, variances: Some(variances), weight_decay: WEIGHT_DECAY }
    });
    let (slabs, stored): (Vec<_>, _) = (slabs.collect(), state.matrix.clone());
    case.program(move |recorder| adam.record(recorder, &slabs, &stored, steady_updates.is_some()));

    let norm =
        inputs.iter().map(|[_, g, ..]| g.values.dot(&g.values)).sum::<f64>().sqrt() / loss_scale;
    let clipping =
        if max_norm > 0.0 { (f64::from(max_norm) / (norm + 1e-6)).min(1.0) } else { 1.0 };
    let scale = clipping / loss_scale;
    let (rate, epsilon) = (f64::from(case.step.learning_rate), f64::from(adam.epsilon));
    for [_, gradients, ..] in &inputs {
        case.expect("gradients", &gradients.matrix, gradients.values.map(|_| 0.0));
    }
    if flaw.is_some() {
        let halved = (loss_scale / 2.0).max(1.0);
        case.expect(
            "state",
            &state.matrix,
            state_of([halved, 0.0, first, second, 0.0, 0.0, 2.0, 3.0]),
        );
        return case;
    }
    let [first, second] = corrections(EARLIER + 1);
    let (next_scale, steady) = match steady_updates {
        Some(steady) if steady + 1.0 == f64::from(GROWTH_INTERVAL) => (2.0 * loss_scale, 0.0),
        Some(steady) => (loss_scale, steady + 1.0),
        None => (loss_scale, 0.0),
    };
    case.expect(
        "state",
        &state.matrix,
        state_of([next_scale, steady, first, second, scale, norm, 0.0, 2.0]),
    );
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
            weights.values.zip(&direction, |w, d| w - rate * (d + f64::from(WEIGHT_DECAY) * w)),
        );
        case.expect("means", &means.matrix, mean);
        case.expect("variances", &variances.matrix, variance);
    }
    case
}
