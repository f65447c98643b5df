//! A file from `torch.save`, as a ZIP archive or as the older stream. Its pickle is parsed as data.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use pytorch_reader::{DType, PytorchReader, Tensor};

use super::shard::{FloatType, Shard, TensorHeader, corrupt};
use crate::error::Result;

pub(super) struct PytorchFile {
    tensors: HashMap<String, Tensor>,
    file_bytes: u64,
    /// The name and bytes of the tensor whose ranges are being read. A tensor must be read whole,
    /// because it may be strided and its checksum covers all of it, so it is cached between ranges.
    partly_read: Mutex<Option<(String, Vec<u8>)>>,
}

impl PytorchFile {
    pub fn open(path: &Path, file_bytes: u64) -> Result<Self> {
        let tensors =
            PytorchReader::new(path).map_err(|error| corrupt(path, error))?.into_tensors();
        if tensors.is_empty() {
            return Err(corrupt(path, "it holds no tensors"));
        }
        Ok(Self { tensors, file_bytes, partly_read: Mutex::default() })
    }
}

impl Shard for PytorchFile {
    fn tensors(&self) -> Vec<(String, TensorHeader)> {
        let tensors = self.tensors.iter().map(|(name, tensor)| {
            let dtype = match tensor.dtype() {
                DType::F32 => Ok(FloatType::F32),
                DType::F16 => Ok(FloatType::F16),
                DType::BF16 => Ok(FloatType::Bf16),
                other => Err(format!("{other:?}")),
            };
            (name.clone(), TensorHeader { shape: tensor.shape().to_vec(), dtype })
        });
        tensors.collect()
    }

    fn bytes(&self, name: &str, range: Range<usize>) -> io::Result<Vec<u8>> {
        let tensor = self.tensors.get(name).ok_or(io::ErrorKind::NotFound)?;
        // With a stride of zero, a few bytes could claim gigabytes.
        if tensor.byte_len() as u64 > self.file_bytes {
            return Err(io::Error::other(format!("{name} is larger than its file")));
        }
        let mut partly_read = self.partly_read.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = match partly_read.take() {
            Some((cached_name, bytes)) if cached_name == name => bytes,
            _ => tensor.read()?,
        };
        if range.len() == whole.len() {
            return Ok(whole);
        }
        let part = whole.get(range.clone()).ok_or(io::ErrorKind::UnexpectedEof)?.to_vec();
        *partly_read = (range.end < whole.len()).then(|| (name.to_owned(), whole));
        Ok(part)
    }
}
