//! What the readers of the two formats have in common.

use std::ops::Range;
use std::path::Path;

use half::{bf16, f16};

use crate::error::{Error, ErrorKind};

/// One file of tensors.
pub(super) trait Shard: Send + Sync {
    /// Each tensor's name, shape and type.
    fn tensors(&self) -> Vec<(String, TensorHeader)>;

    /// The value of `key` in the file's metadata.
    fn metadata(&self, _key: &str) -> Option<&str> {
        None
    }

    /// Reads a range of a tensor's bytes, in row-major order.
    fn bytes(&self, name: &str, range: Range<usize>) -> std::io::Result<Vec<u8>>;
}

pub(super) struct TensorHeader {
    pub shape: Vec<usize>,
    /// `Err` holds the name of any other type. That is an error only if the tensor is read, because
    /// weight files also hold integer buffers that no model needs.
    pub dtype: Result<FloatType, String>,
}

#[derive(Clone, Copy)]
pub(super) enum FloatType {
    F32,
    F16,
    Bf16,
}

impl FloatType {
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    /// Converts little-endian values of this type.
    pub fn to_f32(self, bytes: &[u8]) -> Vec<f32> {
        let halves = bytes.as_chunks::<2>().0.iter().copied();
        match self {
            Self::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Self::F16 => halves.map(|half| f16::from_le_bytes(half).to_f32()).collect(),
            Self::Bf16 => halves.map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
        }
    }
}

pub(super) const REMEDY: &str = "copy, download or train the model again";

pub(super) fn corrupt(
    path: &Path,
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> Error {
    let cause = cause.into();
    let problem = format!("it is cut short or corrupt ({cause}); {REMEDY}");
    Error::file(ErrorKind::Corrupt, path, problem).caused_by(cause)
}
