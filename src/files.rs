//! The files of one model, by name: a folder on disk, or bytes that the caller already holds.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read, Seek};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};

/// How some files start that are mistaken for a model's file, and what to do about each.
const PLACEHOLDERS: [(&str, &str); 4] = [
    (
        "version https://git-lfs.github.com/spec/",
        "it is a Git LFS pointer, not the file itself; install Git LFS, and run `git lfs pull`",
    ),
    ("/annex/objects/", "it is a git-annex pointer, not the file itself; run `git annex get`"),
    ("<!doctype html", "it is a web page, not the file itself; download the file again"),
    ("<html", "it is a web page, not the file itself; download the file again"),
];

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

pub(crate) trait ReadSeek: Read + Seek + Send {}
impl<T: Read + Seek + Send> ReadSeek for T {}

/// A file on disk or in memory, from which ranges of bytes can be read.
pub(crate) type OpenFile = Box<dyn ReadSeek>;

/// A model's config, tokenizer and weights, as named files in memory. Cloning copies no bytes.
///
/// ```no_run
/// use wgformer::{Device, ModelFiles, Translator};
///
/// # fn fetch(name: &str) -> Vec<u8> { Vec::new() }
/// let names = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"];
/// let files = ModelFiles::from_bytes(names.map(|name| (name, fetch(name))));
/// let translator = Translator::from_files(&Device::new()?, &files, &Default::default())?;
/// # Ok::<(), wgformer::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFiles {
    /// What messages call the model: its folder, its id or a label.
    location: PathBuf,
    storage: Storage,
    /// For an adapter, its base model, which supplies every file that the adapter lacks.
    base: Option<Box<ModelFiles>>,
}

#[derive(Clone)]
enum Storage {
    #[cfg(not(target_family = "wasm"))]
    Folder(PathBuf),
    Memory(Arc<BTreeMap<String, FileBytes>>),
}

