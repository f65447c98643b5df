//! The reference and cases of choosing tokens. The reference sorts, where the shaders do not.

use std::iter::repeat;

use rand::RngExt;

use super::{AllowedTokens, BANNED, IMPOSSIBLE, Selection, Strategies, Strategy};
use crate::kernels::checking::{Array, log_sum_exp};
use crate::kernels::launching::scramble;
use crate::kernels::{Case, Launch, Shape, Side};

/// A banned class's logit.
const LOWEST: f64 = -1e30;
const MAX_SELF_CHECK_CLASSES: usize = 2_051;
const SELF_CHECK_SAMPLING: Strategy = Strategy::Sample { temperature: 3.0, top_k: 9, top_p: 0.6 };

pub(super) fn best() -> Vec<Case> {
    vec![
        case([9, 1031], top(8), 20.0, false),
        case([1, 4], Strategy::Greedy, 9.0, false),
        case([17, 7], top(4), 2.0, true),
        case([5, 257], Strategy::Greedy, 1e4, false),
        case([6, 9001], top(12), 1e4, true),
        case([6, 700], top(256), 50.0, false),
        case([4, 4500], top(40), 3.0, false),
        case([4, 5], top(8), 9.0, false),
        restricted_case([12, 1031], Strategy::Greedy, false),
        restricted_case([12, 263], top(6), true),
    ]
}

