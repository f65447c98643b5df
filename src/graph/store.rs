//! Where parameters lie on the device.
//!
//! They are packed into a few slabs, each as large as one binding allows, so that the optimiser
//! takes a dispatch a slab. A parameter larger than a slab is cut by rows into shards.

use std::ops::Range;

use super::{Parameter, Parameters};
use crate::error::{Error, Result, require};
use crate::gpu::{Buffer, Gpu};
use crate::kernels::optimizer::SLAB_COLUMNS;
use crate::kernels::{Matrix, WeightFormat};

/// Smaller matrices are not worth the error of packing.
const LEAST_PACKED: usize = 512;
const WRITTEN_AT_ONCE: usize = 1 << 20;

/// One number for each element of each parameter: weights, or gradients, or Adam's moments.
pub(crate) struct Store {
    slabs: Vec<Matrix>,
    places: Vec<Vec<Place>>,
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
pub(super) struct Shard {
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
        let (mut filled, mut places) = (Vec::<(WeightFormat, usize)>::new(), Vec::new());
        for (_, description) in parameters.iter() {
            let (columns, stride) = (description.columns(), Matrix::padded(description.columns()));
            let is_small = description.rows() == 1 || description.len() < LEAST_PACKED;
            let format = if is_small { WeightFormat::F32 } else { format };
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
                let open = filled.iter().rposition(|(held, _)| *held == format);
                let slab =
                    open.filter(|&slab| filled[slab].1 + size <= capacity).unwrap_or_else(|| {
                        filled.push((format, 0));
                        filled.len() - 1
                    });
                filled[slab].1 += size;
                Place { slab, offset: filled[slab].1 - size, first_row, rows, columns }
            });
            places.push(shards.collect());
        }
        let slab = |(format, size): (WeightFormat, usize)| {
            let rows = size.div_ceil(SLAB_COLUMNS);
            let buffer = Buffer::declare(format.words(rows * SLAB_COLUMNS));
            Matrix { buffer, format, ..Matrix::declare(rows, SLAB_COLUMNS) }
        };
        Ok(Self { slabs: filled.into_iter().map(slab).collect(), places })
    }

    /// Another store with the same layout.
    pub fn twin(&self) -> Self {
        let slabs =
            self.slabs.iter().map(|slab| slab.in_buffer(&Buffer::declare(slab.buffer.words())));
        Self { slabs: slabs.collect(), places: self.places.clone() }
    }

    pub fn bytes(&self) -> u64 {
        self.slabs.iter().map(|slab| slab.buffer.bytes()).sum()
    }

    /// Takes the memory, filled with zeros.
    pub fn allocate(&self, gpu: &Gpu) -> Result<()> {
        self.slabs.iter().try_for_each(|slab| gpu.allocate(std::slice::from_ref(&slab.buffer)))
    }

    pub fn slabs(&self) -> &[Matrix] {
        &self.slabs
    }

    pub fn write(&self, gpu: &Gpu, parameter: Parameter, values: &[f32]) -> Result<()> {
        self.write_parts(gpu, parameter, |elements| Ok(values[elements].into()))
    }

    /// Asks for the elements a few rows at a time, so that the host never holds a large tensor whole.
    pub fn write_parts(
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
                part.write(gpu, &values)?;
            }
        }
        Ok(())
    }

    pub fn read(&self, gpu: &Gpu, parameter: Parameter) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        for Shard { matrix, .. } in self.shards(parameter) {
            values.append(&mut matrix.read(gpu, matrix.rows.capacity())?);
        }
        Ok(values)
    }

    pub(super) fn rows(&self, parameter: Parameter) -> usize {
        self.places[parameter.0].iter().map(|place| place.rows).sum()
    }

    pub(super) fn columns(&self, parameter: Parameter) -> usize {
        self.places[parameter.0][0].columns
    }

    pub(super) fn shards(&self, parameter: Parameter) -> Vec<Shard> {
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
