//! How a model is loaded, and what for.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::builders::builders;
use crate::error::Result;
use crate::kernels::WeightFormat;
use crate::model::{HeadConfig, ModelConfig};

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
    /// Also reranking.
    Classifying,
    /// Training to write text.
    Training,
    /// Any encoder will do, since it gets a new head.
    TrainingClassifier,
    Transcribing,
    /// Only its config is read.
    Inspecting,
}

impl Purpose {
    /// Whether the model ends in a head that pools each input.
    pub(super) fn pools(self) -> bool {
        matches!(self, Self::Embedding | Self::Classifying | Self::TrainingClassifier)
    }

    /// Refuses a model that lacks a needed stack or head, and leaves out the parts that are not
    /// needed. A model without a head embeds with `sentence_head`, or else with mean pooling.
    pub(super) fn select_parts(
        self,
        config: &mut ModelConfig,
        file: &Settings,
        sentence_head: Option<&HeadConfig>,
    ) -> Result<()> {
        let is_classifier = config.labels().is_some();
        let problem = match self {
            Self::Transcribing if config.mel_bins.is_some() => return Ok(()),
            Self::Transcribing => {
                "this model reads text; to transcribe, choose one such as openai/whisper-base"
            }
            Self::Inspecting => return Ok(()),
            _ if config.mel_bins.is_some() => "this model reads audio, so it can only transcribe",
            Self::Classifying if !is_classifier => {
                "this model has no classification head, so it cannot classify or rerank"
            }
            Self::Generating | Self::Embedding | Self::Training if is_classifier => {
                "this is a classifier or a reranker; classify or rerank with it"
            }
            Self::Generating if config.decoder.is_none() => {
                "this model has no decoder, so it can only embed"
            }
            Self::Embedding if config.encoder.is_none() => {
                "this model has no encoder, so it cannot embed"
            }
            Self::TrainingClassifier if config.encoder.is_none() => {
                "this model has no encoder, so it cannot become a classifier"
            }
            Self::Training if config.decoder.is_none() => {
                "this model has no decoder, so it cannot learn to write text; set `task` to embed \
                 or classify"
            }
            Self::Generating | Self::Training => return Ok(()),
            Self::Embedding | Self::Classifying | Self::TrainingClassifier => {
                if self == Self::TrainingClassifier && !is_classifier {
                    config.head = None;
                }
                config.ties_output = true;
                if self == Self::Embedding {
                    config.decoder = None;
                    let default =
                        || sentence_head.cloned().unwrap_or_else(HeadConfig::mean_pooling);
                    config.head.get_or_insert_with(default);
                }
                return Ok(());
            }
        };
        Err(file.unsupported(problem))
    }
}
