//! Rows of floats that a queued run will copy to the host.

use std::ops::Range;
use std::sync::Arc;

use half::f16;

use super::{Gpu, QueuedRead};
use crate::error::Result;

/// Where some rows of f32s or f16s lie in a buffer. The sizes count elements.
#[derive(Clone, Copy)]
pub(crate) struct RowLayout {
    pub offset: usize,
    pub stride: usize,
    pub rows: usize,
    pub columns: usize,
    pub is_f16: bool,
}

impl RowLayout {
    /// The 32-bit words of the buffer that hold the rows.
    pub fn word_range(self) -> Range<usize> {
        let end =
            self.offset + (self.rows * self.stride).saturating_sub(self.stride - self.columns);
        if self.is_f16 { self.offset / 2..end.div_ceil(2) } else { self.offset..end }
    }

    /// Turns the words of [`word_range`](Self::word_range) into f32 rows without padding.
    pub fn unpack(self, words: &[u32]) -> Vec<f32> {
        let widened: Vec<f32>;
        let padded = if self.is_f16 {
            let halves = &bytemuck::cast_slice::<u32, u16>(words)[self.offset % 2..];
            widened = halves.iter().map(|&bits| f16::from_bits(bits).into()).collect();
            &widened[..]
        } else {
            bytemuck::cast_slice(words)
        };
        let rows = padded.chunks(self.stride).take(self.rows);
        rows.flat_map(|row| &row[..self.columns]).copied().collect()
    }
}

/// The output of a queued run. It borrows nothing, and is valid until the [`Reader`](super::Reader)
/// that it was queued with is used again.
pub(crate) struct PendingRead {
    pub gpu: Arc<Gpu>,
    pub layout: RowLayout,
    pub queued: QueuedRead,
}

impl PendingRead {
    /// Waits for the run, but not for later ones, and returns the rows without padding. It can be
    /// called again after its future was dropped.
    pub async fn read(&self) -> Result<Vec<f32>> {
        Ok(self.layout.unpack(&self.queued.read(&self.gpu).await?))
    }
}
