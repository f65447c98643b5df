//! A pretrained model's folder, and the settings in its `tokenizer_config.json`.

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::TokenizerFamily;
use crate::error::{Error, Result};
use crate::text::read_text;

pub(super) const CONFIG: &str = "tokenizer_config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";

pub(super) struct Folder<'a> {
    path: &'a Path,
    pub family: TokenizerFamily,
    pub settings: Value,
}

impl<'a> Folder<'a> {
    pub fn open(path: &'a Path, family: TokenizerFamily) -> Result<Self> {
        let folder = Self { path, family, settings: Value::Null };
        let mut settings: Map<_, _> = folder.json_if_present(CONFIG)?.unwrap_or_default();
        // Older folders name their special tokens in a file of their own.
        if !settings.contains_key("added_tokens_decoder") {
            let names: Option<Map<_, _>> = folder.json_if_present("special_tokens_map.json")?;
            settings.extend(names.unwrap_or_default());
        }
        // Some name their tokenizer's class only in the model's config.
        let model: Value = folder.json_if_present("config.json")?.unwrap_or_default();
        settings.entry("tokenizer_class").or_insert(model["tokenizer_class"].clone());
        Ok(Self { settings: settings.into(), ..folder })
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.settings[name].as_bool().unwrap_or(default)
    }

    pub fn class(&self) -> Option<&str> {
        self.settings["tokenizer_class"].as_str()
    }

    /// Whether `tokenizer.json` is all there is to it, whatever the model's family.
    pub fn is_generic(&self) -> bool {
        matches!(self.class(), Some("TokenizersBackend" | "PreTrainedTokenizerFast"))
    }

    /// NLLB shares its architecture with M2M100, but not its tokenizer.
    pub fn is_nllb(&self) -> bool {
        self.class().map_or(!self.has("vocab.json"), |class| class.starts_with("Nllb"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        std::fs::read(self.path.join(name)).map_err(|error| self.unreadable(name, error))
    }

    pub fn text(&self, name: &str) -> Result<String> {
        read_text(&self.path.join(name)).map_err(|error| self.unreadable(name, error))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?).map_err(|error| self.damaged(name, error))
    }

    pub fn json_if_present<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.has(name).then(|| self.json(name)).transpose()
    }

    fn unreadable(&self, name: &str, error: std::io::Error) -> Error {
        if error.kind() == std::io::ErrorKind::InvalidData {
            return self.damaged(name, error);
        }
        Error::in_file(&self.path.join(name), format!("{error}; copy the whole model folder"))
    }

    pub fn unsupported_class(&self) -> Error {
        let class = self.class().unwrap_or_default();
        Error::in_file(
            self.path,
            format!("its tokenizer is a {class}, which wgformer reads only from a {TOKENIZER}"),
        )
    }

    pub fn damaged(&self, name: &str, cause: impl Display) -> Error {
        let problem = format!("it is cut short or wrong ({cause}); copy or download it again");
        Error::in_file(&self.path.join(name), problem)
    }
}
