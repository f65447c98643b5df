//! Inference: translating, scoring, embedding, classifying and reranking with a trained model.
//!
//! A text passes through the [`preprocessor`], which makes requests of token ids, then through
//! [`decoding`], and then through its [`output_processor`], which makes text again. [`Engine`] ties
//! the three together. [`Translator::translate`] and [`TextStream`] are short loops over it. A text
//! with markup or a glossary's terms goes through [`constrained`] instead.

mod accuracy;
mod attention_map;
mod classifier;
#[cfg(not(target_family = "wasm"))]
mod comparison;
mod constrained;
mod decoding;
mod detokenizer;
#[cfg(not(target_family = "wasm"))]
mod document;
mod embedder;
mod encoder_input;
mod engine;
#[cfg(not(target_family = "wasm"))]
mod evaluation;
#[cfg(test)]
mod family_tests;
mod head_program;
#[cfg(test)]
mod head_tests;
mod limits;
mod loading;
mod options;
mod output_processor;
mod preprocessor;
mod program_cache;
mod reranker;
mod scoring;
mod scoring_program;
mod speech;
mod stream;
#[cfg(test)]
mod tests;
mod translator;

pub use accuracy::AccuracyEvaluation;
pub(crate) use accuracy::unknown_label;
pub use attention_map::AttentionMap;
pub use classifier::{Classification, Classifier, ClassifyOptions};
#[cfg(not(target_family = "wasm"))]
pub use comparison::{ChangedOutput, Comparison};
pub(crate) use decoding::{EngineCore, Request};
#[cfg(not(target_family = "wasm"))]
pub use document::{DocumentProgress, DocumentText};
pub use embedder::{EmbedOptions, Embedder, Embedding};
pub use engine::{Engine, RequestId, RequestUpdate};
#[cfg(not(target_family = "wasm"))]
pub use evaluation::{EvaluateOptions, Evaluation};
pub(crate) use limits::{BATCH_TOKENS, MAX_SENTENCE_TOKENS, is_not_finite, longest_sentence};
pub use options::TranslateOptions;
pub use output_processor::Translation;
pub use reranker::{RankedText, RerankOptions, Reranker};
#[cfg(feature = "audio")]
pub use speech::TranscribeProgress;
pub use speech::{
    SpeechTask, TranscribeOptions, Transcriber, Transcript, TranscriptSegment, TranscriptStream,
};
pub use stream::{TextChunk, TextStream};
pub use translator::Translator;
