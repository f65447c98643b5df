//! Finds the folder of a model that is named by its path or by its Hugging Face id.

#[cfg(feature = "hub")]
mod client;
#[cfg(all(test, feature = "hub"))]
mod tests;

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Hears a file's name, its bytes so far and its bytes in all.
pub(crate) type OnProgress<'a> = &'a dyn Fn(&str, u64, u64);

/// A folder is itself. An id is fetched into the cache that Python's libraries use.
pub(crate) fn locate(model: &Path, on_progress: OnProgress) -> Result<PathBuf> {
    if model.is_dir() {
        return Ok(model.into());
    }
    if model.exists() {
        return Err(Error::in_file(model, "it is a file; name the folder that holds the model"));
    }
    let problem = "there is no such folder; name the one that training wrote, or a Hugging Face \
        id with its owner, such as google-t5/t5-small";
    let id = model.to_str().filter(|id| is_id(id)).ok_or_else(|| Error::in_file(model, problem))?;
    fetch(id, on_progress)
}

/// `owner/name`. A bare name is taken for a mistyped folder, and never sent to the hub.
fn is_id(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
            && !name.contains("--")
    };
    text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

#[cfg(feature = "hub")]
fn fetch(id: &str, on_progress: OnProgress) -> Result<PathBuf> {
    client::Hub::from_environment()?.snapshot(id, on_progress)
}

#[cfg(not(feature = "hub"))]
fn fetch(id: &str, _: OnProgress) -> Result<PathBuf> {
    let problem = "there is no such folder; to fetch models by id, build with the `hub` feature";
    Err(Error::in_file(Path::new(id), problem))
}
