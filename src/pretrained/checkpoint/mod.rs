//! Reads tensors from the files that checkpoints come in. Nothing in them is ever executed.

mod pytorch;
mod safetensors;
mod shards;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::{bf16, f16};

use self::pytorch::PytorchFile;
use self::safetensors::SafetensorsFile;
use crate::error::{Error, Result};
pub(super) use shards::shard_names;

/// The forms that weights come in, best first.
pub(super) const WEIGHT_FILES: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

/// The named tensors of one model, left on disk until they are asked for.
pub(crate) struct Checkpoint {
    /// The only file, or the index of the shards.
    path: PathBuf,
    shards: Vec<(PathBuf, Box<dyn Shard>)>,
    /// Each tensor, and which shard holds it.
    tensors: BTreeMap<String, (usize, Description)>,
}

struct Description {
    shape: Vec<usize>,
    /// Any other type is kept by its name, and is an error only if the tensor is read:
    /// checkpoints also hold integer buffers, which no model needs.
    precision: std::result::Result<Precision, String>,
}

#[derive(Clone, Copy)]
enum Precision {
    F32,
    F16,
    Bf16,
}

/// One file of tensors.
trait Shard: Send + Sync {
    fn descriptions(&self) -> Vec<(String, Description)>;

    /// The text that the file's header holds under `key`.
    fn note(&self, _key: &str) -> Option<&str> {
        None
    }

    /// A range of a described tensor's row-major bytes.
    fn bytes(&self, name: &str, range: Range<usize>) -> std::io::Result<Vec<u8>>;
}

impl Checkpoint {
    /// Opens the best form of weights that the folder has.
    pub fn open(folder: &Path) -> Result<Self> {
        let found = WEIGHT_FILES.iter().map(|name| folder.join(name)).find(|path| path.exists());
        let problem =
            "it has no model.safetensors or pytorch_model.bin; copy the whole model folder";
        Self::open_file(&found.ok_or_else(|| Error::in_file(folder, problem))?)
    }

    /// Opens a `.safetensors` or `.bin` file, or a `.json` index of either.
    pub fn open_file(path: &Path) -> Result<Self> {
        let files = if has_extension(path, "json") {
            shard_names(path)?.iter().map(|name| path.with_file_name(name)).collect()
        } else {
            vec![path.to_owned()]
        };
        let (mut shards, mut tensors) = (Vec::new(), BTreeMap::new());
        for file in files {
            let shard: Box<dyn Shard> = if has_extension(&file, "safetensors") {
                Box::new(SafetensorsFile::open(&file)?)
            } else {
                Box::new(PytorchFile::open(&file)?)
            };
            for (name, description) in shard.descriptions() {
                if tensors.insert(name.clone(), (shards.len(), description)).is_some() {
                    return Err(corrupt(&file, format!("another shard also holds {name}")));
                }
            }
            shards.push((file, shard));
        }
        Ok(Self { path: path.into(), shards, tensors })
    }

    /// The text that a safetensors header holds under `key`.
    pub fn note(&self, key: &str) -> Option<&str> {
        self.shards.first()?.1.note(key)
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|(_, description)| description.shape.as_slice())
    }

    /// The file to blame for a tensor: its shard, or the main file if there is no such tensor.
    pub fn path_of(&self, name: &str) -> &Path {
        self.tensors.get(name).map_or(&self.path, |&(shard, _)| &self.shards[shard].0)
    }

    /// A range of a tensor's elements, counted in row-major order.
    pub fn read(&self, name: &str, elements: Range<usize>) -> Result<Vec<f32>> {
        let path = self.path_of(name);
        let refuse = |problem: String| Error::in_file(path, problem);
        let (shard, Description { shape, precision }) =
            self.tensors.get(name).ok_or_else(|| refuse(format!("it has no tensor {name}")))?;
        let precision = precision.as_ref().map_err(|found| {
            refuse(format!("{name} is {found}; save the weights as F32, F16 or BF16"))
        })?;
        if elements.start > elements.end || elements.end > shape.iter().product() {
            return Err(refuse(format!("{name} is {shape:?} and has no elements {elements:?}")));
        }
        let range = elements.start * precision.bytes()..elements.end * precision.bytes();
        let bytes = self.shards[*shard].1.bytes(name, range);
        let values = precision.widen(&bytes.map_err(|error| corrupt(path, error))?);
        if values.iter().any(|value| !value.is_finite()) {
            return Err(refuse(format!("{name} holds numbers that are not finite; {REMEDY}")));
        }
        Ok(values)
    }
}

impl Precision {
    fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    fn widen(self, bytes: &[u8]) -> Vec<f32> {
        let halves = bytes.as_chunks::<2>().0.iter().copied();
        match self {
            Self::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Self::F16 => halves.map(|half| f16::from_le_bytes(half).to_f32()).collect(),
            Self::Bf16 => halves.map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
        }
    }
}

const REMEDY: &str = "copy, download or train the model again";

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::in_file(path, format!("{error}; copy the whole model folder"))
}

fn corrupt(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path, format!("it is cut short or corrupt ({cause}); {REMEDY}"))
}
