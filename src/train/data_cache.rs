//! Where tokenizers and tokenized corpora are kept from one start to the next.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::atomic::{PARTIAL, StagedFile};
use crate::error::{Error, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEPT_UNUSED: u32 = 30;
const PREFIX: &str = "wgformer-cached-";

pub(super) struct DataCache(PathBuf);

impl DataCache {
    /// In the user's cache folder or, where that cannot be written, in the run's own.
    pub fn open(cache: Option<&Path>, run: &Path) -> Result<Self> {
        let writable = |folder: &Path| {
            fs::create_dir_all(folder)?;
            tempfile::tempfile_in(folder).map(drop)
        };
        let shared = cache.map(|cache| cache.join("corpora")).filter(|path| writable(path).is_ok());
        let folder = shared.unwrap_or_else(|| run.join("corpora"));
        writable(&folder).map_err(Error::writing(&folder))?;
        Ok(Self(folder))
    }

    /// Opens the entry that `key` stands for. If `open` finds nothing sound, `fill` writes it first.
    pub fn entry<T>(
        &self,
        extension: &str,
        key: &impl Serialize,
        open: impl Fn(&Path) -> Option<T>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<T> {
        let key = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), key)).expect("keys are plain");
        let name = format!("{PREFIX}{:032x}.{extension}", xxh3_128(&key));
        let path = self.0.join(&name);
        // This marks it as used. Failing to costs no more than preparing it again one day.
        let _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        if let Some(found) = open(&path) {
            log::info!("reusing {}", path.display());
            return Ok(found);
        }
        let _ = self.prune();
        StagedFile::new(&self.0, &name, fill)?.commit()?;
        open(&path).ok_or_else(|| Error::in_file(&path, "it cannot be read back; check the disk"))
    }

    /// Removes what has long been unused, and what killed runs left half written.
    fn prune(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_partial = name.starts_with(PARTIAL);
            // A run's own `corpora` folder may hold the user's files too.
            if !is_partial && !name.starts_with(PREFIX) {
                continue;
            }
            let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
            if age > DAY * if is_partial { 1 } else { KEPT_UNUSED } {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

#[test]
fn only_our_own_old_files_are_pruned() {
    let run = tempfile::tempdir().unwrap();
    let cache = DataCache::open(None, run.path()).unwrap();
    let paths = ["mine.json", &format!("{PREFIX}old.json")].map(|name| cache.0.join(name));
    for path in &paths {
        File::create(path).unwrap().set_modified(SystemTime::now() - 60 * DAY).unwrap();
    }
    cache.prune().unwrap();
    assert_eq!(paths.map(|path| path.exists()), [true, false]);
}