pub(super) fn samples() -> Vec<Case> {
    let sample = |shape, temperature, top_k, top_p| {
        case(shape, Strategy::Sample { temperature, top_k, top_p }, 1e5, false)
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
    case([rows, classes.max(count + 3)], top(count), 1e4, false)
}

pub(super) fn timed_sample(shape: &Shape) -> Case {
    case(
        [shape.sizes[0], shape.sizes[1].max(4)],
        Strategy::Sample { temperature: 1.0, top_k: 50, top_p: 0.9 },
        1e5,
        false,
    )
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let is_sampling = launch.choice.operation.name == super::SAMPLE.name;
    let strategy = if is_sampling { SELF_CHECK_SAMPLING } else { top(launch.number("COUNT")) };
    let strategies = Strategies::only(strategy, launch.is_on("RENORMALISE"));
    let strategies = strategies.with_ranges(launch.is_on("RANGES"));
    for_self_check(launch.choice.shape.sizes[1], strategy, strategies)
}

fn for_self_check(classes: usize, strategy: Strategy, strategies: Strategies) -> Case {
    case_of([6, classes.clamp(4, MAX_SELF_CHECK_CLASSES)], strategy, 1e4, strategies)
}

fn top(candidates: usize) -> Strategy {
    if candidates == 1 { Strategy::Greedy } else { Strategy::BeamSearch { candidates } }
}

/// Neighbouring rows get different settings, as the requests in one batch may have.
fn selection_of(row: usize, strategy: Strategy) -> Selection {
    let strategy = match strategy {
        Strategy::Sample { temperature, top_k, top_p } if row % 5 == 4 => Strategy::Sample {
            temperature: temperature / 2.0,
            top_k: top_k / 2,
            top_p: top_p.sqrt(),
        },
        other => other,
    };
    Selection { strategy, repetition_penalty: [1.5, 1.25][row % 2], allowed: AllowedTokens::ALL }
}

/// The last tenth of the classes are timestamps. They outweigh the best text token where all of them
/// are allowed, and seldom where only one is.
fn allowed_in(row: usize, classes: usize) -> AllowedTokens {
    let end = classes as u32;
    let split = end - end.div_ceil(10);
    match row % 6 {
        0 => AllowedTokens::new(0..split - 1, split..u32::MAX),
        1 => AllowedTokens::new(0..split - 1, end - 1..u32::MAX),
        2 => AllowedTokens::new(0..0, split..end),
        3 => AllowedTokens::new(split / 2..split, 0..0),
        4 => AllowedTokens::new(1..split, split..split + 1),
        _ => AllowedTokens::ALL,
    }
}

/// Bans the classes that `allowed` rules out.
fn restrict(scores: &mut [f64], allowed: AllowedTokens) {
    let classes = scores.len();
    let [mut text, timestamps] = [allowed.text, allowed.timestamps]
        .map(|[start, end]| start as usize..classes.min(end as usize));
    let best_text = scores[text.clone()].iter().copied().fold(LOWEST, f64::max);
    if log_sum_exp(&scores[timestamps.clone()]) > best_text {
        text = 0..0;
    }
    for (class, score) in scores.iter_mut().enumerate() {
        if !text.contains(&class) && !timestamps.contains(&class) {
            *score = LOWEST;
        }
    }
}

fn case(shape: [usize; 2], strategy: Strategy, levels: f32, renormalise: bool) -> Case {
    case_of(shape, strategy, levels, Strategies::only(strategy, renormalise))
}

fn restricted_case(shape: [usize; 2], strategy: Strategy, renormalise: bool) -> Case {
    case_of(shape, strategy, 1e4, Strategies::only(strategy, renormalise).with_ranges(true))
}

/// The logits are rounded to `levels` values on each side of zero, so few levels make ties.
fn case_of(
    [length, classes]: [usize; 2],
    strategy: Strategy,
    levels: f32,
    strategies: Strategies,
) -> Case {
    let ranges = if strategies.ranges { " within ranges" } else { "" };
    let mut case = Case::new(format!("{length}x{classes} {strategy:?}{ranges}"));
    let rows = case.live_rows(Side::Target, length);
    let logits = Array::from_fn(length, classes, |row, class| {
        let drawn = (case.random.random_range(-1.0..1.0) * levels).round() / levels * 8.0 - 1.0;
        // In some rows, the best classes all belong to one thread.
        let is_favoured =
            row % 4 == 1 && class % 1024 < 4 && !matches!(strategy, Strategy::Sample { .. });
        f64::from(if is_favoured { drawn + 16.0 } else { drawn })
    });
    let logits = case.input_from(rows, logits);
    let mut edited = Array::clone(&logits.values);
    let mut edits = Vec::new();
    let mut requests: Vec<[u32; 11]> = Vec::new();
    let mut chosen = Array::zeros(length, 2 * strategy.candidates());
    for row in 0..length {
        // In two rows of three, the best class is banned, and the second best and the worst are
        // penalised.
        let (order, scores) = (ranked(&edited[row]), &mut edited[row]);
        let mut log_total = log_sum_exp(scores);
        let has_edits = row % 3 != 2;
        let mut selection = selection_of(row, strategy);
        if strategies.ranges {
            selection.allowed = allowed_in(row, classes);
        }
        let own_edits = edits.len()..edits.len() + if has_edits { 3 } else { 0 };
        requests.push(bytemuck::cast(selection.row_request(own_edits, row as u32)));
        if has_edits {
            edits.extend([order[0] as u32 | BANNED, order[1] as u32, order[classes - 1] as u32]);
            scores[order[0]] = LOWEST;
            for class in [order[1], order[classes - 1]] {
                let origin = if strategy.candidates() > 1 { log_total } else { 0.0 };
                let score = scores[class] - origin;
                scores[class] =
                    origin + score * f64::from(selection.repetition_penalty).powf(-score.signum());
            }
        }
        // The shaders apply the ranges as they read, and store only the edits.
        let scores = &mut scores.to_vec();
        restrict(scores, selection.allowed);
        if strategies.renormalize {
            log_total = log_sum_exp(scores);
        }
        // When the possible classes run out, the rest are class 0 with no chance.
        let possible = choose(scores, selection.strategy, row as u32)
            .into_iter()
            .map(|class| [class as f64, scores[class] - log_total])
            .filter(|&[_, log_probability]| log_probability > f64::from(IMPOSSIBLE));
        for (choice, found) in chosen[row].chunks_mut(2).zip(possible.chain(repeat([0.0, LOWEST])))
        {
            choice.copy_from_slice(&found);
        }
    }
    let requests = case.table(rows, &requests);
    let edits = case.list(edits);
    let choices = case.output(rows, chosen.columns);
    case.expect("logits", &logits.matrix, edited);
    // Each column is compared alone, because large class ids would hide errors in log-probabilities.
    for column in 0..chosen.columns {
        let expected = Array::from_fn(length, 1, |row, _| chosen[row][column]);
        case.expect(
            ["class", "log-probability"][column % 2],
            &choices.slice_columns(column, 1),
            expected,
        );
    }
    case.program(move |recorder| {
        strategies.record(recorder, &logits.matrix, [&requests, &edits], &choices)
    });
    case
}

fn ranked(scores: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

fn choose(scores: &[f64], strategy: Strategy, seed: u32) -> Vec<usize> {
    let mut order = ranked(scores);
    let Strategy::Sample { temperature, top_k, top_p } = strategy else { return order };
    // Each limit is a threshold on the logits, so classes that tie with the last one stay too.
    if let Some(&last) = top_k.checked_sub(1).and_then(|index| order.get(index)) {
        order.retain(|&class| scores[class] >= scores[last]);
    }
    let tempered: Vec<_> =
        order.iter().map(|&class| scores[class] / f64::from(temperature)).collect();
    let log_total = log_sum_exp(&tempered);
    let mut mass = 0.0;
    let threshold = tempered.iter().copied().find(|score| {
        mass += (score - log_total).exp();
        mass >= f64::from(top_p)
    });
    let threshold = threshold.unwrap_or(f64::NEG_INFINITY);
    let kept = order.into_iter().zip(tempered).take_while(|&(_, score)| score >= threshold);
    let noisy = kept.map(|(class, score)| {
        let uniform = (f64::from(scramble(scramble(seed).wrapping_add(class as u32)) >> 9) + 0.5)
            / f64::from(1 << 23);
        (class, score - (-uniform.ln()).ln())
    });
    noisy.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(class, _)| class).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::super::{OPERATION, SAMPLE};
    use super::*;
    use crate::gpu::block_on;
    use crate::kernels::Device;

    /// The case depends on the vocabulary's size. A tie that the reference breaks in another way
    /// would have a right shader refused, for models of that size only.
    #[test]
    fn the_self_checks_case_passes_for_vocabularies_of_many_sizes() {
        let device = Device::for_tests();
        for (operation, strategy, ranges) in [
            (&SAMPLE, SELF_CHECK_SAMPLING, false),
            (&OPERATION, top(1), false),
            (&OPERATION, top(8), false),
            (&OPERATION, top(1), true),
        ] {
            let strategies = Strategies::only(strategy, false).with_ranges(ranges);
            for classes in (4..=MAX_SELF_CHECK_CLASSES).rev().step_by(17) {
                let case = for_self_check(classes, strategy, strategies);
                block_on(case.verify(&device, operation, &operation.variants[0])).unwrap().unwrap();
            }
        }
    }
}
