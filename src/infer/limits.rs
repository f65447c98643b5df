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

/// Refuses the input at `index` if the model lacks a position or an embedding for a token of it.
pub(super) fn check_sentence(config: &ModelConfig, index: usize, ids: &[u32]) -> Result<()> {
    check_length(config, index, ids)?;
    check_ids(config.source_vocab_size.unwrap_or(config.vocab_size), ids)
}

/// The same for a target.
pub(super) fn check_target(config: &ModelConfig, index: usize, ids: &[u32]) -> Result<()> {
    check_length(config, index, ids)?;
    check_ids(config.vocab_size, ids)
}

fn check_length(config: &ModelConfig, index: usize, ids: &[u32]) -> Result<()> {
    let limit = longest_sentence(config);
    if ids.len() > limit {
        return Err(Error::TooLong { index, tokens: ids.len(), limit });
    }
    Ok(())
}

pub(super) fn check_ids(vocab_size: usize, ids: &[u32]) -> Result<()> {
    match ids.iter().find(|&&id| id as usize >= vocab_size) {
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

const NOT_FINITE: &str = "the model's results are not finite; its weights are too large";

pub(super) fn not_finite() -> Error {
    Error::Device(NOT_FINITE.into())
}

pub(crate) fn is_not_finite(error: &Error) -> bool {
    matches!(error, Error::Device(problem) if problem == NOT_FINITE)
}
