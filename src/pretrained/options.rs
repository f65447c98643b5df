//! How a model is loaded, and what for.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::builders::builders;
use crate::error::Result;
use crate::kernels::WeightFormat;
use crate::model::ModelConfig;

/// How to load a model. The callback and the flag are not serialised.
///
/// ```
/// let options = wgformer::LoadOptions::default()
///     .weights(wgformer::WeightFormat::F16)
///     .revision("main")
///     .on_download(|download| eprintln!("{}: {} bytes", download.file, download.done));
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LoadOptions {
    /// How the weight matrices are stored on the device.
    pub weights: WeightFormat,
    /// The branch, tag or commit of a model on Hugging Face. By default, `main`.
    pub revision: Option<String>,
    /// Called with the progress of each download.
    #[serde(skip)]
    pub on_download: Option<OnDownload>,
    /// Setting this flag ends a download with [`Error::Cancelled`](crate::Error::Cancelled). The
    /// next download of that file resumes where this one stopped.
    #[serde(skip)]
    pub cancel: Option<Arc<AtomicBool>>,
    /// Set when the future that loads the model is dropped. It acts like `cancel`.
    #[serde(skip)]
    pub(crate) abandoned: Option<Arc<AtomicBool>>,
}

type OnDownload = Arc<dyn Fn(&Download) + Send + Sync>;

builders!(LoadOptions {
    weights: WeightFormat,
    revision: some into String,
    cancel: some Arc<AtomicBool>,
});

impl LoadOptions {
    /// Sets [`on_download`](#structfield.on_download).
    #[must_use]
    pub fn on_download(mut self, callback: impl Fn(&Download) + Send + Sync + 'static) -> Self {
        self.on_download = Some(Arc::new(callback));
        self
    }
}

impl fmt::Debug for LoadOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("LoadOptions")
            .field("weights", &self.weights)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

/// The progress of one file's download from Hugging Face.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    /// The file's name within the model.
    pub file: String,
    /// The bytes that have arrived.
    pub done: u64,
    /// The file's size in bytes.
    pub total: u64,
}

/// What a model is loaded for, which decides the parts of it that are needed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Generating,
    Embedding,
    Training,
}

impl Purpose {
    /// Refuses a model that lacks a needed stack, and leaves out a decoder that is not needed.
    pub(super) fn select_stacks(self, config: &mut ModelConfig, file: &Settings) -> Result<()> {
        let problem = match self {
            Self::Generating if config.decoder.is_none() => {
                "this model has no decoder, so it can only embed"
            }
            Self::Embedding if config.encoder.is_none() => {
                "this model has no encoder, so it cannot embed"
            }
            Self::Training if config.stacks().count() < 2 => {
                "this takes a model with both an encoder and a decoder"
            }
            Self::Generating | Self::Training => return Ok(()),
            Self::Embedding => {
                config.decoder = None;
                config.ties_output = true;
                return Ok(());
            }
        };
        Err(file.unsupported(problem))
    }
}
