//! Inference: translating, scoring and embedding with a trained model.
//!
//! A text passes through the [`preprocessor`], which makes requests of token ids, then through
//! [`decoding`], and then through its [`output_processor`], which makes text again. [`Engine`] ties
//! the three together. [`Translator::translate`] and [`TextStream`] are short loops over it.

mod attention_map;
mod decoding;
mod detokenizer;
mod embedder;
mod embedding_program;
mod engine;
#[cfg(not(target_family = "wasm"))]
mod evaluation;
#[cfg(test)]
mod family_tests;
mod limits;
mod loading;
mod options;
mod output_processor;
mod preprocessor;
mod program_cache;
mod scoring;
mod scoring_program;
mod stream;
#[cfg(test)]
mod tests;
mod translator;

pub use attention_map::AttentionMap;
pub(crate) use decoding::{EngineCore, Request};
pub use embedder::{EmbedOptions, Embedder, Embedding};
pub use engine::{Engine, RequestId, RequestUpdate};
#[cfg(not(target_family = "wasm"))]
pub use evaluation::{EvaluateOptions, Evaluation};
pub(crate) use limits::{BATCH_TOKENS, MAX_SENTENCE_TOKENS, longest_sentence};
pub use options::TranslateOptions;
pub use output_processor::Translation;
pub use stream::{TextChunk, TextStream};
pub use translator::Translator;
