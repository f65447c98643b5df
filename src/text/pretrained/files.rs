//! A tokenizer's files, held in memory so that a model can be saved after its folder has gone.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;

/// Every file that a pretrained tokenizer may be read from.
pub(crate) const TOKENIZER_FILES: [&str; 12] = [
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "target_vocab.json",
    "merges.txt",
    "source.spm",
    "target.spm",
    "spiece.model",
    "sentencepiece.bpe.model",
];

/// The code of a tokenizer that wgformer refuses.
pub(crate) const SMALL100_CODE: &str = "tokenization_small100.py";

/// The size limit of one file, which is enough for the largest vocabulary that a model may have.
const MAX_MEBIBYTES: u64 = 128;

#[derive(Clone, Default)]
pub(crate) struct TokenizerFiles {
    /// The folder that they came from, for error messages.
    pub folder: PathBuf,
    pub contents: BTreeMap<&'static str, Vec<u8>>,
}

impl TokenizerFiles {
    /// Copies the named files, all of which must exist.
    pub fn read(model: &ModelFiles, names: impl IntoIterator<Item = &'static str>) -> Result<Self> {
        let mut contents = BTreeMap::new();
        for name in names {
            contents.insert(name, model.read(name, MAX_MEBIBYTES)?);
        }
        Ok(Self { folder: model.location().into(), contents })
    }

    /// Copies whichever of [`TOKENIZER_FILES`] the model has.
    pub fn find(model: &ModelFiles) -> Result<Self> {
        // Its config may name M2M100's class, and then only this file shows what it is.
        if model.contains(SMALL100_CODE) {
            return Err(custom_tokenizer(model.location(), "SMALL100Tokenizer"));
        }
        Self::read(model, TOKENIZER_FILES.into_iter().filter(|name| model.contains(name)))
    }

    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        let missing = || {
            Error::file(
                ErrorKind::NotFound,
                &self.folder.join(name),
                "there is no such file; copy the whole model folder",
            )
        };
        self.contents.get(name).map(Vec::as_slice).ok_or_else(missing)
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes(name)?);
        std::io::read_to_string(text).map_err(|error| self.damaged(name, &error).caused_by(error))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?)
            .map_err(|error| self.damaged(name, &error).caused_by(error))
    }

    pub fn json_if_present<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.contents.contains_key(name).then(|| self.json(name)).transpose()
    }

    pub fn damaged(&self, name: &str, cause: impl Display) -> Error {
        let problem = format!("it is cut short or wrong ({cause}); copy or download it again");
        Error::file(ErrorKind::Corrupt, &self.folder.join(name), problem)
    }
}

/// The error for a tokenizer class that brings its own code.
pub(super) fn custom_tokenizer(folder: &Path, class: &str) -> Error {
    let problem = format!(
        "its tokenizer is a {class}, which wgformer does not have; \
         the usual tokenizer of its architecture would give wrong results"
    );
    Error::file(ErrorKind::Unsupported, folder, problem)
}
