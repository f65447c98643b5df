//! Finds each tensor in its shard, and reads it as f32.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::index::shard_names;
use super::safetensors::SafetensorsFile;
use super::shard::{REMEDY, Shard, TensorHeader, corrupt};
use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;
use crate::pretrained::file_names::WEIGHT_FILES;

/// The named tensors of one model. A tensor's values are read only when they are asked for.
pub(crate) struct WeightFile {
    /// The only file, or the index of the shards.
    path: PathBuf,
    shards: Vec<(PathBuf, Box<dyn Shard>)>,
    /// For each tensor's name: the index of its shard, and its shape and type.
    tensors: BTreeMap<String, (usize, TensorHeader)>,
}

impl WeightFile {
    /// Opens the first of [`WEIGHT_FILES`] that the model has.
    pub fn find(files: &ModelFiles) -> Result<Self> {
        match WEIGHT_FILES.into_iter().find(|name| files.contains(name)) {
            Some(name) => Self::open(files, name),
            None => Err(Error::file(
                ErrorKind::NotFound,
                files.location(),
                "it has no model.safetensors or pytorch_model.bin; copy the whole model folder",
            )),
        }
    }

    #[cfg(test)]
    pub fn open_path(path: &Path) -> Result<Self> {
        let folder = ModelFiles::folder(path.parent().unwrap_or(path));
        Self::open(&folder, &path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Opens a `.safetensors` or `.bin` file, or a `.json` index of such files.
    pub fn open(files: &ModelFiles, name: &str) -> Result<Self> {
        let mut shards = Vec::new();
        let mut tensors = BTreeMap::new();
        for shard_name in shard_names(files, name)? {
            let shard = open_shard(files, &shard_name)?;
            let path = files.path(&shard_name);
            for (name, header) in shard.tensors() {
                if tensors.insert(name.clone(), (shards.len(), header)).is_some() {
                    return Err(corrupt(&path, format!("another shard also holds {name}")));
                }
            }
            shards.push((path, shard));
        }
        Ok(Self { path: files.path(name), shards, tensors })
    }

    /// The value of `key` in a safetensors header's metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.shards.first()?.1.metadata(key)
    }

    /// The tensors' names, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|(_, header)| header.shape.as_slice())
    }

    /// An error for a tensor that is missing, unexpected, or not of the shape that the config implies.
    pub fn mismatch(&self, name: &str, problem: &str) -> Error {
        Error::file(
            ErrorKind::Corrupt,
            self.path_of(name),
            format!("{problem}; the weights and config.json are not of the same model"),
        )
    }

    /// The file to name in an error about a tensor: its shard, or the main file if it is missing.
    pub fn path_of(&self, name: &str) -> &Path {
        self.tensors.get(name).map_or(&self.path, |&(shard, _)| &self.shards[shard].0)
    }

    /// Reads a range of a tensor's elements, counted in row-major order, as f32.
    pub fn read(&self, name: &str, elements: Range<usize>) -> Result<Vec<f32>> {
        let path = self.path_of(name);
        let invalid = |problem: String| Error::file(ErrorKind::Corrupt, path, problem);
        let (shard, TensorHeader { shape, dtype }) =
            self.tensors.get(name).ok_or_else(|| invalid(format!("it has no tensor {name}")))?;
        let dtype = dtype.as_ref().map_err(|found| {
            let problem = format!("{name} is {found}; save the weights as F32, F16 or BF16");
            Error::file(ErrorKind::Unsupported, path, problem)
        })?;
        if elements.start > elements.end || elements.end > shape.iter().product() {
            return Err(invalid(format!("{name} is {shape:?} and has no elements {elements:?}")));
        }
        let range = elements.start * dtype.bytes()..elements.end * dtype.bytes();
        let bytes = self.shards[*shard].1.bytes(name, range);
        let values = dtype.to_f32(&bytes.map_err(|error| corrupt(path, error))?);
        if values.iter().any(|value| !value.is_finite()) {
            return Err(invalid(format!("{name} holds numbers that are not finite; {REMEDY}")));
        }
        Ok(values)
    }
}

fn open_shard(files: &ModelFiles, name: &str) -> Result<Box<dyn Shard>> {
    if name.ends_with(".safetensors") {
        return Ok(Box::new(SafetensorsFile::open(files, name)?));
    }
    // The PyTorch reader takes only a path.
    #[cfg(not(target_family = "wasm"))]
    if let Some(path) = files.path_on_disk(name) {
        let (_, file_bytes) = files.open(name)?;
        return Ok(Box::new(super::pytorch::PytorchFile::open(&path, file_bytes)?));
    }
    let problem = "PyTorch's format loads only from a folder; convert the weights to safetensors";
    Err(Error::file(ErrorKind::Unsupported, &files.path(name), problem))
}
