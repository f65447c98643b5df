//! Cross-entropy's reference and cases.

use rand::RngExt;

use super::CrossEntropy;
use crate::kernels::WeightFormat::{self, F16, F32};
use crate::kernels::checking::{Array, log_sum_exp};
use crate::kernels::{Case, Launch, MAX_LOOP_ITERATIONS, Pass, Shape, Side};

pub(super) fn all() -> Vec<Case> {
    vec![
        case([5, 4001], 0.3, Some(F32)),
        case([1, 1], 0.0, Some(F32)),
        case([17, 7], 0.1, Some(F32)),
        case([9, 257], 0.0, None),
        case([9, 131], 0.1, Some(F16)),
        // One row width on each side of the limit for the variant with one thread per row.
        case([2, 4 * MAX_LOOP_ITERATIONS], 0.1, None),
        case([2, 16 * MAX_LOOP_ITERATIONS], 0.1, None),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    case([shape.sizes[0], shape.sizes[1]], 0.1, Some(F32))
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let gradient = launch.is_on("GRADIENT").then(|| launch.format("F16_OUTPUT"));
    case([5, launch.columns_for_same_threads()], 0.1, gradient)
}

fn target(label: u32, class: usize, classes: usize, smoothing: f64) -> f64 {
    smoothing / classes as f64 + if class == label as usize { 1.0 - smoothing } else { 0.0 }
}

fn loss(logits: &[f64], label: u32, smoothing: f64) -> f64 {
    let log_total = log_sum_exp(logits);
    let term =
        |class: usize| target(label, class, logits.len(), smoothing) * (log_total - logits[class]);
    (0..logits.len()).map(term).sum()
}

/// `gradient` is how the gradient is stored, if it is wanted.
fn case([length, classes]: [usize; 2], smoothing: f32, gradient: Option<WeightFormat>) -> Case {
    let mut case = Case::new(format!("{length}x{classes}"));
    let rows = case.live_rows(Side::Target, length);
    // exp(100) overflows f32, so these need the largest logit taken out first.
    let logits = case.input_with(rows, classes, |x| 5.0 * x + 95.0);
    let labels: Vec<_> =
        (0..length).map(|_| [case.random.random_range(0..classes as u32)]).collect();
    let (table, losses) = (case.table(rows, &labels), case.output(rows, 2));
    let loss_scale = case.input_from(1, Array::from_fn(1, 1, |_, _| 8.0)).matrix;
    let operands = [&logits.matrix, &table, &losses].map(Clone::clone);
    let in_f16 = (gradient == Some(F16)).then(|| case.output_as(F16, rows, classes));
    let d_logits = in_f16.clone().unwrap_or(logits.matrix.clone());
    case.program(move |recorder| {
        let [logits, labels, losses] = &operands;
        let loss_scale = gradient.and(Some(&loss_scale));
        let d_logits_f16 = in_f16.as_ref();
        let operation =
            CrossEntropy { logits, labels, losses, smoothing, loss_scale, d_logits_f16 };
        let pass = if gradient.is_some() { Pass::Fused } else { Pass::Forward };
        recorder.in_pass(pass, |recorder| operation.record(recorder));
    });

    let (values, smoothing, scale) =
        (&logits.values, f64::from(smoothing), 8.0 * f64::from(case.step.token_weight));
    let both_losses =
        |row: usize, column: usize| loss(&values[row], labels[row][0], [smoothing, 0.0][column]);
    case.expect("losses", &losses, Array::from_fn(length, 2, both_losses));
    if gradient.is_some() {
        let log_totals: Vec<_> = (0..length).map(|row| log_sum_exp(&values[row])).collect();
        let expected = Array::from_fn(length, classes, |row, class| {
            let probability = (values[row][class] - log_totals[row]).exp();
            (probability - target(labels[row][0], class, classes, smoothing)) * scale
        });
        case.expect("d_logits", &d_logits, expected);
        case.as_gradient(&logits, None, move |logits| {
            (0..length).map(|row| loss(&logits[row], labels[row][0], smoothing) * scale).sum()
        });
    }
    case
}
