//! One model's folder in the cache that `huggingface_hub` also reads and writes.
//!
//! ```text
//! .locks/models--OWNER--NAME/ETAG.lock    held while a blob is downloaded
//! models--OWNER--NAME/
//!     blobs/ETAG                          a file's contents
//!     snapshots/COMMIT/FILE               a link to its blob, or the file where links are not allowed
//!     refs/BRANCH                         the commit that a branch or a tag was last seen at
//!     .no_exist/COMMIT/FILE               says that the commit has no such file
//!     .verified/COMMIT/FILE               ours alone: the size and time at which its hash was right
//! ```

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::cancellation::Cancellation;
use super::etag::Etag;
use crate::atomic::StagedFile;
use crate::error::{Error, Result, note};

pub(super) struct ModelCache {
    folder: PathBuf,
    locks: PathBuf,
}

/// What the cache alone can tell about a file of a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileState {
    Missing,
    Intact,
    Damaged,
    /// It is not a link to a blob that is named by its hash, so only the hub can verify it.
    Unverified,
}

pub(super) fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl ModelCache {
    pub fn new(cache: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self { folder: cache.join(&name), locks: cache.join(".locks").join(name) }
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub fn blob(&self, etag: &Etag) -> PathBuf {
        self.folder.join("blobs").join(etag.as_str())
    }

    /// The commit that a revision stood for when it was last downloaded.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        if is_commit(revision) {
            return Some(revision.to_lowercase());
        }
        let commit = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn set_ref(&self, revision: &str, commit: &str) -> Result<()> {
        if self.resolve(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        let path = self.folder.join("refs").join(revision);
        let name = revision.rsplit('/').next().unwrap_or(revision);
        StagedFile::with_bytes(create_parent(&path)?, name, commit)?.commit()
    }

    /// The names of the files in a snapshot and in its direct subfolders.
    pub fn files(&self, commit: &str) -> Vec<String> {
        let entries = |folder: &Path| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        };
        let mut names = Vec::new();
        for (name, path) in entries(&self.snapshot(commit)) {
            names.extend(entries(&path).map(|(inner, _)| format!("{name}/{inner}")));
            names.extend(path.is_file().then_some(name));
        }
        names
    }

    /// Hashes the file, unless it is unchanged since it was last verified.
    pub fn state(&self, commit: &str, name: &str) -> FileState {
        let path = self.snapshot(commit).join(name);
        let Some(stamp) = size_and_time(&path) else { return FileState::Missing };
        if fs::read_to_string(self.marker(".verified", commit, name)).is_ok_and(|old| old == stamp)
        {
            return FileState::Intact;
        }
        let blob = fs::read_link(&path).ok();
        let etag = blob.and_then(|blob| Etag::parse(blob.file_name()?.to_str()?));
        match etag.map(|etag| etag.matches(&path)) {
            Some(Ok(Some(true))) => {
                self.mark_verified(commit, name);
                FileState::Intact
            }
            Some(Ok(Some(false))) => FileState::Damaged,
            _ => FileState::Unverified,
        }
    }

    pub fn mark_verified(&self, commit: &str, name: &str) {
        if let Some(stamp) = size_and_time(&self.snapshot(commit).join(name)) {
            write_marker(&self.marker(".verified", commit, name), &stamp);
        }
    }

    pub fn is_known_absent(&self, commit: &str, name: &str) -> bool {
        self.marker(".no_exist", commit, name).exists()
    }

    pub fn mark_absent(&self, commit: &str, name: &str) {
        write_marker(&self.marker(".no_exist", commit, name), "");
    }

    fn marker(&self, kind: &str, commit: &str, name: &str) -> PathBuf {
        self.folder.join(kind).join(commit).join(name)
    }

    /// Waits until no other process is downloading this blob. Dropping the file releases the lock.
    pub fn lock(&self, etag: &Etag, name: &str, cancellation: &Cancellation) -> Result<File> {
        let path = self.locks.join(format!("{}.lock", etag.as_str()));
        create_parent(&path)?;
        let mut is_waiting = false;
        loop {
            // It is opened for each try, because some versions of Python's lock delete the file.
            // Another user's lock file may be only readable, which is enough to lock it.
            let file = File::options().append(true).create(true).open(&path);
            let file = file.or_else(|error| File::open(&path).or(Err(error)));
            let file = file.map_err(Error::writing(&path))?;
            // A file system without locks costs a second download at worst: blobs are verified.
            if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(file);
            }
            if !std::mem::replace(&mut is_waiting, true) {
                note!("waiting for another process that is downloading {name}");
            }
            cancellation.sleep(Duration::from_millis(100))?;
        }
    }

    /// Puts a blob into a snapshot, in place of any file with that name.
    pub fn link(&self, commit: &str, name: &str, etag: &Etag) -> Result<()> {
        let path = self.snapshot(commit).join(name);
        create_parent(&path)?;
        let up = std::iter::repeat_n("..", 2 + name.matches('/').count());
        let target: PathBuf = up.chain(["blobs", etag.as_str()]).collect();
        if fs::read_link(&path).is_ok_and(|old| old == target) {
            return Ok(());
        }
        let _ = fs::remove_file(&path);
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(&target, &path);
        #[cfg(windows)]
        let linked = std::os::windows::fs::symlink_file(&target, &path);
        // Windows allows links only in developer mode. Python then moves the blob, as we do.
        linked.or_else(|_| fs::rename(self.blob(etag), &path)).map_err(Error::writing(&path))
    }
}

fn size_and_time(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    let time = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Some(format!("{} {}", file.len(), time.unwrap_or_default().as_nanos()))
}

/// Markers only save work, so a cache that is read-only does without them.
fn write_marker(path: &Path, contents: &str) {
    if create_parent(path).is_ok() {
        let _ = fs::write(path, contents);
    }
}

pub(super) fn create_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().expect("it is a path inside the cache");
    fs::create_dir_all(parent).map_err(Error::writing(parent))?;
    Ok(parent)
}
