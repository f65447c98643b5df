//! The model folder: `config.json`, `model.safetensors` and the tokenizers.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::weights_file::WeightsFile;
use super::{Model, Network};
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::kernels::Device;
use crate::model::{ModelConfig, Transformer};
use crate::text::{Tokenizer, Tokenizers};

const FORMAT_VERSION: u64 = 1;
const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const TOKENIZER: &str = "tokenizer.json";
const TARGET_TOKENIZER: &str = "target_tokenizer.json";

#[derive(Serialize, Deserialize)]
struct ConfigFile {
    format_version: u64,
    architecture: ModelConfig,
    has_target_tokenizer: bool,
    length_ratio: f32,
}

/// Whether saving a model here would replace something.
pub(crate) fn holds_model(folder: &Path) -> bool {
    [CONFIG, WEIGHTS, TOKENIZER, TARGET_TOKENIZER].iter().any(|name| folder.join(name).exists())
}

/// A saved model's sizes, without its weights.
pub(crate) fn read_architecture(folder: &Path) -> Result<ModelConfig> {
    Ok(read_config(&folder.join(CONFIG))?.architecture)
}

impl Model {
    /// Checks every file against the others before it takes any memory on the device.
    pub fn load(device: &Device, folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            return Err(Error::in_file(
                folder,
                "there is no such folder; name the one that training wrote",
            ));
        }
        let config = read_config(&folder.join(CONFIG))?;
        let tokenizer = |name| read_tokenizer(&folder.join(name), config.architecture.vocab_size);
        let tokenizers = Tokenizers {
            source: tokenizer(TOKENIZER)?,
            separate_target: config
                .has_target_tokenizer
                .then(|| tokenizer(TARGET_TOKENIZER))
                .transpose()?,
        };
        let transformer = Transformer::new(config.architecture);
        let file = WeightsFile::open(&folder.join(WEIGHTS))?;
        file.check(&transformer.parameters)?;
        let network = Network::new(device, transformer)?;
        file.upload(device.gpu(), &network.transformer.parameters, &network.weights)?;
        Ok(Self { network, tokenizers, length_ratio: config.length_ratio })
    }

    /// Writes every file before it renames any, so that a full disk leaves an earlier model whole.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let Network { device, transformer, weights } = &self.network;
        let config = ConfigFile {
            format_version: FORMAT_VERSION,
            architecture: transformer.config.clone(),
            has_target_tokenizer: self.tokenizers.separate_target.is_some(),
            length_ratio: self.length_ratio,
        };
        let mut files = vec![
            WeightsFile::stage(folder, WEIGHTS, device.gpu(), &transformer.parameters, weights)?,
            StagedFile::with_bytes(folder, TOKENIZER, self.tokenizers.source.to_json()?)?,
        ];
        if let Some(tokenizer) = &self.tokenizers.separate_target {
            files.push(StagedFile::with_bytes(folder, TARGET_TOKENIZER, tokenizer.to_json()?)?);
        }
        files.push(StagedFile::new(folder, CONFIG, |file| {
            Ok(serde_json::to_writer_pretty(file, &config)?)
        })?);
        files.into_iter().try_for_each(StagedFile::commit)?;
        let stale = folder.join(TARGET_TOKENIZER);
        if !config.has_target_tokenizer && stale.exists() {
            fs::remove_file(&stale).map_err(Error::writing(&stale))?;
        }
        Ok(())
    }
}

fn read_text(path: &Path) -> Result<String> {
    crate::text::read_text(path)
        .map_err(|error| Error::in_file(path, format!("{error}; copy the whole model folder")))
}

fn damaged(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::in_file(
        path,
        format!("it is cut short or wrong ({error}); copy or train the model again"),
    )
}

fn read_config(path: &Path) -> Result<ConfigFile> {
    let json: serde_json::Value =
        serde_json::from_str(&read_text(path)?).map_err(|error| damaged(path, error))?;
    match json["format_version"].as_u64() {
        Some(FORMAT_VERSION) => {}
        Some(version) => {
            let problem = format!(
                "its format_version is {version}, and this wgformer reads {FORMAT_VERSION}; upgrade wgformer"
            );
            return Err(Error::in_file(path, problem));
        }
        None => {
            return Err(Error::in_file(
                path,
                "it has no format_version, so wgformer did not write it",
            ));
        }
    }
    let config = ConfigFile::deserialize(json).map_err(|error| damaged(path, error))?;
    config.architecture.validate().map_err(|error| Error::in_file(path, error))?;
    Ok(config)
}

fn read_tokenizer(path: &Path, vocab_size: usize) -> Result<Tokenizer> {
    let tokenizer =
        Tokenizer::from_json(read_text(path)?.as_bytes()).map_err(|error| damaged(path, error))?;
    let found = tokenizer.vocab_size();
    if found != vocab_size {
        return Err(Error::in_file(
            path,
            format!(
                "it has {found} tokens and the model {vocab_size}; they are not of the same model"
            ),
        ));
    }
    Ok(tokenizer)
}
