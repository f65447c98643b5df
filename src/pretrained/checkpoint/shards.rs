//! The index of a checkpoint that is split over several files.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;

use super::corrupt;
use crate::error::{Error, Result};
use crate::pretrained::settings::read_text;

#[derive(Deserialize)]
struct Index {
    /// From each tensor's name to its file's.
    weight_map: HashMap<String, String>,
}

/// The files that an index names, all of which lie beside it.
pub(crate) fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
    let text = read_text(index)?;
    let Index { weight_map } =
        serde_json::from_str(&text).map_err(|error| corrupt(index, error))?;
    let names: BTreeSet<_> = weight_map.into_values().collect();
    // The name is judged and not where it leads, since the hub's cache is made of symbolic links.
    let is_beside = |name: &str| Path::new(name).file_name().is_some_and(|last| last == name);
    if let Some(name) = names.iter().find(|name| !is_beside(name)) {
        let problem = format!("it points to {name:?}, which is outside the model's own files");
        return Err(Error::in_file(index, format!("{problem}; keep the shards beside the index")));
    }
    Ok(names)
}
