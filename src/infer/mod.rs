//! Translating and scoring with a trained model.

mod cache_rows;
mod greedy;
mod scorer;
#[cfg(test)]
pub(crate) mod tests;
mod translator;

pub(crate) use greedy::{Greedy, Request};
pub use translator::{EvaluateOptions, Evaluation, TranslateOptions, Translation, Translator};

/// The most tokens in a sentence, read or generated.
pub(crate) const MAX_SENTENCE_TOKENS: usize = 8_192;
