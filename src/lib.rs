//! Trains and runs the encoder-decoder Transformer on any GPU that wgpu reaches, in hand-written
//! WGSL shaders.
//!
//! A [`Translator`] loads a model that writes text, from a folder or by its Hugging Face id:
//!
//! ```no_run
//! let translator = wgformer::Translator::load("google-t5/t5-small")?;
//! let texts = ["translate English to German: A dog runs."];
//! for translation in translator.translate(&texts, &Default::default())? {
//!     println!("{}", translation.text);
//! }
//! # Ok::<(), wgformer::Error>(())
//! ```
//!
//! It can keep tags and placeholders, use a [`Glossary`], and translate a [`Document`] in place.
//!
//! An [`Embedder`] turns texts into vectors, a [`Classifier`] labels them, and a [`Reranker`] scores
//! them against a query. A [`Transcriber`] turns speech into text. [`train`] turns a [`Corpus`] into
//! a model folder.
//!
//! The library never prints. Warnings, and its choices of adapter, shaders and memory plan, go to
//! the [`log`] crate. Routine notes that a user should see, such as which columns of a corpus were
//! read, have the level `Info` and the target `wgformer::note`.

#![warn(missing_docs)]
// Without the lab, nothing outside the tests runs the kernels' cases. The web has only part of it.
#![cfg_attr(
    any(not(feature = "unstable-lab"), target_family = "wasm"),
    allow(dead_code, unused_imports)
)]

// Each module may import only those below it here.
#[cfg(feature = "unstable-lab")]
pub mod lab;

mod train;

mod infer;

mod pretrained;

mod model;

mod graph;

mod kernels;

mod gpu;

mod text;

#[cfg(feature = "audio")]
mod audio;

mod atomic;

mod files;

mod builders;

mod error;

#[cfg(test)]
mod testing;

#[cfg(feature = "audio")]
pub use audio::Audio;
pub use error::{Error, ErrorKind, Result};
pub use files::ModelFiles;
#[cfg(not(target_family = "wasm"))]
pub use gpu::adapters;
pub use gpu::{Adapter, AdapterKind};
#[cfg(feature = "audio")]
pub use infer::TranscribeProgress;
pub use infer::{
    AccuracyEvaluation, AttentionMap, Classification, Classifier, ClassifyOptions, EmbedOptions,
    Embedder, Embedding, Engine, RankedText, RequestId, RequestUpdate, RerankOptions, Reranker,
    TextChunk, TextStream, TranslateOptions, Translation, Translator,
};
#[cfg(not(target_family = "wasm"))]
pub use infer::{
    ChangedOutput, Comparison, DocumentProgress, DocumentText, EvaluateOptions, Evaluation,
};
pub use infer::{
    SpeechTask, TranscribeOptions, Transcriber, Transcript, TranscriptSegment, TranscriptStream,
};
#[cfg(not(target_family = "wasm"))]
pub use kernels::prepare_for_exit;
pub use kernels::{Device, DeviceOptions, Pooling, Precision, WeightFormat};
pub use model::NormPlace;
pub use pretrained::{Download, LoadOptions, ModelInfo, ModelKind};
#[cfg(not(target_family = "wasm"))]
pub use pretrained::{ExportOptions, ExportSummary, export};
pub use text::{
    BleuTokenizer, Corpus, CorpusOptions, CorpusSummary, Glossary, GlossaryTerm, Lines,
    TokenizerKind, bleu, chrf, language_tag,
};
#[cfg(not(target_family = "wasm"))]
pub use text::{Document, DocumentFormat, bootstrap::PairedTest};
#[cfg(feature = "mpi")]
pub use train::Cluster;
#[cfg(not(target_family = "wasm"))]
pub use train::train;
pub use train::{
    LrSchedule, Optimizer, Preset, Schedule, TrainActivity, TrainEnding, TrainEvent, TrainOptions,
    TrainPlan, TrainProgress, TrainSummary, TrainTask, TrainedModel, Validation, ValidationSample,
    ValidationScores, overlong_pairs, train_in_memory,
};
/// The version of wgpu that [`Device::from_wgpu`] takes.
#[cfg(feature = "unstable-wgpu")]
pub use wgpu;
