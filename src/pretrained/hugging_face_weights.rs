//! Finds our parameters among the tensors of a Hugging Face model.

use std::collections::BTreeSet;
use std::ops::Range;

use super::families::Family;
use super::options::Purpose;
use super::weight_file::WeightFile;
use crate::error::Result;
use crate::graph::Description;
use crate::model::ModelConfig;

/// The endings of tensors inside layers that `transformers` also ignores: GPT-2's stored causal
/// mask, and a table that early T5 files have and never used.
const UNUSED_BY_TRANSFORMERS: [&str; 3] =
    [".attn.bias", ".attn.masked_bias", ".EncDecAttention.relative_attention_bias.weight"];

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
    pub fn has_own_output(&self) -> Result<bool> {
        let Some((output, embedding)) =
            self.find("output.weight").zip(self.find("embedding.weight"))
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
        let (Some(start), Some(parts)) = (config.start_token, self.find("embedding.weight")) else {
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
        let transposed =
            self.family.transposed && wanted.shape.len() == 2 && wanted.name.contains(".layers.");
        let mut shape = wanted.shape.clone();
        shape[0] = shape[0].div_ceil(parts.len());
        let part_rows = shape[0];
        let columns = shape[1..].iter().product();
        if transposed {
            shape.reverse();
        }
        for part in &parts {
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
        Ok(Source { parts, part_rows, columns, transposed })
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

    /// Reads a range of the parameter's elements. For a matrix, the range must be whole rows.
    pub fn read(&self, source: &Source, elements: Range<usize>) -> Result<Vec<f32>> {
        let Source { part_rows, columns, .. } = *source;
        let size = part_rows * columns;
        let mut values = Vec::with_capacity(elements.len());
        for (index, part) in source.parts.iter().enumerate() {
            let [start, end] =
                [elements.start, elements.end].map(|at| at.saturating_sub(index * size).min(size));
            if source.transposed {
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
