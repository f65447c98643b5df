//! Writes safetensors files a tensor at a time, so that the host never holds a whole model.

use std::collections::HashMap;
use std::io::{self, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

/// Writes the header of a file of f32 tensors, given by name and shape. Their values must follow in
/// the same order. `note` is a key and a value for the metadata. The same tensors give the same bytes.
pub(crate) fn write_header<'a>(
    file: &mut dyn Write,
    note: Option<(&str, &str)>,
    tensors: impl Iterator<Item = (&'a String, &'a Vec<usize>)>,
) -> io::Result<()> {
    let mut end = 0;
    let entries = tensors.map(|(name, shape)| {
        let start = end;
        end += size_of::<f32>() * shape.iter().product::<usize>();
        let shape = shape.clone();
        (name.clone(), TensorInfo { dtype: Dtype::F32, shape, data_offsets: (start, end) })
    });
    let note = note.map(|(key, value)| HashMap::from([(key.into(), value.into())]));
    let header = Metadata::new(note, entries.collect()).map_err(io::Error::other)?;
    let mut header = serde_json::to_vec(&header)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)
}

/// An f32 tensor whose values are computed only when it is written.
#[cfg(not(target_family = "wasm"))]
pub(crate) struct LazyTensor<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Box<dyn FnOnce() -> crate::Result<Vec<f32>> + 'a>,
}

/// Writes a whole file under a temporary name.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn stage_tensors(
    folder: &std::path::Path,
    name: &str,
    note: Option<(&str, &str)>,
    tensors: Vec<LazyTensor>,
) -> crate::Result<crate::atomic::StagedFile> {
    crate::atomic::StagedFile::new(folder, name, |file| {
        write_header(file, note, tensors.iter().map(|tensor| (&tensor.name, &tensor.shape)))?;
        tensors
            .into_iter()
            .try_for_each(|tensor| file.write_all(bytemuck::cast_slice(&(tensor.values)()?)))
    })
}
