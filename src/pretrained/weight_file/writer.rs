//! Writes safetensors files a tensor at a time, so that the host never holds a whole model.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::atomic::StagedFile;
use crate::error::Result;

/// An f32 tensor whose values are computed only when it is written.
pub(crate) struct LazyTensor<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Box<dyn FnOnce() -> Result<Vec<f32>> + 'a>,
}

/// Writes the file under a temporary name. `note` is a key and a value for its metadata.
/// The same tensors give the same bytes.
pub(crate) fn stage_tensors(
    folder: &Path,
    name: &str,
    note: Option<(&str, &str)>,
    tensors: Vec<LazyTensor>,
) -> Result<StagedFile> {
    let mut end = 0;
    let entries = tensors.iter().map(|LazyTensor { name, shape, .. }| {
        let start = end;
        end += size_of::<f32>() * shape.iter().product::<usize>();
        let shape = shape.clone();
        (name.clone(), TensorInfo { dtype: Dtype::F32, shape, data_offsets: (start, end) })
    });
    let note = note.map(|(key, value)| HashMap::from([(key.into(), value.into())]));
    let header = Metadata::new(note, entries.collect());
    StagedFile::new(folder, name, |file| {
        let mut header = serde_json::to_vec(&header.map_err(io::Error::other)?)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        tensors
            .into_iter()
            .try_for_each(|tensor| file.write_all(bytemuck::cast_slice(&(tensor.values)()?)))
    })
}
