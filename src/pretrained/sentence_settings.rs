//! How an embedder, a classifier or a reranker reads its texts, as sentence-transformers' files and
//! the tokenizer's config state it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file_names::{
    CONFIG, SENTENCE_BERT_CONFIGS, SENTENCE_TRANSFORMERS_CONFIG, TOKENIZER_CONFIG,
};
use super::options::Purpose;
use super::sentence_modules::{SentenceModules, torch_activation};
use super::settings::Settings;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::graph::Activation;

/// The default is for a model that states nothing. A fine-tuned model saves these in its
/// `config.json`, so the names may not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SentenceSettings {
    pub max_tokens: Option<usize>,
    pub lowercases: bool,
    /// Prefixes by name, such as `query`.
    pub prompts: BTreeMap<String, String>,
    /// The prompt that is put before every text, unless the caller chooses another.
    pub default_prompt_name: Option<String>,
    /// Whether pooling leaves out the prompt's tokens (`include_prompt: false`).
    pub skips_prompt: bool,
    /// Each vector is cut to this many numbers, after the model's own normalisation.
    pub truncate_dim: Option<usize>,
    /// What follows a reranker's logit, if the model says.
    pub reranker_activation: Option<Activation>,
}

impl SentenceSettings {
    pub(super) fn read(
        files: &ModelFiles,
        modules: &SentenceModules,
        purpose: Purpose,
    ) -> Result<Self> {
        let mut settings = Self { skips_prompt: modules.skips_prompt, ..Self::default() };
        let transformer = &modules.transformer;
        if let Some(file) = Settings::read_if_present(transformer, TOKENIZER_CONFIG)? {
            // "No limit" is written as 1e30.
            settings.max_tokens =
                file.optional::<f64>("model_max_length")?.map(|limit| limit as usize);
        }
        if let Some(name) = SENTENCE_BERT_CONFIGS.iter().find(|name| transformer.contains(name)) {
            let file = Settings::read(transformer, name)?;
            match purpose {
                Purpose::Classifying => file.only("transformer_task", "sequence-classification")?,
                Purpose::Embedding => file.only("transformer_task", "feature-extraction")?,
                _ => {}
            }
            settings.max_tokens = file.optional("max_seq_length")?.or(settings.max_tokens);
            settings.lowercases = file.or("do_lower_case", false)?;
        }
        if purpose == Purpose::Classifying {
            let file = Settings::read(transformer, CONFIG)?;
            let class = (file.json["sentence_transformers"]["activation_fn"].as_str())
                .or(file.json["sbert_ce_default_activation_function"].as_str());
            settings.read_reranker_activation(&file, class)?;
        }
        if let Some(file) = Settings::read_if_present(files, SENTENCE_TRANSFORMERS_CONFIG)? {
            settings.read_prompts(&file)?;
            settings.read_reranker_activation(&file, file.json["activation_fn"].as_str())?;
            settings.truncate_dim = file.optional("truncate_dim")?;
            if settings.truncate_dim == Some(0) {
                return Err(file.refuse("truncate_dim is 0"));
            }
        }
        Ok(settings)
    }

    /// The text of the default prompt, if there is one.
    pub fn default_prompt(&self) -> Option<&str> {
        self.prompts.get(self.default_prompt_name.as_ref()?).map(String::as_str)
    }

    fn read_prompts(&mut self, file: &Settings) -> Result<()> {
        let prompts: BTreeMap<String, Option<String>> = file.or("prompts", BTreeMap::new())?;
        self.prompts =
            prompts.into_iter().map(|(name, text)| (name, text.unwrap_or_default())).collect();
        self.default_prompt_name = file.optional("default_prompt_name")?;
        match &self.default_prompt_name {
            Some(name) if self.default_prompt().is_none() => {
                Err(file.refuse(format!("default_prompt_name is {name:?}, which prompts lacks")))
            }
            _ => Ok(()),
        }
    }

    fn read_reranker_activation(&mut self, file: &Settings, class: Option<&str>) -> Result<()> {
        if let Some(class) = class {
            self.reranker_activation = Some(torch_activation(file, class)?);
        }
        Ok(())
    }
}
