//! Counts the n-grams that a hypothesis shares with its reference, for BLEU and chrF.

use std::collections::HashMap;
use std::hash::Hash;

/// The number of n-grams of one order in each text, and in both.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Overlap {
    pub hypothesis: usize,
    pub reference: usize,
    /// Clipped: each n-gram of the reference can be matched once.
    pub matched: usize,
}

impl Overlap {
    pub fn between<T: Eq + Hash>(hypothesis: &[T], reference: &[T], n: usize) -> Self {
        let mut unmatched = HashMap::<_, usize>::new();
        for gram in reference.windows(n) {
            *unmatched.entry(gram).or_default() += 1;
        }
        let matched = hypothesis
            .windows(n)
            .filter(|gram| {
                unmatched.get_mut(*gram).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
            })
            .count();
        Self {
            hypothesis: hypothesis.windows(n).len(),
            reference: reference.windows(n).len(),
            matched,
        }
    }

    /// Adds up the counts of each order, over all pairs.
    pub fn totals<const N: usize>(pairs: impl IntoIterator<Item = [Self; N]>) -> [Self; N] {
        let mut totals = [Self::default(); N];
        for pair in pairs {
            for (total, counts) in totals.iter_mut().zip(pair) {
                total.hypothesis += counts.hypothesis;
                total.reference += counts.reference;
                total.matched += counts.matched;
            }
        }
        totals
    }
}

/// White space as sacreBLEU sees it: Python counts four separator controls that Unicode does not.
pub(super) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}
