//! A file from `torch.save`, as a ZIP archive or as the older stream. Its pickle is parsed as data.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use pytorch_reader::{DType, PytorchReader, Tensor};

use super::{Description, Precision, Shard, corrupt, unreadable};
use crate::error::Result;

pub(super) struct PytorchFile {
    tensors: HashMap<String, Tensor>,
    file_bytes: u64,
    /// A tensor is read whole, since it may be strided and its checksum covers all of it.
    /// It waits here, with its name, from the first range that is asked for until its last.
    partly_read: Mutex<Option<(String, Vec<u8>)>>,
}

impl PytorchFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file_bytes = path.metadata().map_err(unreadable(path))?.len();
        let tensors =
            PytorchReader::new(path).map_err(|error| corrupt(path, error))?.into_tensors();
        if tensors.is_empty() {
            return Err(corrupt(path, "it holds no tensors"));
        }
        Ok(Self { tensors, file_bytes, partly_read: Mutex::default() })
    }
}

impl Shard for PytorchFile {
    fn descriptions(&self) -> Vec<(String, Description)> {
        let tensors = self.tensors.iter().map(|(name, tensor)| {
            let precision = match tensor.dtype() {
                DType::F32 => Ok(Precision::F32),
                DType::F16 => Ok(Precision::F16),
                DType::BF16 => Ok(Precision::Bf16),
                other => Err(format!("{other:?}")),
            };
            (name.clone(), Description { shape: tensor.shape().to_vec(), precision })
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
        let kept = partly_read.take().filter(|(kept, _)| kept == name);
        let whole = kept.map_or_else(|| tensor.read(), |(_, bytes)| Ok(bytes))?;
        if range.len() == whole.len() {
            return Ok(whole);
        }
        let part = whole.get(range.clone()).ok_or(io::ErrorKind::UnexpectedEof)?.to_vec();
        *partly_read = (range.end < whole.len()).then(|| (name.to_owned(), whole));
        Ok(part)
    }
}
