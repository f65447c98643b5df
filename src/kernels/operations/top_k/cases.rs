//! The reference and cases of choosing tokens. The reference sorts, where the shaders do not.

use std::iter::repeat;

use rand::RngExt;

use super::{BANNED, IMPOSSIBLE, Pick, Selection};
use crate::kernels::checking::{Array, log_sum_exp};
use crate::kernels::launching::scramble;
use crate::kernels::{Case, Shape, Side};

const PENALTY: f32 = 1.5;
/// A banned class's logit.
const LOWEST: f64 = -1e30;

pub(super) fn best() -> Vec<Case> {
    vec![
        case([9, 1031], Pick::Best(8), 20.0, false),
        case([1, 4], Pick::Best(1), 9.0, false),
        case([17, 7], Pick::Best(4), 2.0, true),
        case([5, 257], Pick::Best(1), 1e4, false),
        case([6, 9001], Pick::Best(12), 1e4, true),
        case([6, 700], Pick::Best(256), 50.0, false),
        case([4, 4500], Pick::Best(40), 3.0, false),
        case([4, 5], Pick::Best(8), 9.0, false),
    ]
}

pub(super) fn samples() -> Vec<Case> {
    let sample = |shape, temperature, top_k, top_p| {
        case(shape, Pick::Sample { temperature, top_k, top_p }, 1e5, false)
    };
    vec![
        sample([40, 261], 3.0, 9, 0.6),
        sample([40, 5], 8.0, 0, 1.0),
        sample([40, 99], 4.0, 0, 0.3),
        sample([9, 7], 9.0, 50, 1.0),
    ]
}

pub(super) fn timed_best(shape: &Shape) -> Case {
    let [rows, classes, count, _] = shape.sizes;
    case([rows, classes.max(count + 3)], Pick::Best(count), 1e4, false)
}

pub(super) fn timed_sample(shape: &Shape) -> Case {
    case(
        [shape.sizes[0], shape.sizes[1].max(4)],
        Pick::Sample { temperature: 1.0, top_k: 50, top_p: 0.9 },
        1e5,
        false,
    )
}

/// Few `levels` make ties.
fn case([length, classes]: [usize; 2], pick: Pick, levels: f32, renormalise: bool) -> Case {
    let mut case = Case::new(format!("{length}x{classes} {pick:?}"));
    let (rows, selection) = (
        case.live_rows(Side::Target, length),
        Selection { pick, repetition_penalty: PENALTY, renormalise },
    );
    let logits = Array::from_fn(length, classes, |row, class| {
        let drawn = (case.random.random_range(-1.0..1.0) * levels).round() / levels * 8.0 - 1.0;
        // In some rows, the best classes all belong to one thread.
        let is_favoured = row % 4 == 1 && class % 1024 < 4 && matches!(pick, Pick::Best(_));
        f64::from(if is_favoured { drawn + 16.0 } else { drawn })
    });
    let logits = case.given(rows, logits);
    let (mut edited, mut edits, mut requests) =
        (Array::clone(&logits.values), Vec::new(), Vec::new());
    let mut chosen = Array::zeros(length, 2 * selection.choices());
    for row in 0..length {
        // In two rows of three, the best class is banned, and the second best and the worst are
        // penalised.
        let (order, scores) = (ranked(&edited[row]), &mut edited[row]);
        let mut log_total = log_sum_exp(scores);
        let has_edits = row % 3 != 2;
        requests.push([edits.len() as u32, if has_edits { 3 } else { 0 }, row as u32]);
        if has_edits {
            edits.extend([order[0] as u32 | BANNED, order[1] as u32, order[classes - 1] as u32]);
            scores[order[0]] = LOWEST;
            for class in [order[1], order[classes - 1]] {
                let origin = if selection.choices() > 1 { log_total } else { 0.0 };
                let score = scores[class] - origin;
                scores[class] = origin + score * f64::from(PENALTY).powf(-score.signum());
            }
        }
        if renormalise {
            log_total = log_sum_exp(scores);
        }
        // When the possible classes run out, the rest are class 0 with no chance.
        let possible = choose(scores, pick, row as u32)
            .into_iter()
            .map(|class| [class as f64, scores[class] - log_total])
            .filter(|&[_, log_probability]| log_probability > f64::from(IMPOSSIBLE));
        for (choice, found) in chosen[row].chunks_mut(2).zip(possible.chain(repeat([0.0, LOWEST])))
        {
            choice.copy_from_slice(&found);
        }
    }
    let (requests, edits, choices) =
        (case.table(rows, &requests), case.list(edits), case.output(rows, chosen.columns));
    case.expect("logits", &logits.matrix, edited);
    // A column at a time, or the classes' size would hide the log-probabilities' errors.
    for column in 0..chosen.columns {
        let expected = Array::from_fn(length, 1, |row, _| chosen[row][column]);
        case.expect(
            ["class", "log-probability"][column % 2],
            &choices.slice_columns(column, 1),
            expected,
        );
    }
    case.program(move |recorder| {
        selection.record(recorder, &logits.matrix, [&requests, &edits], &choices)
    });
    case
}

fn ranked(scores: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

fn choose(scores: &[f64], pick: Pick, seed: u32) -> Vec<usize> {
    let mut order = ranked(scores);
    let Pick::Sample { temperature, top_k, top_p } = pick else { return order };
    if top_k > 0 {
        order.truncate(top_k);
    }
    let tempered: Vec<_> =
        order.iter().map(|&class| scores[class] / f64::from(temperature)).collect();
    let (log_total, mut mass) = (log_sum_exp(&tempered), 0.0);
    let kept = order.into_iter().zip(tempered).take_while(|(_, score)| {
        let before = mass;
        mass += (score - log_total).exp();
        before < f64::from(top_p)
    });
    let noisy = kept.map(|(class, score)| {
        let uniform = (f64::from(scramble(scramble(seed).wrapping_add(class as u32)) >> 9) + 0.5)
            / f64::from(1 << 23);
        (class, score - (-uniform.ln()).ln())
    });
    noisy.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(class, _)| class).into_iter().collect()
}
