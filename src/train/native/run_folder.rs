//! The folder of a run: its lock, its checkpoints, its model and its report.

use std::fs::{self, File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::disk_cache::{DiskCache, is_partial};
use crate::atomic::{LOCK, StagedFile};
use crate::error::{Error, ErrorKind, Result, require};
use crate::files::ModelFiles;
use crate::gpu::block_on;
use crate::kernels::{Device, WeightFormat};
use crate::pretrained::{LoadOptions, Model, Purpose, holds_model, model_files};
use crate::train::checkpoint::{Checkpoint, NewCheckpoint};
use crate::train::data::DataCache;
use crate::train::report::{METRICS_FILE, REPORT_FILE, is_our_metrics, is_our_report};
use crate::train::run::Storage;

const CHECKPOINTS: &str = "checkpoints";

pub(super) struct RunFolder {
    path: PathBuf,
    /// The system releases the lock when the process ends, even if it is killed.
    _lock: File,
    was_created: bool,
    cache: DiskCache,
    /// The file name of this run's newest checkpoint.
    newest: Option<String>,
}

impl RunFolder {
    /// Creates the folder if need be, and removes the temporary files that a killed run left.
    pub fn lock(path: &Path, device: &Device) -> Result<Self> {
        let was_created = !path.exists();
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let lock = File::options().write(true).create(true).truncate(false).open(path.join(LOCK));
        let lock = lock.map_err(Error::writing(path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let problem = "another run is training here; stop it, or choose another folder";
                return Err(Error::file(ErrorKind::AlreadyExists, path, problem));
            }
            Err(TryLockError::Error(error)) => log::warn!(
                "cannot lock {} ({error}), so nothing keeps a second run out",
                path.display()
            ),
        }
        let cache = DiskCache::new(device, path);
        let run = Self { path: path.into(), _lock: lock, was_created, cache, newest: None };
        for folder in [path, &run.checkpoint_folder()] {
            let mut partial = file_names(folder).filter(|name| is_partial(name));
            partial.try_for_each(|name| remove(&folder.join(name)))?;
        }
        Ok(run)
    }

    fn checkpoint_folder(&self) -> PathBuf {
        self.path.join(CHECKPOINTS)
    }

    /// The checkpoints' file names, newest first.
    fn checkpoints(&self) -> Vec<String> {
        let numbered = file_names(&self.checkpoint_folder()).filter_map(|name| {
            let step = name.strip_prefix("step-")?.strip_suffix(".safetensors")?;
            Some((step.parse::<u64>().ok()?, name))
        });
        let mut numbered: Vec<_> = numbered.collect();
        numbered.sort_unstable();
        numbered.into_iter().rev().map(|(_, name)| name).collect()
    }

    /// The newest checkpoint that is intact. If there are only damaged ones, that is an error.
    pub fn newest_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        let files = ModelFiles::folder(self.checkpoint_folder());
        let mut damage = None;
        for name in self.checkpoints() {
            match Checkpoint::open(&files, &name) {
                Ok(checkpoint) => {
                    if let Some(error) = damage {
                        log::warn!("going back to the earlier checkpoint {name}: {error}");
                    }
                    self.newest = Some(name);
                    return Ok(Some(checkpoint));
                }
                Err(error @ Error::File { .. }) => damage = damage.or(Some(error)),
                Err(other) => return Err(other),
            }
        }
        damage.map_or(Ok(None), Err)
    }

    /// Refuses to start a new run where it would replace an earlier one's results.
    pub fn require_unused(&self) -> Result<()> {
        let problem = if !self.checkpoints().is_empty() {
            "it already holds a run; choose another folder, or set `resume` or `overwrite`"
        } else if holds_model(&self.path) {
            "it already holds a model; choose another folder, or set `overwrite`"
        } else {
            return Ok(());
        };
        Err(Error::file(ErrorKind::AlreadyExists, &self.path, problem))
    }

    /// Refuses a folder in which someone else's file has the name of our metrics or our report.
    pub fn require_no_foreign_files(&self) -> Result<()> {
        let ours =
            [(METRICS_FILE, is_our_metrics as fn(&str) -> bool), (REPORT_FILE, is_our_report)];
        for (name, is_ours) in ours {
            let path = self.path.join(name);
            // Renaming cannot replace a folder.
            let is_replaced = path.symlink_metadata().is_ok_and(|file| !file.is_dir());
            if is_replaced && !start_of(&path).is_some_and(|start| is_ours(&start)) {
                let problem = "wgformer did not write this file, and training would replace it; \
                               move it, choose another folder, or set `overwrite`";
                return Err(Error::file(ErrorKind::AlreadyExists, &path, problem));
            }
        }
        Ok(())
    }

    /// Refuses an input file that the run would replace or remove, even with `overwrite`.
    pub fn require_not_an_output(&self, input: &Path) -> Result<()> {
        let (Ok(real_input), Ok(folder)) = (input.canonicalize(), self.path.canonicalize()) else {
            return Ok(());
        };
        if model_files()
            .chain([METRICS_FILE, REPORT_FILE])
            .any(|name| folder.join(name) == real_input)
        {
            let problem = "training reads this file, and would replace it with its own; \
                           rename it, or choose another folder";
            return Err(Error::file(ErrorKind::AlreadyExists, input, problem));
        }
        Ok(())
    }

    fn remove_checkpoints_except(&self, kept: Option<&String>) -> Result<()> {
        let mut others = self.checkpoints().into_iter().filter(|name| Some(name) != kept);
        others.try_for_each(|name| remove(&self.checkpoint_folder().join(name)))
    }
}

