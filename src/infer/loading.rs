//! Loads a [`Translator`] or an [`Embedder`].

use std::path::Path;

use super::{Embedder, Translator};
use crate::error::Result;
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, Purpose, SentenceSettings};

impl Translator {
    /// Loads a folder, or a Hugging Face id, onto the default device.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(&Device::new()?, model, &LoadOptions::default())
    }

    /// Loads a folder, or a Hugging Face id, onto `device`.
    pub fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let folder = options.locate(model.as_ref())?;
        Model::load(device, &folder, options.weights, Purpose::Generating).map(Self::new)
    }
}

impl Embedder {
    /// Loads a folder, or a Hugging Face id, onto the default device.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(&Device::new()?, model, &LoadOptions::default())
    }

    /// Loads a folder, or a Hugging Face id, onto `device`.
    pub fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let folder = options.locate(model.as_ref())?;
        let mut settings = SentenceSettings::read(&folder)?;
        let mut model = Model::load(device, &folder, options.weights, Purpose::Embedding)?;
        // The encoder was trained to read texts with these, and never without.
        settings.prompt = model.prompt.prefix.take().unwrap_or(settings.prompt);
        model.tokenizers.set_languages(model.prompt.source_lang.as_deref(), None)?;
        Ok(Self::new(model, settings))
    }
}
