//! A safetensors file: the length of a JSON header, the header, and the tensors end to end.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::shard::{FloatType, Shard, TensorHeader, corrupt};
use crate::error::Result;
use crate::files::{ModelFiles, OpenFile};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(super) struct SafetensorsFile {
    file: Mutex<OpenFile>,
    header: Metadata,
    data_start: u64,
}

impl SafetensorsFile {
    pub fn open(files: &ModelFiles, name: &str) -> Result<Self> {
        let (file, file_bytes) = files.open(name)?;
        Self::read_header(file, file_bytes).map_err(|error| corrupt(&files.path(name), error))
    }

    fn read_header(mut file: OpenFile, file_bytes: u64) -> io::Result<Self> {
        let mut length = [0; size_of::<u64>()];
        file.read_exact(&mut length)?;
        let header_bytes = u64::from_le_bytes(length);
        if header_bytes > MAX_HEADER_BYTES.min(file_bytes) {
            return Err(io::Error::other(format!("its header claims {header_bytes} bytes")));
        }
        let mut json = vec![0; header_bytes as usize];
        file.read_exact(&mut json)?;
        // Parsing also checks that the tensors' shapes and offsets cover the data with no gap or overlap.
        let header: Metadata = serde_json::from_slice(&json)?;
        let data_start = length.len() as u64 + header_bytes;
        let expected = data_start.saturating_add(header.data_len() as u64);
        if file_bytes != expected {
            return Err(io::Error::other(format!("it has {file_bytes} bytes, not {expected}")));
        }
        Ok(Self { file: Mutex::new(file), header, data_start })
    }
}

impl Shard for SafetensorsFile {
    fn tensors(&self) -> Vec<(String, TensorHeader)> {
        let tensors = self.header.tensors().into_iter().map(|(name, tensor)| {
            let dtype = match tensor.dtype {
                Dtype::F32 => Ok(FloatType::F32),
                Dtype::F16 => Ok(FloatType::F16),
                Dtype::BF16 => Ok(FloatType::Bf16),
                other => Err(other.to_string()),
            };
            (name, TensorHeader { shape: tensor.shape.clone(), dtype })
        });
        tensors.collect()
    }

    fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    fn bytes(&self, name: &str, range: Range<usize>) -> io::Result<Vec<u8>> {
        let (start, _) = self.header.info(name).ok_or(io::ErrorKind::NotFound)?.data_offsets;
        let mut bytes = vec![0; range.len()];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.data_start + (start + range.start) as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