impl Storage for RunFolder {
    fn title(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into()
    }

    fn data_cache(&self) -> &impl DataCache {
        &self.cache
    }

    async fn load_base_model(
        &self,
        device: &Device,
        name: &Path,
        options: &LoadOptions,
        purpose: Purpose,
    ) -> Result<(Model, String)> {
        let files = options.locate(device, name, purpose)?;
        require!(
            name.canonicalize().ok() != self.path.canonicalize().ok(),
            "the output folder holds the model in `from`, which a run needs unchanged; choose \
             another"
        );
        let model = Model::load(device, &files, WeightFormat::F32, purpose).await?;
        let absolute = std::path::absolute(name).ok().filter(|path| path.is_dir());
        Ok((model, absolute.as_deref().unwrap_or(name).display().to_string()))
    }

    fn remove_checkpoints(&mut self) -> Result<()> {
        self.remove_checkpoints_except(None)
    }

    /// Keeps two checkpoints: the new one, and this run's one before it.
    async fn save_checkpoint(&mut self, checkpoint: NewCheckpoint<'_>) -> Result<()> {
        let folder = self.checkpoint_folder();
        let name = format!("step-{}.safetensors", checkpoint.state.step);
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        let staged = StagedFile::new(&folder, &name, |file| block_on(checkpoint.write(file)))?;
        if self.newest.as_ref() != Some(&name) {
            self.remove_checkpoints_except(self.newest.as_ref())?;
        }
        staged.commit()?;
        self.newest = Some(name);
        Ok(())
    }

    fn has_model(&self) -> bool {
        holds_model(&self.path)
    }

    async fn save_model(&mut self, model: &Model) -> Result<()> {
        model.save(&self.path)
    }

    fn save_report(&mut self, metrics: &str, page: &str) -> Result<()> {
        StagedFile::with_bytes(&self.path, METRICS_FILE, metrics)?.commit()?;
        StagedFile::with_bytes(&self.path, REPORT_FILE, page)?.commit()
    }
}

/// A run that wrote nothing leaves no folder behind.
impl Drop for RunFolder {
    fn drop(&mut self) {
        if self.was_created && file_names(&self.path).all(|name| name == LOCK) {
            let _ = fs::remove_file(self.path.join(LOCK)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}

/// A folder that does not exist has none.
fn file_names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into())
}

/// The first 64 KiB of a regular file.
fn start_of(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut start = Vec::new();
    File::open(path).ok()?.take(1 << 16).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into())
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::writing(path))
}
