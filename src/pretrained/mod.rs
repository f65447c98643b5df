//! A model with its weights and tokenizers: loading, downloading, saving and exporting it.

mod expected_files;
#[cfg(not(target_family = "wasm"))]
mod export;
mod extend_vocabulary;
mod families;
mod file_names;
mod generation;
#[cfg(all(feature = "hub", not(target_family = "wasm")))]
mod hub;
mod hugging_face;
mod hugging_face_weights;
mod info;
mod kind;
mod languages;
mod loading;
#[cfg(test)]
mod loading_tests;
#[cfg(not(target_family = "wasm"))]
mod locate;
#[cfg(test)]
mod mangled_tests;
mod model;
mod network;
mod new_head;
mod options;
mod origin;
mod other_formats;
mod peft;
mod prompt;
mod saved_model;
#[cfg(not(target_family = "wasm"))]
mod saving;
mod sentence_modules;
mod sentence_settings;
mod serializing;
mod settings;
mod speech_config;
#[cfg(test)]
mod tests;
mod weight_file;

#[cfg(not(target_family = "wasm"))]
pub use export::{ExportOptions, ExportSummary, export};
pub(crate) use generation::{EarlyStopping, GenerationConfig, Length};
pub use info::ModelInfo;
pub use kind::ModelKind;
pub(crate) use loading::{read_architecture, transformer_files};
pub(crate) use model::Model;
pub(crate) use network::Network;
pub(crate) use options::Purpose;
pub use options::{Download, LoadOptions};
pub(crate) use prompt::Prompt;
#[cfg(not(target_family = "wasm"))]
pub(crate) use saving::{holds_model, model_files};
pub(crate) use sentence_settings::SentenceSettings;
pub(crate) use speech_config::SpeechConfig;
pub(crate) use weight_file::WeightFile;
