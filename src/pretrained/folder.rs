//! Our own model folder: `config.json`, `model.safetensors` and the tokenizers.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::settings::{Settings, damaged, read_text};
use super::weights_file::WeightsFile;
use super::{Generation, LazyTensor, Model, Network, Purpose, stage_tensors};
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::{Tokenizer, Tokenizers};

const FORMAT_VERSION: u64 = 1;
pub(super) const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const TOKENIZER: &str = "tokenizer.json";
const TARGET_TOKENIZER: &str = "target_tokenizer.json";

#[derive(Serialize, Deserialize)]
pub(super) struct ConfigFile {
    format_version: u64,
    pub architecture: ModelConfig,
    has_target_tokenizer: bool,
    length_ratio: f32,
}

/// Whether saving a model here would replace something.
pub(crate) fn holds_model(folder: &Path) -> bool {
    [CONFIG, WEIGHTS, TOKENIZER, TARGET_TOKENIZER].iter().any(|name| folder.join(name).exists())
}

pub(super) fn read_config(settings: &Settings) -> Result<ConfigFile> {
    let version = &settings.json["format_version"];
    if *version != FORMAT_VERSION {
        let problem =
            format!("its format_version is {version}, and this wgformer reads {FORMAT_VERSION}");
        return Err(settings.refuse(problem + "; upgrade wgformer"));
    }
    let config: ConfigFile = settings.whole()?;
    config.architecture.validate().map_err(|error| settings.refuse(error))?;
    Ok(config)
}

pub(super) fn load(
    device: &Device,
    folder: &Path,
    settings: &Settings,
    format: WeightFormat,
    purpose: Purpose,
) -> Result<Model> {
    let ConfigFile { mut architecture, has_target_tokenizer, length_ratio, .. } =
        read_config(settings)?;
    let tokenizer = |name| read_tokenizer(&folder.join(name), architecture.vocab_size);
    let tokenizers = Tokenizers {
        source: tokenizer(TOKENIZER)?,
        separate_target: has_target_tokenizer.then(|| tokenizer(TARGET_TOKENIZER)).transpose()?,
    };
    let file = WeightsFile::open(&folder.join(WEIGHTS))?;
    file.check(&Transformer::new(architecture.clone()).parameters)?;
    purpose.adapt(&mut architecture, &settings.path)?;
    let network = Network::new(device, Transformer::new(architecture), format)?;
    file.upload(device.gpu(), &network.transformer.parameters, &network.weights)?;
    Ok(Model {
        network,
        tokenizers,
        generation: Generation { length_ratio, ..Generation::default() },
    })
}

impl Model {
    /// Writes every file before it renames any, so that a full disk leaves an earlier model whole.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let transformer = &self.network.transformer;
        let tensors = transformer.parameters.iter().map(|(parameter, description)| LazyTensor {
            name: description.name.clone(),
            shape: description.shape.clone(),
            values: Box::new(move || self.network.read(parameter)),
        });
        let config = ConfigFile {
            format_version: FORMAT_VERSION,
            architecture: transformer.config.clone(),
            has_target_tokenizer: self.tokenizers.separate_target.is_some(),
            length_ratio: self.generation.length_ratio,
        };
        let mut files = vec![
            stage_tensors(folder, WEIGHTS, None, tensors.collect())?,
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