impl ModelFiles {
    /// Takes each file's name and its contents, such as a `Vec<u8>` or a `&'static [u8]`.
    ///
    /// The names are those in the model's folder, with `/` after a subfolder, as in
    /// `1_Pooling/config.json`. Give every JSON and tokenizer file that the model has: one that is
    /// left out, such as `generation_config.json`, changes the results. The weights must be
    /// safetensors.
    pub fn from_bytes<N, B>(files: impl IntoIterator<Item = (N, B)>) -> Self
    where
        N: Into<String>,
        B: AsRef<[u8]> + Send + Sync + 'static,
    {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), FileBytes::new(bytes)));
        Self {
            location: "<memory>".into(),
            storage: Storage::Memory(Arc::new(files.collect())),
            base: None,
        }
    }

    /// The files in a folder. Nothing is read until a file is asked for.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn folder(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { location: path.clone(), storage: Storage::Folder(path), base: None }
    }

    /// These files, and those of `base` that have other names.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn over(self, base: Self) -> Self {
        Self { base: Some(base.into()), ..self }
    }

    /// The files to read `name` from: the base model's if only those have it, and otherwise these.
    fn holder(&self, name: &str) -> &Self {
        match &self.base {
            Some(base) if !self.has_own(name) && base.contains(name) => base,
            _ => self,
        }
    }

    /// Makes messages call the model `label`, such as the address that it came from.
    #[must_use]
    pub fn labelled(self, label: impl Into<PathBuf>) -> Self {
        Self { location: label.into(), ..self }
    }

    /// The files under a relative path, named without it. An empty path gives the same files.
    pub(crate) fn subfolder(&self, path: &str) -> Self {
        let path = path.trim_end_matches('/');
        if path.is_empty() {
            return self.clone();
        }
        let storage = match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder(folder) => Storage::Folder(folder.join(path)),
            Storage::Memory(files) => {
                let inside = files.iter().filter_map(|(name, bytes)| {
                    Some((name.strip_prefix(path)?.strip_prefix('/')?.to_owned(), bytes.clone()))
                });
                Storage::Memory(Arc::new(inside.collect()))
            }
        };
        let base = self.base.as_ref().map(|base| base.subfolder(path).into());
        Self { location: self.location.join(path), storage, base }
    }

    /// The folder or the label, for messages about the model as a whole.
    pub(crate) fn location(&self) -> &Path {
        &self.location
    }

    /// The path that messages show for a file.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.holder(name).location.join(name)
    }

    /// Where a file really is, unless it is in memory.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn path_on_disk(&self, name: &str) -> Option<PathBuf> {
        match &self.holder(name).storage {
            Storage::Folder(folder) => Some(folder.join(name)),
            Storage::Memory(_) => None,
        }
    }

    /// Whether there is a file with this name. A broken link counts, so that reading it is an error
    /// and an optional file is not silently skipped.
    pub(crate) fn contains(&self, name: &str) -> bool {
        self.holder(name).has_own(name)
    }

    fn has_own(&self, name: &str) -> bool {
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder(folder) => folder.join(name).symlink_metadata().is_ok(),
            Storage::Memory(files) => files.contains_key(name),
        }
    }

    /// The names of the files and subfolders.
    pub(crate) fn names(&self) -> Vec<String> {
        [self.own_names(), self.base.as_deref().map(Self::names).unwrap_or_default()].concat()
    }

    fn own_names(&self) -> Vec<String> {
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder(folder) => {
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
            }
            Storage::Memory(files) => files.keys().cloned().collect(),
        }
    }

    /// A copy of a small file, such as a config or a vocabulary. A file over the limit is an error.
    pub(crate) fn read(&self, name: &str, max_mebibytes: u64) -> Result<Vec<u8>> {
        let (mut file, size) = self.open(name)?;
        if size > max_mebibytes << 20 {
            let problem = format!(
                "it has {size} bytes, and the limit is {max_mebibytes} MiB; \
                 it is not the file that a model needs here"
            );
            return Err(Error::file(ErrorKind::Corrupt, &self.path(name), problem));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        file.read_to_end(&mut bytes).map_err(|error| self.unreadable(name, error))?;
        Ok(bytes)
    }

    /// Opens a file of any size, and gives its size in bytes.
    pub(crate) fn open(&self, name: &str) -> Result<(OpenFile, u64)> {
        let unreadable = |error| self.unreadable(name, error);
        let (mut file, size) = self.holder(name).open_unchecked(name).map_err(unreadable)?;
        let mut start = Vec::new();
        file.by_ref().take(64).read_to_end(&mut start).map_err(unreadable)?;
        file.rewind().map_err(unreadable)?;
        let start = start.trim_ascii_start().to_ascii_lowercase();
        match PLACEHOLDERS.iter().find(|(text, _)| start.starts_with(text.as_bytes())) {
            Some((_, problem)) => Err(Error::file(ErrorKind::Corrupt, &self.path(name), problem)),
            None => Ok((file, size)),
        }
    }

    fn open_unchecked(&self, name: &str) -> io::Result<(OpenFile, u64)> {
        let missing = |problem| io::Error::new(io::ErrorKind::NotFound, problem);
        match &self.storage {
            #[cfg(not(target_family = "wasm"))]
            Storage::Folder(folder) => {
                let path = folder.join(name);
                if path.is_symlink() && matches!(path.try_exists(), Ok(false)) {
                    return Err(missing("it is a link to a file that is not there"));
                }
                let metadata = path.metadata()?;
                // Reading a pipe or a device might never end.
                if !metadata.is_file() {
                    return Err(io::Error::other("it is not a regular file"));
                }
                Ok((Box::new(std::fs::File::open(path)?), metadata.len()))
            }
            Storage::Memory(files) => {
                let bytes = files.get(name).ok_or_else(|| missing("there is no such file"))?;
                Ok((Box::new(io::Cursor::new(bytes.clone())), bytes.len() as u64))
            }
        }
    }

    fn unreadable(&self, name: &str, cause: io::Error) -> Error {
        let remedy = match cause.kind() {
            io::ErrorKind::PermissionDenied => "check its permissions",
            _ => "copy the whole model folder",
        };
        Error::in_file(&self.path(name), format!("{cause}; {remedy}")).caused_by(cause)
    }
}

/// Maps a whole file into memory.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn map_file(path: &Path) -> io::Result<FileBytes> {
    let file = std::fs::File::open(path)?;
    // SAFETY: the file must not change while it is mapped. wgformer replaces a file by renaming a
    // new one over it, which leaves the map intact.
    Ok(FileBytes::new(unsafe { memmap2::Mmap::map(&file) }?))
}

impl fmt::Debug for ModelFiles {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("ModelFiles").field(&self.names()).finish()
    }
}
