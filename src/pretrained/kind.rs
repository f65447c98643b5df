//! Tells from its config what a model is for.

use serde::Serialize;

use super::file_names::{MODULES, SENTENCE_TRANSFORMERS_CONFIG};
use super::hugging_face::{is_classifier, is_encoder_alone};
use super::loading::{read_architecture, read_config};
use super::options::{LoadOptions, Purpose};
use super::saved_model::ConfigFile;
use super::settings::Settings;
use crate::error::Result;
use crate::files::ModelFiles;

/// The type that runs a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelKind {
    /// It has a decoder that writes text. An [`Embedder`](crate::Embedder) can also load its encoder.
    Translator,
    /// It is an encoder alone, or a sentence-transformers model.
    Embedder,
    /// It has a classification head with several labels.
    Classifier,
    /// It has a classification head with one output.
    Reranker,
    /// It reads audio.
    Transcriber,
}

impl ModelKind {
    /// The kind of a folder, or of a Hugging Face id. No weights are downloaded.
    #[cfg(not(target_family = "wasm"))]
    pub fn of(model: impl AsRef<std::path::Path>, options: &LoadOptions) -> Result<Self> {
        Self::of_files(&options.locate_on_disk(model.as_ref(), Purpose::Inspecting)?)
    }

    /// The kind of a model in memory.
    pub fn of_files(files: &ModelFiles) -> Result<Self> {
        let is_cross_encoder = Settings::read_if_present(files, SENTENCE_TRANSFORMERS_CONFIG)?
            .is_some_and(|file| file.json["model_type"] == "CrossEncoder");
        if files.contains(MODULES) && !is_cross_encoder {
            return Ok(Self::Embedder);
        }
        let config = read_config(files)?;
        let has_head = !ConfigFile::is_ours(&config) && is_classifier(&config)?;
        let purpose = if has_head { Purpose::Classifying } else { Purpose::Inspecting };
        let architecture = read_architecture(files, purpose)?;
        Ok(match architecture.labels() {
            Some([_]) => Self::Reranker,
            Some(_) => Self::Classifier,
            None if architecture.mel_bins.is_some() => Self::Transcriber,
            None if architecture.decoder.is_none() || is_encoder_alone(&config)? => Self::Embedder,
            None => Self::Translator,
        })
    }
}
