//! A network together with its tokenizers and its default settings.

use std::borrow::Cow;

use xxhash_rust::xxh3::Xxh3;

use super::file_names::{TARGET_TOKENIZER, TOKENIZER};
use super::generation::GenerationConfig;
use super::network::Network;
use super::origin::Origin;
use super::prompt::Prompt;
use super::sentence_settings::SentenceSettings;
use super::settings::to_pretty_json;
use crate::error::Result;
use crate::text::{TokenizerFiles, Tokenizers};

pub(crate) struct Model {
    pub network: Network,
    pub tokenizers: Tokenizers,
    pub generation: GenerationConfig,
    /// The prefix and languages that it was trained with. They apply unless a caller gives others.
    pub prompt: Prompt,
    /// Present if it is a Hugging Face model, or was fine-tuned from one.
    pub origin: Option<Origin>,
    /// Present if it was loaded to embed or to classify, or was fine-tuned for that.
    pub sentence: Option<SentenceSettings>,
}

impl Model {
    /// A model with tokenizers of our own, and no prompt.
    pub fn new(network: Network, tokenizers: Tokenizers, generation: GenerationConfig) -> Self {
        Self {
            network,
            tokenizers,
            generation,
            prompt: Prompt::default(),
            origin: None,
            sentence: None,
        }
    }

    /// A hash of everything that decides a pair's token ids. Saving and loading do not change it.
    pub fn tokenizer_fingerprint(&self) -> Result<u128> {
        let files = self.tokenizer_files()?;
        let sizes: Vec<_> =
            files.contents.iter().map(|(name, bytes)| (name, bytes.len())).collect();
        // These decide how the files are read, and which language token starts a target.
        let family = self.origin.as_ref().map(|Origin { config, .. }| {
            (
                &config.json["model_type"],
                &config.json["tokenizer_class"],
                self.generation.forced_bos_token,
            )
        });
        let mut hash = Xxh3::new();
        hash.update(&to_pretty_json(&(&self.prompt, family, sizes)));
        if let Some(settings) = &self.sentence {
            hash.update(&to_pretty_json(&(settings, self.network.transformer.config.labels())));
        }
        files.contents.values().for_each(|bytes| hash.update(bytes));
        Ok(hash.digest128())
    }

    /// The tokenizer files that are saved with it.
    pub(super) fn tokenizer_files(&self) -> Result<Cow<'_, TokenizerFiles>> {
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

impl AsRef<Network> for Model {
    fn as_ref(&self) -> &Network {
        &self.network
    }
}
