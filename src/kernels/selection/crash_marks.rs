//! Remembers a shader that crashed or hung the driver.
//!
//! Before a shader first runs, a file that names it is written to the cache folder, and locked. It
//! is deleted when the trial ends. So a file that nobody has locked was left by a process that died
//! in a trial, and later processes avoid that variant.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::cache_folder::{CacheFile, CacheFolder, Ignored};
use crate::gpu::lock;

/// A trial that is interrupted after this long counts as a hang.
const HANG: Duration = Duration::from_secs(60);

/// The marks of this process's running trials, and when each began. `None` once it is exiting.
static RUNNING: Mutex<Option<Vec<(PathBuf, Instant)>>> = Mutex::new(Some(Vec::new()));

/// Call this before ending the process on purpose, as a Ctrl-C handler does.
///
/// A shader is checked before its first use on a driver. If the process dies during that check,
/// later runs take the shader to have crashed the driver, and use a slower one. After this call
/// they do not, unless the check had hung for a minute.
pub fn prepare_for_exit() {
    let mut running = lock(&RUNNING);
    for (path, started) in running.take().unwrap_or_default() {
        if started.elapsed() < HANG {
            let _ = fs::remove_file(path);
        }
    }
}

/// The mark of a running trial. Dropping it deletes the file, except in a panic.
pub(crate) struct CrashMark {
    path: PathBuf,
    /// Holds the lock.
    file: File,
    is_kept: bool,
}

impl CrashMark {
    /// `trial` is the key of what is about to run.
    pub(super) fn write(folder: &CacheFolder, trial: &str) -> io::Result<Self> {
        fs::create_dir_all(&folder.path)?;
        let mut running = lock(&RUNNING);
        let trials = running.as_mut().ok_or(io::ErrorKind::Interrupted)?;
        let prefix = mark_prefix(folder);
        let mut builder = tempfile::Builder::new();
        let create = |path: &Path| File::create_new(path);
        let created = builder.prefix(&prefix).suffix(".json").make_in(&folder.path, create)?;
        let (file, path) = created.keep()?;
        trials.push((path.clone(), Instant::now()));
        drop(running);

        let mut mark = Self { path, file, is_kept: false };
        // The file stays empty until it is locked, so no other process takes it for a crash.
        mark.file.lock()?;
        mark.file.write_all(&folder.stamped(trial))?;
        // A hung driver may take the whole machine down.
        mark.file.sync_all()?;
        Ok(mark)
    }

    /// Leaves the file, for a trial that took the device down but not the process.
    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for CrashMark {
    fn drop(&mut self) {
        if !self.is_kept && !std::thread::panicking() {
            let _ = fs::remove_file(&self.path);
        }
        if let Some(trials) = lock(&RUNNING).as_mut() {
            trials.retain(|(path, _)| *path != self.path);
        }
    }
}

/// A mark that a dead process left.
pub(super) struct Crash {
    pub trial: String,
    pub path: PathBuf,
}

fn mark_prefix(folder: &CacheFolder) -> String {
    format!("{}.trial-", folder.file_prefix())
}

/// Also deletes the marks that were left under another driver, system or version.
pub(super) fn find_crashes(folder: &CacheFolder) -> Vec<Crash> {
    let prefix = mark_prefix(folder);
    let mut crashes = Vec::new();
    for entry in fs::read_dir(&folder.path).into_iter().flatten().flatten() {
        if !entry.file_name().to_string_lossy().starts_with(&prefix) {
            continue;
        }
        let path = entry.path();
        let Some(bytes) = read_if_unlocked(&path) else { continue };
        match folder.parse(&path, &bytes, CacheFile::Checked) {
            Ok(trial) => crashes.push(Crash { trial, path }),
            Err(Ignored { stale: Some(_), .. }) => _ = fs::remove_file(path),
            // Its process may be about to lock it.
            Err(Ignored { stale: None, .. }) => {}
        }
    }
    crashes
}

fn read_if_unlocked(path: &Path) -> Option<Vec<u8>> {
    let file = File::open(path).ok()?;
    file.try_lock_shared().ok()?;
    // By its path, because a trial that has just ended deleted the file before unlocking it.
    fs::read(path).ok()
}
