//! A model's JSON files, read key by key, with errors that name the file and the key.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};

const MAX_MEBIBYTES: u64 = 16;

pub(super) struct Settings {
    pub path: PathBuf,
    pub json: Value,
}

/// A JSON file of a model's, other than a tokenizer's.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let folder = crate::files::ModelFiles::folder(path.parent().unwrap_or(path));
    let bytes =
        folder.read(&path.file_name().unwrap_or_default().to_string_lossy(), MAX_MEBIBYTES)?;
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    std::io::read_to_string(decoder.utf8_passthru(true).strip_bom(true).build(&bytes[..]))
        .map_err(|error| damaged(path, error))
}

fn damaged(path: &Path, error: impl Display) -> Error {
    Error::in_file(
        path,
        format!("it is cut short or wrong ({error}); copy or train the model again"),
    )
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let json =
            serde_json::from_str(&read_text(&path)?).map_err(|error| damaged(&path, error))?;
        Ok(Self { path, json })
    }

    pub fn read_if_present(path: PathBuf) -> Result<Option<Self>> {
        path.exists().then(|| Self::read(path)).transpose()
    }

    /// The folder that the file is in.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.json).map_err(|error| damaged(&self.path, error))
    }

    /// `None` where the key is absent or null.
    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Option::<T>::deserialize(&self.json[key])
            .map_err(|error| self.refuse(format!("{key} is wrong: {error}")))
    }

    pub fn or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    /// Refuses a setting that has any value but the one that wgformer computes.
    pub fn only(&self, key: &str, supported: impl Into<Value>) -> Result<()> {
        match (&self.json[key], supported.into()) {
            (found, supported) if found.is_null() || *found == supported => Ok(()),
            (found, supported) => {
                Err(self.refuse(format!("{key} is {found}, and wgformer runs only {supported}")))
            }
        }
    }

    pub fn refuse(&self, problem: impl Display) -> Error {
        Error::in_file(&self.path, problem)
    }
}
