//! The cache of tokenizers and tokenized corpora, on disk. Entries are memory-mapped, so a corpus
//! of any size takes no heap.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::atomic::{PARTIAL, StagedFile};
use crate::error::{Error, Result, note};
use crate::files::{FileBytes, map_file};
use crate::kernels::Device;
use crate::train::data::{DataCache, NoCache};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// An entry that has not been used for this many days is removed.
const DAYS_KEPT: u32 = 30;
const PREFIX: &str = "wgformer-cached-";

pub(super) struct DiskCache {
    /// In order of preference: the user's cache folder, and then the run's own. There are none if
    /// the device's options keep the library off the disk.
    folders: Vec<PathBuf>,
}

impl DiskCache {
    pub fn new(device: &Device, run: &Path) -> Self {
        let parents = device.cache.folder().into_iter().chain(device.may_use_disk().then_some(run));
        Self { folders: parents.map(|parent| parent.join("corpora")).collect() }
    }
}

impl DataCache for DiskCache {
    fn get_or_fill<T>(
        &self,
        extension: &str,
        key: &impl Serialize,
        parse: impl Fn(FileBytes) -> Option<T>,
        mut fill: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<T> {
        let Some((last, preferred)) = self.folders.split_last() else {
            return NoCache.get_or_fill(extension, key, parse, fill);
        };
        let key = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), key)).expect("a key is JSON");
        let name = format!("{PREFIX}{:032x}.{extension}", xxh3_128(&key));
        let open = |folder: &Path| parse(map_file(&folder.join(&name)).ok()?);
        for folder in &self.folders {
            let path = folder.join(&name);
            // This marks the entry as used. If it fails, the entry is only pruned sooner.
            let file = File::options().write(true).open(&path);
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
            if let Some(found) = open(folder) {
                log::info!("reusing {}", path.display());
                return Ok(found);
            }
        }
        let mut write_in = |folder: &Path| {
            fs::create_dir_all(folder).map_err(Error::writing(folder))?;
            let _ = prune(folder);
            StagedFile::new(folder, &name, &mut fill)?.commit()?;
            let unreadable = || io::Error::other("it cannot be read back; check the disk");
            open(folder).ok_or_else(|| Error::writing(&folder.join(&name))(unreadable()))
        };
        for folder in preferred {
            match write_in(folder) {
                Err(error @ Error::Write { .. }) => {
                    note!("{error}; using {} instead", last.display())
                }
                result => return result,
            }
        }
        write_in(last)
    }
}

/// Whether this is the temporary name of a file that a run was writing.
pub(super) fn is_partial(name: &str) -> bool {
    // `tempfile` adds six letters and digits.
    let random = name.strip_prefix(PARTIAL).unwrap_or_default();
    random.len() == 6 && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Removes entries that have long been unused, and those that killed runs left half written.
fn prune(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_partial = is_partial(&name);
        // A run's own `corpora` folder may hold the user's files too.
        if !is_partial && !name.starts_with(PREFIX) {
            continue;
        }
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if age > DAY * if is_partial { 1 } else { DAYS_KEPT } {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_that_fills_up_is_replaced_by_the_runs_folder() {
        let root = tempfile::tempdir().unwrap();
        let cache =
            DiskCache { folders: ["cache", "run"].map(|name| root.path().join(name)).into() };
        let mut fills = 0;
        let mut fill = |file: &mut dyn Write| {
            fills += 1;
            file.write_all(b"tokens")?;
            if fills == 1 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        };
        for _ in 0..2 {
            let entry = cache.get_or_fill("bin", &"key", |bytes| Some(bytes.to_vec()), &mut fill);
            assert_eq!(entry.unwrap(), b"tokens");
        }
        assert_eq!(fills, 2, "the second start finds the entry in the run's folder");
        let files = cache.folders.iter().map(|folder| fs::read_dir(folder).unwrap().count());
        assert_eq!(Vec::from_iter(files), [0, 1]);
    }

    #[test]
    fn only_our_own_old_files_are_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let paths =
            ["mine.json", &format!("{PREFIX}old.json")].map(|name| folder.path().join(name));
        for path in &paths {
            File::create(path).unwrap().set_modified(SystemTime::now() - 60 * DAY).unwrap();
        }
        prune(folder.path()).unwrap();
        assert_eq!(paths.map(|path| path.exists()), [true, false]);
    }
}
