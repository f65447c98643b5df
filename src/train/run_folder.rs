//! The folder of a run: its lock, and which checkpoints it keeps.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::checkpoint::Checkpoint;
use crate::atomic::{PARTIAL, StagedFile};
use crate::error::{Error, Result};
use crate::pretrained::holds_model;

const LOCK: &str = ".lock";
const CHECKPOINTS: &str = "checkpoints";

pub(super) struct RunFolder {
    pub path: PathBuf,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
    was_created: bool,
    /// This run's newest checkpoint.
    last: Option<PathBuf>,
}

impl RunFolder {
    pub fn lock(path: &Path) -> Result<Self> {
        let was_created = !path.exists();
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let lock = File::options().write(true).create(true).truncate(false).open(path.join(LOCK));
        let lock = lock.map_err(Error::writing(path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(Error::in_file(
                    path,
                    "another run is training here; stop it, or choose another folder",
                ));
            }
            Err(TryLockError::Error(error)) => {
                log::warn!(
                    "cannot lock {} ({error}), so nothing keeps a second run out",
                    path.display()
                );
            }
        }
        let folder = Self { path: path.into(), _lock: lock, was_created, last: None };
        let files = files_in(path).chain(files_in(&path.join(CHECKPOINTS)));
        files
            .filter(|(name, _)| name.starts_with(PARTIAL))
            .try_for_each(|(_, path)| remove(&path))?;
        Ok(folder)
    }

    /// Newest first.
    fn checkpoints(&self) -> Vec<PathBuf> {
        let numbered = files_in(&self.path.join(CHECKPOINTS)).filter_map(|(name, path)| {
            let step = name.strip_prefix("step-")?.strip_suffix(".safetensors")?;
            Some((step.parse::<u64>().ok()?, path))
        });
        let mut numbered: Vec<_> = numbered.collect();
        numbered.sort_unstable();
        numbered.into_iter().rev().map(|(_, path)| path).collect()
    }

    /// The newest checkpoint that is whole. If there are only damaged ones, that is an error.
    pub fn resume(&mut self) -> Result<Option<Checkpoint>> {
        let mut damage = None;
        for path in self.checkpoints() {
            match Checkpoint::open(&path) {
                Ok(checkpoint) => {
                    damage.inspect(|error| {
                        log::warn!("going back to an earlier checkpoint, because of {error}")
                    });
                    self.last = Some(path);
                    return Ok(Some(checkpoint));
                }
                Err(error @ Error::File { .. }) => damage = damage.or(Some(error)),
                Err(other) => return Err(other),
            }
        }
        damage.map_or(Ok(None), Err)
    }

    /// Refuses a new run where it would replace an earlier one's results.
    pub fn require_unused(&self) -> Result<()> {
        let problem = if !self.checkpoints().is_empty() {
            "it already holds a run; choose another folder, or pass --resume or --overwrite"
        } else if holds_model(&self.path) {
            "it already holds a model; choose another folder, or pass --overwrite"
        } else {
            return Ok(());
        };
        Err(Error::in_file(&self.path, problem))
    }

    /// So that a later `--resume` cannot take an overwritten run for this one.
    pub fn remove_checkpoints(&self) -> Result<()> {
        self.checkpoints().iter().try_for_each(|old| remove(old))
    }

    /// `stage` is given a folder and a name. Of the other checkpoints, only this run's last stays.
    pub fn add_checkpoint(
        &mut self,
        step: usize,
        stage: impl FnOnce((&Path, &str)) -> Result<StagedFile>,
    ) -> Result<()> {
        let (folder, name) = (self.path.join(CHECKPOINTS), format!("step-{step}.safetensors"));
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        let (staged, path) = (stage((&folder, &name))?, folder.join(&name));
        if self.last.as_ref() != Some(&path) {
            let mut others =
                self.checkpoints().into_iter().filter(|old| self.last.as_ref() != Some(old));
            others.try_for_each(|old| remove(&old))?;
        }
        staged.commit()?;
        self.last = Some(path);
        Ok(())
    }
}

/// A run that wrote nothing leaves no folder behind.
impl Drop for RunFolder {
    fn drop(&mut self) {
        if self.was_created && files_in(&self.path).all(|(name, _)| name == LOCK) {
            let _ = fs::remove_file(self.path.join(LOCK)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}

/// Names and paths. A folder that is not there has none.
fn files_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path()))
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::writing(path))
}
