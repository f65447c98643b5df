//! What a model can read, and checks of its inputs and results.

use crate::error::{Error, Result};
use crate::model::ModelConfig;

/// The most tokens in a sequence, read or generated.
pub(crate) const MAX_SENTENCE_TOKENS: usize = 8_192;
/// The input tokens in one batch, unless the caller says otherwise.
pub(crate) const BATCH_TOKENS: usize = 2_048;

pub(crate) fn longest_sentence(config: &ModelConfig) -> usize {
    config.max_positions().map_or(MAX_SENTENCE_TOKENS, |limit| limit.min(MAX_SENTENCE_TOKENS))
}

/// Refuses the sentence at `index` if the model lacks a position or an embedding for a token of it.
pub(super) fn check_sentence(config: &ModelConfig, index: usize, ids: &[u32]) -> Result<()> {
    let limit = longest_sentence(config);
    if ids.len() > limit {
        return Err(Error::TooLong { index, tokens: ids.len(), limit });
    }
    check_ids(config, ids)
}

pub(super) fn check_ids(config: &ModelConfig, ids: &[u32]) -> Result<()> {
    match ids.iter().find(|&&id| id as usize >= config.vocab_size) {
        Some(id) => Err(Error::Setting(format!(
            "a text has the token {id}, which the tokenizer knows and the model does not"
        ))),
        None => Ok(()),
    }
}

/// Returns a model's results, unless one is infinite or NaN.
pub(super) fn finite(numbers: Vec<f32>) -> Result<Vec<f32>> {
    if numbers.iter().all(|number| number.is_finite()) { Ok(numbers) } else { Err(not_finite()) }
}

pub(super) fn not_finite() -> Error {
    Error::Device("the model's results are not finite; its weights are too large".into())
}
