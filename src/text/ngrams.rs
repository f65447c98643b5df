//! Counts the n-grams that a hypothesis shares with its reference, for BLEU and chrF.

use std::collections::HashMap;
use std::hash::Hash;

/// The number of n-grams of one order in each text, and in both.
#[derive(Clone, Copy, Default)]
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

    pub fn add(&mut self, other: Self) {
        self.hypothesis += other.hypothesis;
        self.reference += other.reference;
        self.matched += other.matched;
    }
}

/// White space as sacreBLEU sees it: Python counts four separator controls that Unicode does not.
pub(super) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}
