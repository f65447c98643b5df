//! Our own model folder: `config.json`, `model.safetensors` and the tokenizers. The format is
//! permanent, and `docs/formats.md` describes it.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::Xxh3;

use super::origin::{Origin, StoredOrigin};
use super::replace::{pretty, replace_model};
use super::settings::Settings;
use super::weights_file::WeightsFile;
use super::{GenerationConfig, LazyTensor, Model, Network, Prompt, Purpose, stage_tensors};
use crate::error::{Error, Result};
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::{Tokenizer, TokenizerFiles, Tokenizers};

const FORMAT_VERSION: u64 = 1;
pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const TARGET_TOKENIZER: &str = "target_tokenizer.json";

/// A later release may add keys here that an earlier one can do without.
#[derive(Serialize, Deserialize)]
pub(super) struct ConfigFile {
    format_version: u64,
    pub architecture: ModelConfig,
    has_target_tokenizer: bool,
    length_ratio: f32,
    #[serde(default, skip_serializing_if = "Prompt::is_empty")]
    prompt: Prompt,
    /// With the keys of a `generation_config.json`.
    #[serde(default)]
    generation: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<StoredOrigin>,
}

pub(super) fn read_config(settings: &Settings) -> Result<ConfigFile> {
    let version = &settings.json["format_version"];
    if *version != FORMAT_VERSION {
        let problem =
            format!("its format_version is {version}, and this wgformer reads {FORMAT_VERSION}");
        return Err(settings.refuse(problem + "; upgrade wgformer"));
    }
    let config = ConfigFile::deserialize(&settings.json).map_err(|error| {
        let remedy = "copy the model again or, if a later wgformer saved it, upgrade";
        settings.refuse(format!("it is wrong ({error}); {remedy}"))
    })?;
    config.architecture.validate().map_err(|error| settings.refuse(error))?;
    Ok(config)
}

/// A folder whose files agree with each other. The weights are still on disk.
pub(super) struct SavedModel {
    pub architecture: ModelConfig,
    pub weights: WeightsFile,
    pub tokenizers: Tokenizers,
    pub generation: GenerationConfig,
    pub prompt: Prompt,
    pub origin: Option<Origin>,
}

impl SavedModel {
    pub fn open(settings: &Settings) -> Result<Self> {
        let (config, folder) = (read_config(settings)?, settings.folder());
        let ConfigFile { architecture, length_ratio, prompt, .. } = config;
        let generation = Settings { path: settings.path.clone(), json: config.generation.into() };
        let generation = GenerationConfig::parse(
            &generation,
            GenerationConfig::default().eos_tokens,
            &architecture,
        )?;
        let origin = config.origin.map(|origin| origin.open(settings)).transpose()?;
        let own = |name| read_tokenizer(folder, name, architecture.vocab_size);
        let tokenizers = match &origin {
            Some(origin) => origin.tokenizers()?,
            None => Tokenizers {
                source: own(TOKENIZER)?,
                separate_target: config
                    .has_target_tokenizer
                    .then(|| own(TARGET_TOKENIZER))
                    .transpose()?,
            },
        };
        let weights = WeightsFile::open(&folder.join(WEIGHTS))?;
        weights.check(&Transformer::new(architecture.clone()).parameters)?;
        let generation = GenerationConfig { length_ratio, ..generation };
        Ok(Self { architecture, weights, tokenizers, generation, prompt, origin })
    }
}

pub(super) fn load(
    device: &Device,
    settings: Settings,
    format: WeightFormat,
    purpose: Purpose,
) -> Result<Model> {
    let SavedModel { mut architecture, weights, tokenizers, generation, prompt, origin } =
        SavedModel::open(&settings)?;
    purpose.adapt(&mut architecture, &settings.path)?;
    let network = Network::new(device, Transformer::new(architecture), format)?;
    weights.upload(device.gpu(), &network.transformer.parameters, &network.weights)?;
    Ok(Model { prompt, origin, ..Model::new(network, tokenizers, generation) })
}

impl Model {
    /// Saves it as it now is, with its prompt and its way of decoding, in place of any model that
    /// the folder holds. The folder must exist.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let transformer = &self.network.transformer;
        let tensors = transformer.parameters.iter().map(|(parameter, description)| LazyTensor {
            name: description.name.clone(),
            shape: description.shape.clone(),
            values: Box::new(move || self.network.read(parameter)),
        });
        let tokenizer = self.tokenizer_files()?;
        let config = ConfigFile {
            format_version: FORMAT_VERSION,
            architecture: transformer.config.clone(),
            has_target_tokenizer: tokenizer.contents.contains_key(TARGET_TOKENIZER),
            length_ratio: self.generation.length_ratio,
            prompt: self.prompt.clone(),
            generation: self.generation.to_json(),
            origin: self.origin.as_ref().map(Origin::to_stored),
        };
        let files: Vec<_> =
            tokenizer.contents.iter().map(|(&name, bytes)| (name, &bytes[..])).collect();
        let weights = stage_tensors(folder, WEIGHTS, None, tensors.collect())?;
        replace_model(folder, weights, &files, &pretty(&config))
    }

    /// A hash of all that decides which tokens a pair becomes. Saving and loading keep it.
    pub fn tokenizer_fingerprint(&self) -> Result<u128> {
        let files = self.tokenizer_files()?;
        let sizes: Vec<_> =
            files.contents.iter().map(|(name, bytes)| (name, bytes.len())).collect();
        // These choose how the files are read, and which language a target is marked with.
        let family = self.origin.as_ref().map(|Origin { config, .. }| {
            (
                &config.json["model_type"],
                &config.json["tokenizer_class"],
                self.generation.forced_bos_token,
            )
        });
        let mut hash = Xxh3::new();
        hash.update(&pretty(&(&self.prompt, family, sizes)));
        files.contents.values().for_each(|bytes| hash.update(bytes));
        Ok(hash.digest128())
    }

    fn tokenizer_files(&self) -> Result<Cow<'_, TokenizerFiles>> {
        if let Some(origin) = &self.origin {
            return Ok(Cow::Borrowed(&origin.files));
        }
        let mut files = TokenizerFiles::default();
        files.contents.insert(TOKENIZER, self.tokenizers.source.to_json()?.into());
        if let Some(target) = &self.tokenizers.separate_target {
            files.contents.insert(TARGET_TOKENIZER, target.to_json()?.into());
        }
        Ok(Cow::Owned(files))
    }
}

fn read_tokenizer(folder: &Path, name: &'static str, vocab_size: usize) -> Result<Tokenizer> {
    let file = TokenizerFiles::read(&crate::files::ModelFiles::folder(folder), [name])?;
    let tokenizer = Tokenizer::from_json(file.text(name)?.as_bytes())
        .map_err(|error| file.damaged(name, error))?;
    let found = tokenizer.vocab_size();
    if found != vocab_size {
        return Err(Error::in_file(
            &folder.join(name),
            format!(
                "it has {found} tokens and the model {vocab_size}; they are not of the same model"
            ),
        ));
    }
    Ok(tokenizer)
}
