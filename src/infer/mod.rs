//! Translating, scoring and embedding with a trained model.

mod attention_map;
mod cache_rows;
mod decoder;
mod embedder;
mod evaluation;
#[cfg(test)]
mod family_tests;
mod job;
mod options;
mod programs;
mod reusable;
mod rules;
mod scorer;
mod scoring;
mod search;
mod sentences;
mod stream;
#[cfg(test)]
pub(crate) mod tests;
mod translator;

pub use attention_map::AttentionMap;
pub(crate) use decoder::Decoder;
pub use embedder::{EmbedOptions, Embedder, Embedding};
pub use evaluation::{EvaluateOptions, Evaluation};
pub use options::TranslateOptions;
pub(crate) use programs::Demand;
pub(crate) use search::Request;
pub use stream::TextChunk;
pub use translator::{Translation, Translator};

use crate::error::{Error, Result};
use crate::model::ModelConfig;

/// The most tokens in a sentence, read or generated.
pub(crate) const MAX_SENTENCE_TOKENS: usize = 8_192;
/// The input tokens that are worked on at once, unless the caller says.
pub(crate) const BATCH_TOKENS: usize = 2_048;

pub(crate) fn longest_sentence(config: &ModelConfig) -> usize {
    config.max_positions().map_or(MAX_SENTENCE_TOKENS, |limit| limit.min(MAX_SENTENCE_TOKENS))
}

/// Refuses the sentence at `index` if the model has no position or no embedding for a token of it.
fn check_sentence(config: &ModelConfig, index: usize, ids: &[u32]) -> Result<()> {
    let (tokens, limit) = (ids.len(), longest_sentence(config));
    if tokens > limit {
        return Err(Error::TooLong { index, tokens, limit });
    }
    check_ids(config, ids)
}

fn check_ids(config: &ModelConfig, ids: &[u32]) -> Result<()> {
    match ids.iter().find(|&&id| id as usize >= config.vocab_size) {
        Some(id) => Err(Error::Setting(format!(
            "a text has the token {id}, which the tokenizer knows and the model does not"
        ))),
        None => Ok(()),
    }
}

/// Passes on what a model computed, unless it overflowed.
fn finite(numbers: Vec<f32>) -> Result<Vec<f32>> {
    match numbers.iter().all(|number| number.is_finite()) {
        true => Ok(numbers),
        false => Err(Error::Device(
            "the model's results are not finite; its weights are too large".into(),
        )),
    }
}
