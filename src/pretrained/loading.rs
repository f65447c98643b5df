//! Loads a model from its files, whether wgformer or `transformers` saved them.

use super::file_names::CONFIG;
use super::model::Model;
use super::options::Purpose;
use super::saved_model::{self, ConfigFile};
use super::sentence_modules::SentenceModules;
use super::sentence_settings::SentenceSettings;
use super::settings::Settings;
use super::{hugging_face, other_formats};
use crate::error::Result;
use crate::files::ModelFiles;
use crate::kernels::{Device, WeightFormat};
use crate::model::ModelConfig;

impl Model {
    /// Checks the files against each other before it allocates any memory on the device.
    pub async fn load(
        device: &Device,
        files: &ModelFiles,
        format: WeightFormat,
        purpose: Purpose,
    ) -> Result<Self> {
        let modules = SentenceModules::read(files, purpose)?;
        let transformer = &modules.transformer;
        let config = read_config(transformer)?;
        let sentence = read_sentence_settings(files, &modules, purpose)?;
        let model = if ConfigFile::is_ours(&config) {
            saved_model::load(device, transformer, config, format, purpose, &modules).await?
        } else {
            hugging_face::load(device, transformer, config, format, purpose, &modules).await?
        };
        Ok(Self { sentence: model.sentence.or(sentence), ..model })
    }
}

fn read_sentence_settings(
    files: &ModelFiles,
    modules: &SentenceModules,
    purpose: Purpose,
) -> Result<Option<SentenceSettings>> {
    purpose.pools().then(|| SentenceSettings::read(files, modules, purpose)).transpose()
}

pub(super) fn read_config(files: &ModelFiles) -> Result<Settings> {
    other_formats::refuse(files.location(), &files.names())?;
    Settings::read(files, CONFIG)
}

/// A model's architecture, from `config.json` alone. It refuses one that does not suit `purpose`.
pub(crate) fn read_architecture(files: &ModelFiles, purpose: Purpose) -> Result<ModelConfig> {
    let config = read_config(files)?;
    let mut architecture = if ConfigFile::is_ours(&config) {
        ConfigFile::parse(&config)?.architecture
    } else {
        hugging_face::read_architecture(&config, purpose)?
    };
    purpose.select_parts(&mut architecture, &config, None)?;
    architecture.validate().map_err(|error| config.refuse(error))?;
    Ok(architecture)
}

/// The files of the Transformer itself, which sentence-transformers may keep in a subfolder.
pub(crate) fn transformer_files(files: &ModelFiles, purpose: Purpose) -> Result<ModelFiles> {
    Ok(SentenceModules::read(files, purpose)?.transformer)
}

/// Makes the checks of [`Model::load`] that need no weights, so that a download can stop early.
#[cfg(all(feature = "hub", not(target_family = "wasm")))]
pub(super) fn check_all_but_weights(files: &ModelFiles, purpose: Purpose) -> Result<()> {
    let modules = SentenceModules::read(files, purpose)?;
    let config = read_config(&modules.transformer)?;
    read_sentence_settings(files, &modules, purpose)?;
    if !ConfigFile::is_ours(&config) {
        hugging_face::read_origin(config, purpose, &modules)?.tokenizers()?;
    }
    Ok(())
}
