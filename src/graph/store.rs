//! The layout of parameters in device memory.
//!
//! They are packed into a few buffers, called slabs, each as large as one binding allows. So the
//! optimiser needs dispatches per slab and not per tensor. A parameter larger than a slab is cut by
//! rows into shards.

use std::ops::Range;

use super::{Lora, Parameter, Parameters};
use crate::error::{Error, Result, require};
use crate::gpu::{Buffer, Gpu};
use crate::kernels::optimizer::SLAB_COLUMNS;
use crate::kernels::{Matrix, WeightFormat};

/// Matrices with fewer elements stay f32, since quantizing them would save almost nothing.
const MIN_PACKED: usize = 512;
const WRITTEN_AT_ONCE: usize = 1 << 20;

/// One number for each element of each parameter: weights, or gradients, or Adam's moments.
pub(crate) struct Store {
    slabs: Vec<Matrix>,
    /// For each slab, whether its parameters are projections. Optimisers treat those differently.
    holds_projections: Vec<bool>,
    places: Vec<Vec<Place>>,
    /// If present, the LoRA factors are trained and these weights are frozen.
    pub lora: Option<Box<Lora>>,
}

#[derive(Clone)]
struct Place {
    slab: usize,
    offset: usize,
    first_row: usize,
    rows: usize,
    columns: usize,
}

/// Consecutive rows of a parameter.
pub(crate) struct Shard {
    pub first_row: usize,
    pub matrix: Matrix,
}

impl Shard {
    /// The columns of `outputs` that these rows of a weight produce.
    pub fn columns_of(&self, outputs: &Matrix) -> Matrix {
        outputs.slice_columns(self.first_row, self.matrix.rows.capacity())
    }
}

impl Store {
    /// Matrices are stored in `format`. Vectors and small tables stay f32, in slabs of their own.
    pub fn lay_out(gpu: &Gpu, parameters: &Parameters, format: WeightFormat) -> Result<Self> {
        let capacity = gpu.max_buffer_words / SLAB_COLUMNS * SLAB_COLUMNS;
        let (mut filled, mut places) = (Vec::<((WeightFormat, bool), usize)>::new(), Vec::new());
        for (_, description) in parameters.iter() {
            let (columns, stride) = (description.columns(), Matrix::padded(description.columns()));
            let is_small = description.rows() == 1 || description.len() < MIN_PACKED;
            let kind =
                (if is_small { WeightFormat::F32 } else { format }, description.is_projection());
            // A shard's rows become columns of a product, and those start on a multiple of four.
            let shard_rows = if description.rows() == 1 {
                (capacity / stride).min(1)
            } else {
                capacity / stride / 4 * 4
            };
            if shard_rows == 0 {
                return Err(Error::OutOfMemory(format!(
                    "{} is too wide for this adapter",
                    description.name
                )));
            }
            let shards = (0..description.rows()).step_by(shard_rows).map(|first_row| {
                let rows = shard_rows.min(description.rows() - first_row);
                let size = (rows * stride).next_multiple_of(WeightFormat::BLOCK);
                let open = filled.iter().rposition(|(held, _)| *held == kind);
                let slab =
                    open.filter(|&slab| filled[slab].1 + size <= capacity).unwrap_or_else(|| {
                        filled.push((kind, 0));
                        filled.len() - 1
                    });
                filled[slab].1 += size;
                Place { slab, offset: filled[slab].1 - size, first_row, rows, columns }
            });
            places.push(shards.collect());
        }
        let slab = |&((format, _), size): &((WeightFormat, bool), usize)| {
            let rows = size.div_ceil(SLAB_COLUMNS);
            let buffer = Buffer::declare(format.words(rows * SLAB_COLUMNS));
            Matrix { buffer, format, ..Matrix::declare(rows, SLAB_COLUMNS) }
        };
        let holds_projections = filled.iter().map(|&((_, projections), _)| projections).collect();
        Ok(Self { slabs: filled.iter().map(slab).collect(), holds_projections, places, lora: None })
    }

    /// Another f32 store with the same layout.
    pub fn same_layout(&self) -> Self {
        self.same_layout_as(WeightFormat::F32)
    }

