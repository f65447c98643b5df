//! A model's JSON files, read key by key, with errors that name the file and the key.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;

const MAX_MEBIBYTES: u64 = 16;

/// One JSON file, such as `config.json`.
pub(crate) struct Settings {
    /// The path that errors name.
    pub path: PathBuf,
    pub json: Value,
}

impl Settings {
    pub fn read(files: &ModelFiles, name: &str) -> Result<Self> {
        let path = files.path(name);
        let bytes = files.read(name, MAX_MEBIBYTES)?;
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&bytes[..]);
        let text = std::io::read_to_string(text).map_err(|error| damaged(&path, error))?;
        let json = serde_json::from_str(&text).map_err(|error| damaged(&path, error))?;
        Ok(Self { path, json })
    }

    pub fn read_if_present(files: &ModelFiles, name: &str) -> Result<Option<Self>> {
        files.contains(name).then(|| Self::read(files, name)).transpose()
    }

    /// Deserialises the whole file.
    pub fn whole<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.json).map_err(|error| damaged(&self.path, error))
    }

    /// A key's value, or `None` if the key is absent or null.
    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Option::<T>::deserialize(&self.json[key])
            .map_err(|error| self.refuse(format!("{key} is wrong: {error}")).caused_by(error))
    }

    /// A key's value, or `default` if the key is absent or null.
    pub fn or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    /// Refuses a key that has any value but the one that wgformer implements.
    pub fn only(&self, key: &str, supported: impl Into<Value>) -> Result<()> {
        let found = &self.json[key];
        let supported = supported.into();
        if found.is_null() || *found == supported {
            return Ok(());
        }
        Err(self.unsupported(format!("{key} is {found}, and wgformer runs only {supported}")))
    }

    /// An error for a value in this file that cannot be right.
    pub fn refuse(&self, problem: impl Display) -> Error {
        Error::file(ErrorKind::Corrupt, &self.path, problem)
    }

    /// An error for a valid value in this file that wgformer does not implement.
    pub fn unsupported(&self, problem: impl Display) -> Error {
        Error::file(ErrorKind::Unsupported, &self.path, problem)
    }
}

fn damaged(path: &Path, error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let problem = format!("it is cut short or wrong ({error}); copy or train the model again");
    Error::file(ErrorKind::Corrupt, path, problem).caused_by(error)
}

/// The contents of an indented JSON file.
pub(super) fn to_pretty_json(value: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string_pretty(value).expect("every key is a string");
    (text + "\n").into()
}
