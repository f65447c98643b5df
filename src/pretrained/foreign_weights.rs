//! Finds our parameters among a `transformers` checkpoint's tensors.

use std::ops::Range;

use super::Checkpoint;
use super::families::Family;
use crate::error::{Error, Result};
use crate::graph::Description;
use crate::model::ModelConfig;

pub(super) struct ForeignWeights {
    pub checkpoint: Checkpoint,
    pub family: &'static Family,
}

/// Where one parameter's rows come from: these tensors, one below the other.
pub(super) struct Source {
    parts: Vec<String>,
    part_rows: usize,
    columns: usize,
    transposed: bool,
}

impl ForeignWeights {
    fn present(&self, name: &str) -> Option<Vec<String>> {
        self.family
            .names_to_read(name)
            .into_iter()
            .find(|parts| parts.iter().any(|part| self.checkpoint.shape(part).is_some()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.present(name).is_some()
    }

    /// Whether the output projection is a tensor of its own, and not a copy of the embedding.
    pub fn has_own_output(&self) -> Result<bool> {
        let Some((output, embedding)) =
            self.present("output.weight").zip(self.present("embedding.weight"))
        else {
            return Ok(false);
        };
        let [output, embedding] = [&output[0], &embedding[0]];
        let shape = self.checkpoint.shape(output);
        if shape != self.checkpoint.shape(embedding) {
            return Ok(true);
        }
        let elements: usize = shape.unwrap_or_default().iter().product();
        for first in (0..elements).step_by(1 << 20) {
            let read = |name| self.checkpoint.read(name, first..elements.min(first + (1 << 20)));
            if read(output)? != read(embedding)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the embedding of the decoder's start token is all zeros.
    pub fn start_is_zero(&self, config: &ModelConfig) -> Result<bool> {
        let (Some(start), Some(parts)) = (config.start_token, self.present("embedding.weight"))
        else {
            return Ok(false);
        };
        if self.checkpoint.shape(&parts[0]) != Some(&[config.vocab_size, config.width]) {
            return Ok(false);
        }
        let first = start as usize * config.width;
        Ok(self.checkpoint.read(&parts[0], first..first + config.width)?.iter().all(|&x| x == 0.0))
    }

    /// Refuses a parameter whose tensors are missing or of the wrong shape.
    pub fn source(&self, wanted: &Description) -> Result<Source> {
        let likeliest = || self.family.names_to_read(&wanted.name).into_iter().next();
        let parts =
            self.present(&wanted.name).or_else(likeliest).unwrap_or(vec![wanted.name.clone()]);
        let transposed =
            self.family.transposed && wanted.shape.len() == 2 && wanted.name.contains(".layers.");
        let mut shape = wanted.shape.clone();
        shape[0] = shape[0].div_ceil(parts.len());
        let (part_rows, columns) = (shape[0], shape[1..].iter().product());
        if transposed {
            shape.reverse();
        }
        for part in &parts {
            let problem = match self.checkpoint.shape(part) {
                None => format!("it has no tensor {part}"),
                // A vector may be stored as one row.
                Some(found) if found == shape || found.strip_prefix(&[1]) == Some(&shape) => {
                    continue;
                }
                Some(found) => format!("{part} has the shape {found:?} and not {shape:?}"),
            };
            let problem =
                format!("{problem}; the weights and config.json are not of the same model");
            return Err(Error::in_file(self.checkpoint.path_of(part), problem));
        }
        Ok(Source { parts, part_rows, columns, transposed })
    }

    /// A range of the parameter's elements, which is whole rows of a matrix.
    pub fn read(&self, source: &Source, elements: Range<usize>) -> Result<Vec<f32>> {
        let Source { part_rows, columns, .. } = *source;
        let (size, mut values) = (part_rows * columns, Vec::with_capacity(elements.len()));
        for (index, part) in source.parts.iter().enumerate() {
            let [start, end] =
                [elements.start, elements.end].map(|at| at.saturating_sub(index * size).min(size));
            if source.transposed {
                let whole = self.checkpoint.read(part, 0..size)?;
                values
                    .extend((start..end).map(|at| whole[at % columns * part_rows + at / columns]));
            } else if start < end {
                values.append(&mut self.checkpoint.read(part, start..end)?);
            }
        }
        Ok(values)
    }
}
