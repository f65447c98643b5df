//! The files of one model, by name: a folder on disk, or bytes that the caller already holds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};

/// The contents of one file: a buffer or a memory map. Cloning copies no bytes.
#[derive(Clone)]
pub(crate) struct FileBytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl FileBytes {
    pub fn new(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(bytes))
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Where a model's config, tokenizer and weights are read from. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct ModelFiles {
    /// The folder, or a label for files in memory.
    location: PathBuf,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    #[cfg(not(target_family = "wasm"))]
    Folder,
    Memory(Arc<BTreeMap<String, FileBytes>>),
}

impl ModelFiles {
    /// The files in a folder. Nothing is read until a file is asked for.
    #[cfg(not(target_family = "wasm"))]
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self { location: path.into(), storage: Storage::Folder }
    }

    /// Files in memory, as `(name, contents)`. Messages show `label` in place of a folder.
    pub fn in_memory(
        label: impl Into<PathBuf>,
        files: impl IntoIterator<Item = (String, FileBytes)>,
    ) -> Self {
        let storage = Storage::Memory(Arc::new(files.into_iter().collect()));
        Self { location: label.into(), storage }
    }

    /// The folder or the label, for messages about the model as a whole.
    pub fn location(&self) -> &Path {
        &self.location
    }

    /// The path that messages show for a file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.location.join(name)
    }

    /// Whether there is a file with this name.
    pub fn contains(&self, name: &str) -> bool {
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder => self.path(name).exists(),
            Storage::Memory(files) => files.contains_key(name),
        }
    }

    /// A copy of a small file, such as a config or a vocabulary. A file over the limit is an error.
    pub fn read(&self, name: &str, max_mebibytes: u64) -> Result<Vec<u8>> {
        let check_size = |size: u64| {
            if size <= max_mebibytes << 20 {
                return Ok(());
            }
            let problem = format!(
                "it has {size} bytes, and the limit is {max_mebibytes} MiB; \
                 it is not the file that a model needs here"
            );
            Err(Error::in_file(&self.path(name), problem))
        };
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder => {
                check_size(self.size_on_disk(name)?)?;
                std::fs::read(self.path(name)).map_err(|error| self.unreadable(name, error))
            }
            Storage::Memory(_) => {
                let bytes = self.map(name)?;
                check_size(bytes.len() as u64)?;
                Ok(bytes.to_vec())
            }
        }
    }

    /// A large file, such as the weights, without copying it. A file on disk is memory-mapped.
    pub fn map(&self, name: &str) -> Result<FileBytes> {
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder => {
                self.size_on_disk(name)?;
                let unreadable = |error| self.unreadable(name, error);
                let file = std::fs::File::open(self.path(name)).map_err(unreadable)?;
                // SAFETY: the file must not change while it is mapped. wgformer and the Hugging Face
                // cache replace a file by renaming a new one over it, which leaves the map intact.
                let map = unsafe { memmap2::Mmap::map(&file) }.map_err(unreadable)?;
                Ok(FileBytes::new(map))
            }
            Storage::Memory(files) => {
                let missing = || self.unreadable(name, "there is no such file");
                files.get(name).cloned().ok_or_else(missing)
            }
        }
    }

    /// Refuses anything but a regular file, because reading a pipe or a device might never end.
    #[cfg(not(target_family = "wasm"))]
    fn size_on_disk(&self, name: &str) -> Result<u64> {
        let metadata = self.path(name).metadata().map_err(|error| self.unreadable(name, error))?;
        if !metadata.is_file() {
            return Err(self.unreadable(name, "it is not a regular file"));
        }
        Ok(metadata.len())
    }

    fn unreadable(&self, name: &str, cause: impl Display) -> Error {
        Error::in_file(&self.path(name), format!("{cause}; copy the whole model folder"))
    }
}