    pub(super) fn same_layout_as(&self, format: WeightFormat) -> Self {
        let slabs =
            self.slabs.iter().map(|slab| Matrix::declare_as(format, slab.rows, slab.columns));
        Self {
            slabs: slabs.collect(),
            holds_projections: self.holds_projections.clone(),
            places: self.places.clone(),
            lora: None,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.slabs.iter().map(|slab| slab.buffer.bytes()).sum()
    }

    /// Allocates the slabs, filled with zeros.
    pub fn allocate(&self, gpu: &Gpu) -> Result<()> {
        self.slabs.iter().try_for_each(|slab| gpu.allocate(std::slice::from_ref(&slab.buffer)))
    }

    pub fn slabs(&self) -> &[Matrix] {
        &self.slabs
    }

    pub fn holds_projections(&self, slab: usize) -> bool {
        self.holds_projections[slab]
    }

    /// Whether the parameter has memory here. It has none if no program uses its slab.
    pub fn holds(&self, parameter: Parameter) -> bool {
        self.slabs[self.places[parameter.0][0].slab].buffer.is_allocated()
    }

    pub fn clear(&self, gpu: &Gpu) {
        let buffers = self.slabs.iter().map(|slab| &slab.buffer);
        buffers.filter(|buffer| buffer.is_allocated()).for_each(|buffer| gpu.clear(buffer));
    }

    /// All parameters end to end, in a few large reads. The order is the same on every adapter.
    pub async fn read_all(&self, gpu: &Gpu) -> Result<Vec<f32>> {
        let mut slabs = Vec::new();
        for slab in &self.slabs {
            slabs.push(slab.read(gpu, slab.rows.capacity()).await?);
        }
        let mut values = Vec::new();
        self.row_places().for_each(|(slab, row)| values.extend_from_slice(&slabs[slab][row]));
        Ok(values)
    }

    /// Overwrites all parameters, from values in the order of [`read_all`](Self::read_all).
    pub async fn write_all(&self, gpu: &Gpu, mut values: &[f32]) -> Result<()> {
        let mut slabs: Vec<_> =
            self.slabs.iter().map(|slab| vec![0.0; slab.buffer.words()]).collect();
        for (slab, row) in self.row_places() {
            let (next, rest) = values.split_at(row.len());
            slabs[slab][row].copy_from_slice(next);
            values = rest;
        }
        for (slab, values) in self.slabs.iter().zip(&slabs) {
            for (index, part) in values.chunks(WRITTEN_AT_ONCE).enumerate() {
                gpu.write(&slab.buffer, index * WRITTEN_AT_ONCE, part).await?;
            }
        }
        Ok(())
    }

    /// The slab and the elements of each row of each parameter.
    fn row_places(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.places.iter().flatten().flat_map(|&Place { slab, offset, rows, columns, .. }| {
            let starts = (offset..).step_by(Matrix::padded(columns)).take(rows);
            starts.map(move |start| (slab, start..start + columns))
        })
    }

    pub async fn write(&self, gpu: &Gpu, parameter: Parameter, values: &[f32]) -> Result<()> {
        self.write_parts(gpu, parameter, |elements| Ok(values[elements].into())).await
    }

    /// Writes a parameter, calling `values_of` for a few rows at a time, so that the host never
    /// holds a large tensor whole.
    pub async fn write_parts(
        &self,
        gpu: &Gpu,
        parameter: Parameter,
        mut values_of: impl FnMut(Range<usize>) -> Result<Vec<f32>>,
    ) -> Result<()> {
        for Shard { first_row, matrix } in self.shards(parameter) {
            let at_once =
                (WRITTEN_AT_ONCE / matrix.stride).max(1).next_multiple_of(WeightFormat::BLOCK / 4);
            for first in (0..matrix.rows.capacity()).step_by(at_once) {
                let (part, start) = (matrix.slice_rows(first, at_once), first_row + first);
                let values =
                    values_of(start * part.columns..(start + part.rows.capacity()) * part.columns)?;
                require!(
                    values.iter().all(|value| value.abs() <= part.format.largest()),
                    "this model has weights too large for f16; use f32 or int8"
                );
                part.write(gpu, &values).await?;
            }
        }
        Ok(())
    }

    pub async fn read(&self, gpu: &Gpu, parameter: Parameter) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        for Shard { matrix, .. } in self.shards(parameter) {
            values.append(&mut matrix.read(gpu, matrix.rows.capacity()).await?);
        }
        Ok(values)
    }

    pub(super) fn rows(&self, parameter: Parameter) -> usize {
        self.places[parameter.0].iter().map(|place| place.rows).sum()
    }

    pub(super) fn columns(&self, parameter: Parameter) -> usize {
        self.places[parameter.0][0].columns
    }

    /// Under LoRA, those of the parameter's trainable copy if it has one.
    pub fn shards(&self, parameter: Parameter) -> Vec<Shard> {
        if let Some(lora) = &self.lora
            && let Some(copy) = lora.trainable_copy(parameter)
        {
            return lora.store.shards(copy);
        }
        let shard = |&Place { slab, offset, first_row, rows, columns }: &Place| {
            let stride = Matrix::padded(columns);
            Shard {
                first_row,
                matrix: Matrix {
                    offset,
                    stride,
                    rows: rows.into(),
                    columns,
                    ..self.slabs[slab].clone()
                },
            }
        };
        self.places[parameter.0].iter().map(shard).collect()
    }

    /// A parameter of one row, which is never sharded.
    pub(super) fn vector(&self, parameter: Parameter) -> Matrix {
        self.shards(parameter).swap_remove(0).matrix
    }
}
