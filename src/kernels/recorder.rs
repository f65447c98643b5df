//! Collects the launches of one program.

use super::{Count, Device, Launch, Matrix};
use crate::gpu::Buffer;

pub(crate) struct Recorder {
    pub device: Device,
    pub launches: Vec<Launch>,
    /// Buffers whose contents matter only from their first use to their last, within one run.
    pub scratch: Vec<Buffer>,
}

impl Recorder {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), launches: Vec::new(), scratch: Vec::new() }
    }

    /// A matrix that may share its memory with others, and starts out holding anything.
    pub fn scratch(&mut self, rows: impl Into<Count>, columns: usize) -> Matrix {
        let matrix = Matrix::declare(rows, columns);
        self.scratch.push(matrix.buffer.clone());
        matrix
    }

    pub fn push(&mut self, launch: Launch) {
        self.launches.push(launch);
    }
}
