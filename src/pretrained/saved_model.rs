//! Reads a model that wgformer saved: `config.json`, `model.safetensors` and the tokenizers. The
//! format is permanent, and `docs/formats.md` describes it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::file_names::{TARGET_TOKENIZER, TOKENIZER, WEIGHTS};
use super::generation::GenerationConfig;
use super::model::Model;
use super::network::Network;
use super::options::Purpose;
use super::origin::{Origin, StoredOrigin};
use super::prompt::Prompt;
use super::sentence_modules::SentenceModules;
use super::sentence_settings::SentenceSettings;
use super::settings::Settings;
use super::weight_file::WeightFile;
use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::text::{Tokenizer, TokenizerFiles, Tokenizers};

pub(super) const FORMAT_VERSION: u64 = 1;

/// Our `config.json`. Unknown keys are ignored, so that a later release can add optional ones.
#[derive(Serialize, Deserialize)]
pub(super) struct ConfigFile {
    pub format_version: u64,
    pub architecture: ModelConfig,
    pub has_target_tokenizer: bool,
    pub length_ratio: f32,
    #[serde(default, skip_serializing_if = "Prompt::is_empty")]
    pub prompt: Prompt,
    /// It has the keys of a `generation_config.json`.
    #[serde(default)]
    pub generation: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<StoredOrigin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sentence: Option<SentenceSettings>,
}

impl ConfigFile {
    /// Whether wgformer wrote this `config.json`, rather than `transformers`.
    pub fn is_ours(config: &Settings) -> bool {
        !config.json["format_version"].is_null()
    }

    pub fn parse(config: &Settings) -> Result<Self> {
        let version = &config.json["format_version"];
        if *version != FORMAT_VERSION {
            return Err(config.unsupported(format!(
                "its format_version is {version}, and this wgformer reads {FORMAT_VERSION}; upgrade wgformer"
            )));
        }
        let parsed = Self::deserialize(&config.json).map_err(|error| {
            let remedy = "copy the model again or, if a later wgformer saved it, upgrade";
            config.refuse(format!("it is wrong ({error}); {remedy}")).caused_by(error)
        })?;
        parsed.architecture.validate().map_err(|error| config.refuse(error))?;
        Ok(parsed)
    }
}

/// A saved model whose files agree with each other. The weights' values have not been read yet.
pub(super) struct SavedModel {
    pub architecture: ModelConfig,
    pub weights: WeightFile,
    pub tokenizers: Tokenizers,
    pub generation: GenerationConfig,
    pub prompt: Prompt,
    pub origin: Option<Origin>,
    pub sentence: Option<SentenceSettings>,
}

impl SavedModel {
    pub fn open(files: &ModelFiles, config: &Settings) -> Result<Self> {
        let stored = ConfigFile::parse(config)?;
        let ConfigFile { architecture, length_ratio, prompt, sentence, .. } = stored;
        let generation = Settings { path: config.path.clone(), json: stored.generation.into() };
        let generation = GenerationConfig::parse(
            &generation,
            GenerationConfig::default().eos_tokens,
            &architecture,
        )?;
        let generation = GenerationConfig { length_ratio, ..generation };

        let origin = stored.origin.map(|origin| origin.open(files, config)).transpose()?;
        let read = |name| read_tokenizer(files, name, architecture.vocab_size);
        let tokenizers = match &origin {
            Some(origin) => origin.tokenizers()?,
            None if stored.has_target_tokenizer => Tokenizers {
                source: read(TOKENIZER)?,
                separate_target: Some(read(TARGET_TOKENIZER)?),
            },
            None => Tokenizers { source: read(TOKENIZER)?, separate_target: None },
        };
        let weights = WeightFile::open(files, WEIGHTS)?;
        weights.check(&Transformer::new(architecture.clone()).parameters)?;
        Ok(Self { architecture, weights, tokenizers, generation, prompt, origin, sentence })
    }
}

pub(super) async fn load(
    device: &Device,
    files: &ModelFiles,
    config: Settings,
    format: WeightFormat,
    purpose: Purpose,
    modules: &SentenceModules,
) -> Result<Model> {
    let SavedModel { mut architecture, weights, tokenizers, generation, prompt, origin, sentence } =
        SavedModel::open(files, &config)?;
    purpose.select_parts(&mut architecture, &config, modules.head.as_ref())?;
    architecture.validate().map_err(|error| config.refuse(error))?;
    let network = Network::new(device, Transformer::new(architecture), format)?;
    weights.upload(device.gpu(), &network.transformer.parameters, &network.weights).await?;
    Ok(Model { network, tokenizers, generation, prompt, origin, sentence })
}

fn read_tokenizer(files: &ModelFiles, name: &'static str, vocab_size: usize) -> Result<Tokenizer> {
    let file = TokenizerFiles::read(files, [name])?;
    let tokenizer = Tokenizer::from_json(file.text(name)?.as_bytes())
        .map_err(|error| file.damaged(name, error))?;
    let found = tokenizer.vocab_size();
    if found != vocab_size {
        let problem = format!(
            "it has {found} tokens and the model {vocab_size}; they are not of the same model"
        );
        return Err(Error::file(ErrorKind::Corrupt, &files.path(name), problem));
    }
    Ok(tokenizer)
}
