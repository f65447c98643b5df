//! Finds our parameters among the tensors of a Hugging Face model.

use std::collections::BTreeSet;
use std::ops::Range;

use super::families::Family;
use super::options::Purpose;
use super::peft::PeftAdapter;
use super::weight_file::WeightFile;
use crate::error::Result;
use crate::graph::Description;
use crate::kernels::Device;
use crate::model::{KERNEL_SIZE, ModelConfig};

/// The endings of tensors inside layers that `transformers` also ignores: GPT-2's stored causal
/// mask, and a table that early T5 files have and never used.
const UNUSED_BY_TRANSFORMERS: [&str; 3] =
    [".attn.bias", ".attn.masked_bias", ".EncDecAttention.relative_attention_bias.weight"];

/// The ending of a name in a family's table that stands for a tensor of zeros.
const ZEROS: &str = ".zeros";

pub(super) struct HuggingFaceWeights {
    pub file: WeightFile,
    pub family: &'static Family,
}

/// Where one parameter comes from: the rows of these tensors, concatenated.
pub(super) struct Source {
    parts: Vec<String>,
    part_rows: usize,
    columns: usize,
    transposed: bool,
    /// Above 1 for a convolution's weight. PyTorch stores that as `[outputs, inputs, kernel size]`,
    /// and we as `[outputs, kernel size · inputs]`.
    kernel_size: usize,
}

impl HuggingFaceWeights {
    /// The tensors that hold our parameter of this name, if the file has any of them.
    fn find(&self, name: &str) -> Option<Vec<String>> {
        self.family
            .names_to_read(name)
            .into_iter()
            .find(|parts| parts.iter().any(|part| self.file.shape(part).is_some()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Whether the output projection is a tensor of its own, and not a copy of the embedding.
    pub fn has_own_output(&self, config: &ModelConfig) -> Result<bool> {
        let Some((output, embedding)) =
            self.find("output.weight").zip(self.find(config.embedding_name()))
        else {
            return Ok(false);
        };
        let [output, embedding] = [&output[0], &embedding[0]];
        let shape = self.file.shape(output);
        if shape != self.file.shape(embedding) {
            return Ok(true);
        }
        let elements: usize = shape.unwrap_or_default().iter().product();
        for first in (0..elements).step_by(1 << 20) {
            let read = |name| self.file.read(name, first..elements.min(first + (1 << 20)));
            if read(output)? != read(embedding)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the embedding of the decoder's start token is all zeros.
    pub fn start_is_zero(&self, config: &ModelConfig) -> Result<bool> {
        let (Some(start), Some(parts)) = (config.start_token, self.find(config.embedding_name()))
        else {
            return Ok(false);
        };
        if self.file.shape(&parts[0]) != Some(&[config.vocab_size, config.width]) {
            return Ok(false);
        }
        let first = start as usize * config.width;
        Ok(self.file.read(&parts[0], first..first + config.width)?.iter().all(|&x| x == 0.0))
    }

    /// Refuses a parameter whose tensors are missing or of the wrong shape.
    pub fn source(&self, wanted: &Description) -> Result<Source> {
        let likeliest = || self.family.names_to_read(&wanted.name).into_iter().next();
        let parts = self.find(&wanted.name).or_else(likeliest).unwrap_or(vec![wanted.name.clone()]);
        let transposed = self.family.transposes(wanted);
        let mut shape = wanted.shape.clone();
        shape[0] = shape[0].div_ceil(parts.len());
        let part_rows = shape[0];
        let columns = shape[1..].iter().product();
        if transposed {
            shape.reverse();
        }
        let mut kernel_size = 1;
        if wanted.name.contains(".convolution") && shape.len() == 2 {
            kernel_size = KERNEL_SIZE;
            shape = vec![part_rows, columns / kernel_size, kernel_size];
        }
        for part in parts.iter().filter(|part| !part.ends_with(ZEROS)) {
            let problem = match self.file.shape(part) {
                None => format!("it has no tensor {part}"),
                // A vector may be stored as one row.
                Some(found) if found == shape || found.strip_prefix(&[1]) == Some(&shape) => {
                    continue;
                }
                Some(found) => format!("{part} has the shape {found:?} and not {shape:?}"),
            };
            return Err(self.file.mismatch(part, &problem));
        }
        Ok(Source { parts, part_rows, columns, transposed, kernel_size })
    }

    /// The tensors that have a layer's number in their name, and that no parameter is read from.
    pub fn unused_layer_tensors(&self, sources: &[Source], purpose: Purpose) -> Vec<&str> {
        let used: BTreeSet<&str> =
            sources.iter().flat_map(|source| &source.parts).map(String::as_str).collect();
        let is_expected = |name: &str| {
            UNUSED_BY_TRANSFORMERS.iter().any(|ending| name.ends_with(ending))
                || (purpose == Purpose::Embedding && name.contains("decoder."))
        };
        let is_in_layer = |name: &str| name.split('.').any(|word| word.parse::<u32>().is_ok());
        let names = self.file.names();
        names
            .filter(|name| is_in_layer(name) && !used.contains(name) && !is_expected(name))
            .collect()
    }

    /// The whole parameter with `adapter` merged in, or `None` if the adapter does not change it.
    pub async fn read_adapted(
        &self,
        source: &Source,
        adapter: &mut PeftAdapter,
        device: &Device,
    ) -> Result<Option<Vec<f32>>> {
        if !source.parts.iter().any(|part| adapter.changes(part)) {
            return Ok(None);
        }
        let size = source.part_rows * source.columns;
        let mut values = self.read(source, 0..source.parts.len() * size)?;
        for (part, values) in source.parts.iter().zip(values.chunks_mut(size)) {
            adapter.apply(device, part, values, source.columns).await?;
        }
        Ok(Some(values))
    }

    /// Reads a range of the parameter's elements. For a matrix, the range must be whole rows.
    pub fn read(&self, source: &Source, elements: Range<usize>) -> Result<Vec<f32>> {
        let Source { part_rows, columns, kernel_size, .. } = *source;
        let size = part_rows * columns;
        let mut values = Vec::with_capacity(elements.len());
        for (index, part) in source.parts.iter().enumerate() {
            let [start, end] =
                [elements.start, elements.end].map(|at| at.saturating_sub(index * size).min(size));
            if part.ends_with(ZEROS) {
                values.resize(values.len() + end - start, 0.0);
            } else if kernel_size > 1 {
                let inputs = columns / kernel_size;
                for row in self.file.read(part, start..end)?.chunks(columns) {
                    values.extend(
                        (0..columns).map(|at| row[at % inputs * kernel_size + at / inputs]),
                    );
                }
            } else if source.transposed {
                let whole = self.file.read(part, 0..size)?;
                values
                    .extend((start..end).map(|at| whole[at % columns * part_rows + at / columns]));
            } else if start < end {
                values.append(&mut self.file.read(part, start..end)?);
            }
        }
        Ok(values)
    }
}
