//! What a model keeps of the `transformers` checkpoint that it came from.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::families::Family;
use super::settings::Settings;
use crate::error::Result;
use crate::text::{TOKENIZER_FILES, TokenizerFiles, Tokenizers};

pub(crate) struct Origin {
    /// Its `config.json`, which names the family and which `export` builds on.
    pub(super) config: Settings,
    pub(super) files: TokenizerFiles,
}

/// An origin as our `config.json` holds it.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrigin {
    /// Only these are read, so a file that an earlier model left behind changes nothing.
    tokenizer_files: Vec<String>,
    config: serde_json::Map<String, Value>,
}

impl Origin {
    pub(super) fn tokenizers(&self) -> Result<Tokenizers> {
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
    /// `file` is the `config.json` that held it.
    pub fn open(self, file: &Settings) -> Result<Origin> {
        let known = |name: &String| {
            let found = TOKENIZER_FILES.into_iter().find(|known| known == name);
            found.ok_or_else(|| file.refuse(format!("{name:?} is not one of a tokenizer's files")))
        };
        let names = self.tokenizer_files.iter().map(known).collect::<Result<Vec<_>>>()?;
        Ok(Origin {
            files: TokenizerFiles::read(&crate::files::ModelFiles::folder(file.folder()), names)?,
            config: Settings { path: file.path.clone(), json: self.config.into() },
        })
    }
}
