//! A pretrained model's folder, and the settings in its `tokenizer_config.json`.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::family::TokenizerFamily;
use super::files::TokenizerFiles;
use crate::error::{Error, Result};

pub(super) const CONFIG: &str = "tokenizer_config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";

pub(super) struct Folder<'a> {
    pub files: &'a TokenizerFiles,
    pub family: TokenizerFamily,
    pub settings: Value,
}

impl<'a> Folder<'a> {
    pub fn open(files: &'a TokenizerFiles, family: TokenizerFamily, class: &Value) -> Result<Self> {
        let mut settings: Map<_, _> = files.json_if_present(CONFIG)?.unwrap_or_default();
        // Older folders name their special tokens in a file of their own.
        if !settings.contains_key("added_tokens_decoder") {
            let names: Option<Map<_, _>> = files.json_if_present("special_tokens_map.json")?;
            settings.extend(names.unwrap_or_default());
        }
        settings.entry("tokenizer_class").or_insert(class.clone());
        Ok(Self { files, family, settings: settings.into() })
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.settings[name].as_bool().unwrap_or(default)
    }

    pub fn class(&self) -> Option<&str> {
        self.settings["tokenizer_class"].as_str()
    }

    /// Whether `tokenizer.json` fully describes the tokenizer, whatever the model's family.
    pub fn is_generic(&self) -> bool {
        self.family == TokenizerFamily::Generic
            || matches!(self.class(), Some("TokenizersBackend" | "PreTrainedTokenizerFast"))
    }

    /// NLLB shares its architecture with M2M100, but not its tokenizer.
    pub fn is_nllb(&self) -> bool {
        self.class().map_or(!self.has("vocab.json"), |class| class.starts_with("Nllb"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contents.contains_key(name)
    }

    pub fn unsupported_class(&self) -> Error {
        let class = self.class().unwrap_or("SentencePiece model");
        Error::in_file(
            &self.files.folder,
            format!("its tokenizer is a {class}, which wgformer reads only from a {TOKENIZER}"),
        )
    }

    pub fn damaged(&self, name: &str, cause: impl Display) -> Error {
        self.files.damaged(name, cause)
    }
}
