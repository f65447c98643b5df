//! Derives all of a run's randomness from its one seed.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(super) struct Seeds {
    pub weights: u64,
    pub data_order: u64,
    random: ChaCha8Rng,
}

impl Seeds {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Self { weights: random.next_u64(), data_order: random.next_u64(), random }
    }

    /// Seeds the embeddings of tokens that are added to a base model.
    pub fn new_tokens(&self) -> u64 {
        !self.weights
    }

    /// Seeds a classification head that is added to a base model.
    pub fn new_head(&self) -> u64 {
        self.weights.rotate_left(32)
    }

    /// Steps count from 1. `weights` and `data_order` take the generator's first four words.
    pub fn dropout(&mut self, step: usize) -> u32 {
        self.random.set_word_pos(3 + step as u128);
        self.random.next_u32()
    }
}
