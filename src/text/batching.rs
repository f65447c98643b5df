//! Groups tokenized pairs into batches by their number of tokens.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

/// A tokenized pair. Each side ends with the end token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Example {
    pub source: Vec<u32>,
    pub target: Vec<u32>,
}

impl Example {
    pub fn sides(&self) -> (&[u32], &[u32]) {
        (&self.source, &self.target)
    }

    pub fn lengths(&self) -> [usize; 2] {
        [self.source.len(), self.target.len()]
    }
}

/// Token counts of a set of examples, as `[source, target]`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lengths {
    pub count: usize,
    pub total: [usize; 2],
    pub longest: [usize; 2],
}

impl Lengths {
    pub fn of<'a>(examples: impl IntoIterator<Item = &'a Example>) -> Self {
        Self::summing(examples.into_iter().map(Example::lengths))
    }

    pub fn summing(lengths: impl Iterator<Item = [usize; 2]>) -> Self {
        lengths.fold(Self::default(), |so_far, next| Self {
            count: so_far.count + 1,
            total: [0, 1].map(|side| so_far.total[side] + next[side]),
            longest: [0, 1].map(|side| so_far.longest[side].max(next[side])),
        })
    }
}

/// An endless stream of batches, each of at most `target_tokens`, reshuffled every epoch.
///
/// Packed batches waste nothing on padding, so sentences are not grouped by length and every batch
/// is a random sample.
pub(crate) struct Batches {
    order: Vec<u32>,
    next: usize,
    /// The number of pairs drawn so far. With the seed, it is all that resuming needs.
    pub drawn: u64,
    target_tokens: usize,
    max_pairs: usize,
    random: ChaCha8Rng,
}

impl Batches {
    /// Batches from a corpus of `pairs` pairs, skipping the first `drawn` that the seed gives.
    pub fn new(pairs: u32, target_tokens: usize, seed: u64, drawn: u64) -> Self {
        let mut order = Vec::from_iter(0..pairs);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        (0..=drawn / u64::from(pairs)).for_each(|_| order.shuffle(&mut random));
        let next = (drawn % u64::from(pairs)) as usize;
        Self { max_pairs: order.len(), order, next, drawn, target_tokens, random }
    }

    /// Also ends a batch at this many pairs.
    pub fn of_at_most(self, pairs: usize) -> Self {
        Self { max_pairs: self.max_pairs.min(pairs), ..self }
    }

    /// Never empty: a pair that is longer than a batch comes alone.
    pub fn next_batch(&mut self, example: impl Fn(usize) -> Example) -> Vec<Example> {
        let mut batch = Vec::new();
        let mut tokens = 0;
        while batch.len() < self.max_pairs {
            if self.next == self.order.len() {
                self.order.shuffle(&mut self.random);
                self.next = 0;
            }
            let example = example(self.order[self.next] as usize);
            tokens += example.target.len();
            if tokens > self.target_tokens && !batch.is_empty() {
                break;
            }
            batch.push(example);
            self.next += 1;
        }
        self.drawn += batch.len() as u64;
        batch
    }
}

/// Splits a batch, in order, into micro-batches for gradient accumulation. Each has at most
/// `capacity` source and target tokens, provided that every example fits on its own.
pub(crate) fn passes<'a, 'b>(
    mut examples: &'b [&'a Example],
    capacity: [usize; 2],
) -> impl Iterator<Item = &'b [&'a Example]> {
    std::iter::from_fn(move || {
        let mut used = [0, 0];
        let fitting = examples.iter().take_while(|example| {
            used = [0, 1].map(|side| used[side] + example.lengths()[side]);
            used[0] <= capacity[0] && used[1] <= capacity[1]
        });
        examples.split_off(..fitting.count().max(1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examples() -> Vec<Example> {
        (0..50)
            .map(|id| Example {
                source: vec![id; 1 + id as usize % 7],
                target: vec![id; 1 + id as usize % 5],
            })
            .collect()
    }

    #[test]
    fn batches_are_full_and_an_epoch_shows_each_pair_once() {
        let examples = examples();
        let mut batches = Batches::new(50, 20, 1, 0);
        let drawn: Vec<_> =
            (0..30).map(|_| batches.next_batch(|index| examples[index].clone())).collect();
        assert!(drawn.iter().all(|batch| (16..=20).contains(&Lengths::of(batch).total[1])));
        let ids: Vec<_> = drawn.concat().iter().map(|example| example.source[0]).collect();
        assert_ne!(ids[..50], ids[50..100]);
        for epoch in ids.chunks_exact(50) {
            let mut epoch = epoch.to_vec();
            epoch.sort_unstable();
            assert_eq!(epoch, (0..50).collect::<Vec<_>>());
        }
    }

    #[test]
    fn batches_resume_at_any_point() {
        let examples = examples();
        let example = |index: usize| examples[index].clone();
        // With 1,000 tokens, each batch is exactly one epoch.
        for target_tokens in [20, 1_000] {
            let mut unbroken = Batches::new(50, target_tokens, 1, 0);
            for _ in 0..30 {
                let mut resumed = Batches::new(50, target_tokens, 1, unbroken.drawn);
                assert_eq!(resumed.next_batch(example), unbroken.next_batch(example));
            }
        }
    }

    #[test]
    fn passes_keep_the_order_and_respect_both_capacities() {
        let examples = examples();
        let batch: Vec<_> = examples.iter().collect();
        let cut: Vec<_> = passes(&batch, [12, 9]).collect();
        assert_eq!(cut.concat(), batch);
        for pass in cut {
            let [source, target] = Lengths::of(pass.iter().copied()).total;
            assert!(source <= 12 && target <= 9);
        }
    }
}
