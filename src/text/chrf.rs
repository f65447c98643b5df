//! Corpus chrF (Popović, 2015), with sacreBLEU's default settings.

use super::ngrams::{Overlap, is_space};

const MAX_ORDER: usize = 6;
/// Recall counts twice as much as precision.
const BETA: f64 = 2.0;

/// The chrF of (hypothesis, reference) pairs, from 0 to 100. It equals sacreBLEU's chrF2.
pub fn chrf<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> f64 {
    let counts = pairs.into_iter().map(|(hypothesis, reference)| counts(hypothesis, reference));
    score(&Overlap::totals(counts))
}

/// One pair's n-grams of each order.
pub(super) fn counts(hypothesis: &str, reference: &str) -> [Overlap; MAX_ORDER] {
    let characters = |text: &str| text.chars().filter(|&each| !is_space(each)).collect::<Vec<_>>();
    let (hypothesis, reference) = (characters(hypothesis), characters(reference));
    // As in sacreBLEU, skip the n-gram orders that are longer than the reference.
    std::array::from_fn(|order| match order < reference.len() {
        true => Overlap::between(&hypothesis, &reference, order + 1),
        false => Overlap::default(),
    })
}

pub(super) fn score(totals: &[Overlap; MAX_ORDER]) -> f64 {
    let counted: Vec<_> = totals.iter().filter(|total| total.hypothesis > 0).collect();
    if totals[0].matched == 0 {
        return 0.0;
    }
    let mean_share = |of: fn(&Overlap) -> usize| {
        counted.iter().map(|total| total.matched as f64 / of(total) as f64).sum::<f64>()
            / counted.len() as f64
    };
    let (precision, recall) =
        (mean_share(|total| total.hypothesis), mean_share(|total| total.reference));
    100.0 * (1.0 + BETA * BETA) * precision * recall / (BETA * BETA * precision + recall)
}
