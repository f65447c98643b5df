//! How a model's inputs are laid out in a batch.

use super::ModelConfig;
use crate::graph::{Batch, Packed, PooledInput, START, SentenceLengths};

impl ModelConfig {
    /// The decoder's input at the first position.
    pub fn first_decoder_input(&self) -> u32 {
        self.start_token.unwrap_or(START)
    }

    /// Packs `(source, target)` pairs for teacher forcing. In a decoder-only model, each source is
    /// the single token that the decoder starts from.
    pub fn pack<'a>(&self, pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>) -> Packed {
        Packed::pairs(pairs, |source, target| match target.last() {
            Some(&last) if self.starts_from_last_label => last,
            _ if self.encoder.is_some() => self.first_decoder_input(),
            _ => source[0],
        })
    }

    /// A batch for a model with a head, with room for this many tokens and inputs.
    pub fn pooled_batch(&self, tokens: usize, inputs: usize, lengths: SentenceLengths) -> Batch {
        match self.decoder {
            Some(_) => Batch::of_sentences([tokens; 2], [lengths; 2]).pooling_targets(inputs),
            None => Batch::of_sentences([tokens, inputs], [lengths, SentenceLengths::up_to(1)]),
        }
    }

    /// Packs inputs for a [`pooled_batch`](Self::pooled_batch).
    pub fn pack_pooled<'a>(&self, inputs: impl IntoIterator<Item = PooledInput<'a>>) -> Packed {
        match self.decoder {
            Some(_) => Packed::pooled_after_decoder(inputs, self.first_decoder_input()),
            None => Packed::pooled(inputs),
        }
    }
}
