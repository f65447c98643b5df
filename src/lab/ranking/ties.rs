//! Decides which differences in time are real, and gives variants that tie the same rank.
//!
//! Two variants are compared round by round, so whatever slows a whole round cancels out. The sign
//! test only counts who won each round, so it needs no model of the noise, and an outlier weighs no
//! more than any other sample.

use std::collections::BTreeMap;

use crate::kernels::tuning::Timing;

/// A smaller ratio is a tie however steady it is, since the place of a buffer in memory can cause it.
const MIN_RATIO: f64 = 1.05;
/// The chance that one of two equal variants wins enough rounds.
const SIGNIFICANCE: f64 = 0.001;
/// The fewest rounds in which the sign test can reach [`SIGNIFICANCE`].
pub(super) const MIN_TESTED_ROUNDS: usize = 10;
/// With fewer rounds, the winner must be this many times as fast in each.
const MIN_UNTESTED_RATIO: f64 = 1.2;
/// A tie with a larger ratio is worth more samples.
const DOUBTFUL_RATIO: f64 = 1.1;

/// One variant's times. It has at least one.
#[derive(Clone, Debug, Default)]
pub(super) struct Samples {
    /// Variants that do not fit the memory together are timed in separate groups.
    pub group: usize,
    pub seconds_by_round: BTreeMap<usize, f64>,
}

impl Samples {
    pub fn timing(&self) -> Timing {
        Timing::of_samples(self.seconds_by_round.values().copied().collect())
    }

    /// `other`'s time divided by this one's in each round that they share, in ascending order. Where
    /// they share none, it is the ratio of their medians.
    fn ratios(&self, other: &Self) -> Vec<f64> {
        let shared = self.seconds_by_round.iter().filter(|_| self.group == other.group);
        let mut ratios: Vec<_> = shared
            .filter_map(|(round, own)| Some(other.seconds_by_round.get(round)? / own))
            .collect();
        if ratios.is_empty() {
            ratios.push(other.timing().seconds / self.timing().seconds);
        }
        ratios.sort_by(f64::total_cmp);
        ratios
    }

    fn clearly_beats(&self, other: &Self) -> bool {
        let ratios = self.ratios(other);
        if ratios.len() < MIN_TESTED_ROUNDS {
            return ratios[0] >= MIN_UNTESTED_RATIO;
        }
        let wins = ratios.iter().filter(|&&ratio| ratio > 1.0).count();
        ratios[ratios.len() / 2] >= MIN_RATIO && chance_of(wins, ratios.len()) <= SIGNIFICANCE
    }

    /// Whether the two seem to differ, but the samples do not show it yet.
    pub fn is_undecided_against(&self, other: &Self) -> bool {
        [(self, other), (other, self)].into_iter().any(|(faster, slower)| {
            let ratios = faster.ratios(slower);
            ratios[ratios.len() / 2] >= DOUBTFUL_RATIO && !faster.clearly_beats(slower)
        })
    }
}

/// The chance of at least `wins` heads in `rounds` tosses of a fair coin.
fn chance_of(wins: usize, rounds: usize) -> f64 {
    let mut exactly = 0.5f64.powi(rounds as i32);
    let mut total = 0.0;
    for losses in 0..=rounds - wins {
        total += exactly;
        exactly *= (rounds - losses) as f64 / (losses + 1) as f64;
    }
    total
}

/// The rank of each variant, given the fastest first. Variants share a rank only if none of them
/// clearly beats another, and the next rank skips their places, as in 1, 1, 3.
///
/// Ties are not transitive: each of a series may tie with the next, while the first clearly beats the
/// last. Such a series is cut at its widest gap, so that near twins stay together.
pub(super) fn ranks(sorted: &[&Samples]) -> Vec<usize> {
    let beats = |faster: usize, slower: usize| sorted[faster].clearly_beats(sorted[slower]);
    let has_winner = (0..sorted.len()).any(|slower| (0..slower).any(|each| beats(each, slower)));
    if !has_winner {
        return vec![1; sorted.len()];
    }
    let gap = |at: usize| sorted[at].timing().seconds / sorted[at - 1].timing().seconds;
    let cut = (1..sorted.len()).max_by(|&a, &b| {
        beats(a - 1, a).cmp(&beats(b - 1, b)).then_with(|| gap(a).total_cmp(&gap(b)))
    });
    let cut = cut.expect("a winner has a loser");
    let slower = ranks(&sorted[cut..]).into_iter().map(|rank| cut + rank);
    ranks(&sorted[..cut]).into_iter().chain(slower).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steady(seconds: f64, rounds: usize) -> Samples {
        Samples { group: 0, seconds_by_round: (0..rounds).map(|round| (round, seconds)).collect() }
    }

    fn ranks_of(seconds: &[f64], rounds: usize) -> Vec<usize> {
        let samples: Vec<_> = seconds.iter().map(|&each| steady(each, rounds)).collect();
        ranks(&Vec::from_iter(&samples))
    }

    #[test]
    fn the_sign_test_has_the_binomial_tail() {
        assert_eq!(chance_of(0, 21), 1.0);
        assert!((chance_of(18, 21) - 1_562.0 / 2_097_152.0).abs() < 1e-12);
        assert!(chance_of(MIN_TESTED_ROUNDS, MIN_TESTED_ROUNDS) <= SIGNIFICANCE);
        assert!(chance_of(MIN_TESTED_ROUNDS - 1, MIN_TESTED_ROUNDS - 1) > SIGNIFICANCE);
    }

    #[test]
    fn a_small_steady_difference_is_a_tie_and_the_next_rank_skips_its_places() {
        assert_eq!(ranks_of(&[1.0, 1.04, 1.3, 1.4], 21), [1, 1, 3, 4]);
    }

    #[test]
    fn a_series_of_ties_is_cut_at_its_widest_gap() {
        assert_eq!(ranks_of(&[1.0, 1.045, 1.055], 21), [1, 2, 2]);
    }

    #[test]
    fn few_rounds_or_separate_groups_need_a_wider_gap() {
        assert_eq!(ranks_of(&[1.0, 1.15, 1.5], 3), [1, 1, 3]);
        let apart = |seconds| Samples { group: 1, ..steady(seconds, 21) };
        assert_eq!(ranks(&[&steady(1.0, 21), &apart(1.15)]), [1, 1]);
        assert_eq!(ranks(&[&steady(1.0, 21), &apart(1.3)]), [1, 2]);
    }
}
