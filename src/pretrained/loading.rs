//! From the name of a model to the model, whoever saved it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::families::Family;
use super::settings::Settings;
use super::{Model, folder, foreign, hub};
use crate::error::{Error, Result};
use crate::kernels::{Device, WeightFormat};
use crate::model::ModelConfig;

/// How to load a model.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    /// How its matrices are stored on the device.
    pub weights: WeightFormat,
    /// Hears how downloads are going.
    pub on_download: Option<OnDownload>,
}

type OnDownload = Arc<dyn Fn(&Download) + Send + Sync>;

/// One file on its way from Hugging Face.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    /// Its name within the model.
    pub file: String,
    /// The bytes so far.
    pub done: u64,
    /// The bytes in all.
    pub total: u64,
}

impl std::fmt::Debug for LoadOptions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("LoadOptions")
            .field("weights", &self.weights)
            .finish_non_exhaustive()
    }
}

impl LoadOptions {
    /// The folder of a model that is named by a folder or by a Hugging Face id.
    pub(crate) fn locate(&self, model: &Path) -> Result<PathBuf> {
        hub::locate(model, &|file, done, total| {
            self.on_download
                .iter()
                .for_each(|hear| hear(&Download { file: file.into(), done, total }));
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Generating,
    Embedding,
}

impl Purpose {
    /// Refuses a model that lacks the stack for this, and leaves out a decoder that is not needed.
    pub(super) fn adapt(self, config: &mut ModelConfig, file: &Path) -> Result<()> {
        match self {
            Self::Generating if config.decoder.is_none() => {
                Err(Error::in_file(file, "this model has no decoder, so it can only embed"))
            }
            Self::Embedding if config.encoder.is_none() => {
                Err(Error::in_file(file, "this model has no encoder, so it cannot embed"))
            }
            Self::Generating => Ok(()),
            Self::Embedding => {
                config.decoder = None;
                config.ties_output = true;
                Ok(())
            }
        }
    }
}

impl Model {
    /// Checks every file against the others before it takes any memory on the device.
    pub fn load(
        device: &Device,
        folder: &Path,
        format: WeightFormat,
        purpose: Purpose,
    ) -> Result<Self> {
        let config = Settings::read(folder.join(folder::CONFIG))?;
        let load = if is_ours(&config) { folder::load } else { foreign::load };
        load(device, config, format, purpose)
    }
}

/// A saved encoder-decoder's sizes, without its weights.
pub(crate) fn read_architecture(folder: &Path) -> Result<ModelConfig> {
    let settings = Settings::read(folder.join(folder::CONFIG))?;
    let config = match is_ours(&settings) {
        true => folder::read_config(&settings)?.architecture,
        false => (Family::of(&settings)?.config)(&settings)?,
    };
    config.validate().map_err(|error| settings.refuse(error))?;
    if config.encoder.is_none() || config.decoder.is_none() {
        return Err(settings.refuse("this takes a model with both an encoder and a decoder"));
    }
    Ok(config)
}

pub(super) fn is_ours(config: &Settings) -> bool {
    !config.json["format_version"].is_null()
}
