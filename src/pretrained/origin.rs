//! The config and tokenizer files of the Hugging Face model that a model was loaded from.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::families::Family;
use super::settings::Settings;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::text::{TOKENIZER_FILES, TokenizerFiles, Tokenizers};

pub(crate) struct Origin {
    /// Its `config.json`, which names the family and which `export` starts from.
    pub config: Settings,
    pub files: TokenizerFiles,
}

/// An origin as a fine-tuned model's `config.json` stores it.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrigin {
    /// Only these are read, so a file that an earlier model left behind changes nothing.
    tokenizer_files: Vec<String>,
    config: serde_json::Map<String, Value>,
}

impl Origin {
    pub fn tokenizers(&self) -> Result<Tokenizers> {
        let family = Family::of(&self.config)?.tokenizer;
        Tokenizers::from_pretrained(&self.files, family, &self.config.json["tokenizer_class"])
    }

    pub(super) fn to_stored(&self) -> StoredOrigin {
        StoredOrigin {
            tokenizer_files: self.files.contents.keys().map(|&name| name.into()).collect(),
            config: self.config.json.as_object().cloned().unwrap_or_default(),
        }
    }
}

impl StoredOrigin {
    /// Reads the tokenizer files that it names. `stored_in` is the `config.json` that held it.
    pub fn open(self, files: &ModelFiles, stored_in: &Settings) -> Result<Origin> {
        let known = |name: &String| {
            let unknown =
                || stored_in.refuse(format!("{name:?} is not one of a tokenizer's files"));
            TOKENIZER_FILES.into_iter().find(|known| known == name).ok_or_else(unknown)
        };
        let names = self.tokenizer_files.iter().map(known).collect::<Result<Vec<_>>>()?;
        Ok(Origin {
            files: TokenizerFiles::read(files, names)?,
            config: Settings { path: stored_in.path.clone(), json: self.config.into() },
        })
    }
}
