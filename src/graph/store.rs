//! Where parameters lie on the device.
//!
//! They are packed into a few slabs, each as large as one binding allows, so that the optimiser
//! takes a dispatch a slab. A parameter larger than a slab is cut by rows into shards.

use super::{Parameter, Parameters};
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Gpu};
use crate::kernels::Matrix;
use crate::kernels::optimizer::SLAB_COLUMNS;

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
    pub fn lay_out(gpu: &Gpu, parameters: &Parameters) -> Result<Self> {
        let slab_words = gpu.max_buffer_words / SLAB_COLUMNS * SLAB_COLUMNS;
        let mut filled = vec![0];
        let mut places = Vec::new();
        for (_, description) in parameters.iter() {
            let (columns, stride) = (description.columns(), Matrix::padded(description.columns()));
            // A shard's rows become columns of a product, and those start on a multiple of four.
            let shard_rows = slab_words / stride / 4 * 4;
            if shard_rows == 0 {
                return Err(Error::OutOfMemory(format!(
                    "{} is too wide for this adapter",
                    description.name
                )));
            }
            let shards = (0..description.rows()).step_by(shard_rows).map(|first_row| {
                let rows = shard_rows.min(description.rows() - first_row);
                if filled[filled.len() - 1] + rows * stride > slab_words {
                    filled.push(0);
                }
                let slab = filled.len() - 1;
                filled[slab] += rows * stride;
                Place { slab, offset: filled[slab] - rows * stride, first_row, rows, columns }
            });
            places.push(shards.collect());
        }
        let slab = |words: usize| Matrix::declare(words.div_ceil(SLAB_COLUMNS), SLAB_COLUMNS);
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
        self.shards(parameter).iter().try_for_each(|Shard { first_row, matrix }| {
            matrix.write(
                gpu,
                &values[first_row * matrix.columns..][..matrix.rows.capacity() * matrix.columns],
            )
        })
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

    pub(super) fn shards(&self, parameter: Parameter) -> Vec<Shard> {
        let shard = |&Place { slab, offset, first_row, rows, columns }: &Place| {
            let (buffer, stride) = (self.slabs[slab].buffer.clone(), Matrix::padded(columns));
            Shard {
                first_row,
                matrix: Matrix { buffer, offset, stride, rows: rows.into(), columns },
            }
        };
        self.places[parameter.0].iter().map(shard).collect()
    }

    /// A parameter of one row, which is never sharded.
    pub(super) fn vector(&self, parameter: Parameter) -> Matrix {
        self.shards(parameter).swap_remove(0).matrix
    }
}
