//! A tokenizer's files, held in memory so that a model can be saved after its folder has gone.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Room for the largest vocabulary that a model may have.
const MAX_MEBIBYTES: u64 = 128;

#[derive(Clone, Default)]
pub(crate) struct TokenizerFiles {
    /// Where they were read, for errors to name.
    pub folder: PathBuf,
    pub contents: BTreeMap<&'static str, Vec<u8>>,
}

impl TokenizerFiles {
    pub fn read(folder: &Path, names: impl IntoIterator<Item = &'static str>) -> Result<Self> {
        let read = |name| {
            let path = folder.join(name);
            check_model_file(&path, MAX_MEBIBYTES)?;
            Ok((name, std::fs::read(&path).map_err(|error| unreadable(&path, error))?))
        };
        Ok(Self {
            folder: folder.into(),
            contents: names.into_iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// Whichever of a pretrained tokenizer's files the folder has.
    pub fn find(folder: &Path) -> Result<Self> {
        Self::read(
            folder,
            super::TOKENIZER_FILES.into_iter().filter(|name| folder.join(name).exists()),
        )
    }

    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        let missing = || unreadable(&self.folder.join(name), "there is no such file");
        self.contents.get(name).map(Vec::as_slice).ok_or_else(missing)
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes(name)?);
        std::io::read_to_string(text).map_err(|error| self.damaged(name, error))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?).map_err(|error| self.damaged(name, error))
    }

    pub fn json_if_present<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.contents.contains_key(name).then(|| self.json(name)).transpose()
    }

    pub fn damaged(&self, name: &str, cause: impl Display) -> Error {
        let problem = format!("it is cut short or wrong ({cause}); copy or download it again");
        Error::in_file(&self.folder.join(name), problem)
    }
}

/// Refuses a file that is too large to read whole, or that might never end.
pub(crate) fn check_model_file(path: &Path, max_mebibytes: u64) -> Result<()> {
    let file = path.metadata().map_err(|error| unreadable(path, error))?;
    if !file.is_file() {
        return Err(unreadable(path, "it is not a regular file"));
    }
    if file.len() > max_mebibytes << 20 {
        let problem = format!("it has {} bytes, and the limit is {max_mebibytes} MiB", file.len());
        return Err(Error::in_file(path, problem + "; it is not the file that a model needs here"));
    }
    Ok(())
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path, format!("{cause}; copy the whole model folder"))
}
