//! The index of weights that are sharded over several files.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;

use crate::error::Result;
use crate::files::ModelFiles;
use crate::pretrained::settings::Settings;

#[derive(Deserialize)]
struct Index {
    /// From each tensor's name to the name of its shard.
    weight_map: HashMap<String, String>,
}

/// The files that hold the tensors: the shards that an index names, or else the file itself.
pub(crate) fn shard_names(files: &ModelFiles, weights: &str) -> Result<BTreeSet<String>> {
    if !weights.ends_with(".json") {
        return Ok([weights.into()].into());
    }
    let index = Settings::read(files, weights)?;
    let Index { weight_map } = index.whole()?;
    let names: BTreeSet<_> = weight_map.into_values().collect();
    // Only the name is checked, not where it leads: the hub's cache is made of symbolic links.
    let is_file_name = |name: &str| Path::new(name).file_name().is_some_and(|last| last == name);
    if let Some(name) = names.iter().find(|name| !is_file_name(name)) {
        return Err(index.refuse(format!(
            "it points to {name:?}, which is outside the model's own files; keep the shards beside the index"
        )));
    }
    Ok(names)
}
