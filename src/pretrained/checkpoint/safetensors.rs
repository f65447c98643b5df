//! A safetensors file: the length of a JSON header, the header, and the tensors end to end.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::{Description, Precision, Shard, corrupt, unreadable};
use crate::error::Result;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(super) struct SafetensorsFile {
    file: Mutex<File>,
    header: Metadata,
    data_start: u64,
}

impl SafetensorsFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(unreadable(path))?;
        Self::read_header(file).map_err(|error| corrupt(path, error))
    }

    fn read_header(mut file: File) -> io::Result<Self> {
        let mut length = [0; size_of::<u64>()];
        file.read_exact(&mut length)?;
        let (header_bytes, file_bytes) = (u64::from_le_bytes(length), file.metadata()?.len());
        if header_bytes > MAX_HEADER_BYTES.min(file_bytes) {
            return Err(io::Error::other(format!("its header claims {header_bytes} bytes")));
        }
        let mut json = vec![0; header_bytes as usize];
        file.read_exact(&mut json)?;
        // Parsing also checks that the tensors' shapes and offsets tile the data.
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
    fn descriptions(&self) -> Vec<(String, Description)> {
        let tensors = self.header.tensors().into_iter().map(|(name, tensor)| {
            let precision = match tensor.dtype {
                Dtype::F32 => Ok(Precision::F32),
                Dtype::F16 => Ok(Precision::F16),
                Dtype::BF16 => Ok(Precision::Bf16),
                other => Err(other.to_string()),
            };
            (name, Description { shape: tensor.shape.clone(), precision })
        });
        tensors.collect()
    }

    fn note(&self, key: &str) -> Option<&str> {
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
