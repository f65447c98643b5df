//! A row-major matrix inside a buffer: the only kind of operand that shaders have.

use crate::error::Result;
use crate::gpu::{Buffer, Gpu, Reader, RowLayout};
use crate::kernels::{Count, WeightFormat};

/// The largest staging buffer that a read takes.
const READ_WORDS: usize = 1 << 18;

#[derive(Clone)]
pub(crate) struct Matrix {
    pub buffer: Buffer,
    /// The index of element (0, 0) in the buffer.
    pub offset: usize,
    /// The distance from one row to the next.
    pub stride: usize,
    pub rows: Count,
    pub columns: usize,
    /// Offsets and strides count elements, however those are stored.
    pub format: WeightFormat,
}

impl Matrix {
    /// Shaders move floats four at a time, so each row starts on a multiple of four.
    pub fn padded(columns: usize) -> usize {
        columns.next_multiple_of(4)
    }

    /// An f32 matrix with a buffer of its own.
    pub fn declare(rows: impl Into<Count>, columns: usize) -> Self {
        Self::declare_as(WeightFormat::F32, rows, columns)
    }

    pub fn declare_as(format: WeightFormat, rows: impl Into<Count>, columns: usize) -> Self {
        let rows = rows.into();
        let stride = Self::padded(columns);
        let buffer = Buffer::declare(format.words(rows.capacity() * stride));
        Self { buffer, offset: 0, stride, rows, columns, format }
    }

    pub fn is_f16(&self) -> bool {
        self.format == WeightFormat::F16
    }

    /// Up to `count` rows from `first` on.
    pub fn slice_rows(&self, first: usize, count: usize) -> Self {
        let (offset, rows) = (self.offset + first * self.stride, self.rows.slice(first, count));
        Self { offset, rows, ..self.clone() }
    }

    /// Up to `count` columns from `first` on.
    pub fn slice_columns(&self, first: usize, count: usize) -> Self {
        Self {
            offset: self.offset + first,
            columns: count.min(self.columns - first),
            ..self.clone()
        }
    }

    /// The matrix flattened to one row, padding included.
    pub fn as_one_row(&self) -> Self {
        let columns = self.rows.capacity() * self.stride;
        Self { rows: 1.into(), stride: columns, columns, ..self.clone() }
    }

    /// A matrix with the same offset and shape in another buffer.
    pub fn in_buffer(&self, buffer: &Buffer) -> Self {
        Self { buffer: buffer.clone(), ..self.clone() }
    }

    /// Overwrites whole rows from the first on, with `values` that have no padding.
    pub async fn write(&self, gpu: &Gpu, values: &[f32]) -> Result<()> {
        let mut padded = vec![0.0; values.len() / self.columns * self.stride];
        for (to, from) in padded.chunks_mut(self.stride).zip(values.chunks(self.columns)) {
            to[..self.columns].copy_from_slice(from);
        }
        gpu.write(&self.buffer, self.format.words(self.offset), &self.format.pack(&padded)).await
    }

    /// The first `rows` rows, without padding.
    pub async fn read(&self, gpu: &Gpu, rows: usize) -> Result<Vec<f32>> {
        let mut reader = Reader::new(gpu, READ_WORDS.min(rows * self.stride))?;
        self.read_with(&mut reader, gpu, rows).await
    }

    /// [`read`](Self::read) through an existing staging buffer.
    pub async fn read_with(&self, reader: &mut Reader, gpu: &Gpu, rows: usize) -> Result<Vec<f32>> {
        let layout = self.layout(rows);
        let range = layout.word_range();
        Ok(layout.unpack(&reader.read(gpu, &self.buffer, range.start, range.len()).await?))
    }

    /// Where the first `rows` rows of an f32 or f16 matrix lie.
    pub(super) fn layout(&self, rows: usize) -> RowLayout {
        let Self { offset, stride, columns, .. } = *self;
        RowLayout { offset, stride, rows, columns, is_f16: self.is_f16() }
    }
}
