//! A pretrained model's folder, and the settings in its `tokenizer_config.json`.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::family::TokenizerFamily;
use super::files::{TokenizerFiles, custom_tokenizer};
use crate::error::{Error, ErrorKind, Result};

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

    pub fn has_class(&self, start: &str) -> bool {
        self.class().is_some_and(|class| class.starts_with(start))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contents.contains_key(name)
    }

    pub fn unsupported_class(&self) -> Error {
        let class = self.class().unwrap_or("SentencePiece model");
        Error::file(
            ErrorKind::Unsupported,
            &self.files.folder,
            format!("its tokenizer is a {class}, which wgformer reads only from a {TOKENIZER}"),
        )
    }

    /// Refuses a tokenizer whose class is not `expected`. Its own Python code would decide how the
    /// text is marked: SMaLL-100, for one, puts the target language where M2M100 puts the source's.
    pub fn require_class(&self, expected: &str) -> Result<()> {
        match self.class() {
            Some(class) if !class.starts_with(expected) => {
                Err(custom_tokenizer(&self.files.folder, class))
            }
            _ => Ok(()),
        }
    }

    /// The error for a `tokenizer_config.json` that does not match the vocabulary.
    pub fn inconsistent(&self, problem: impl Display) -> Error {
        let problem =
            format!("{problem}; correct it, or copy the tokenizer's files from one model");
        Error::file(ErrorKind::Corrupt, &self.files.folder.join(CONFIG), problem)
    }

    pub fn damaged(&self, name: &str, cause: impl Display) -> Error {
        self.files.damaged(name, cause)
    }
}
