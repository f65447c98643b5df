//! Reads device memory back to the host, through a staging buffer that is reused.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use wgpu::BufferUsages as Usage;

use super::buffer::Memory;
use super::wait::{Mapping, Submission, mapping_failed};
use super::{Buffer, Gpu};
use crate::error::Result;

/// Has one read in flight at a time. Any of its futures may be dropped: the staging buffer stays
/// mapped after a read, and the next read waits for that mapping and releases it.
pub(crate) struct Reader {
    staging: Arc<Staging>,
    last_mapping: Option<Mapping>,
}

struct Staging {
    memory: Memory,
    /// How many times the buffer has been unmapped for reuse.
    generation: AtomicUsize,
}

/// A copy to a [`Reader`] that has been submitted. It is valid until that reader's next read.
pub(crate) struct QueuedRead {
    staging: Arc<Staging>,
    generation: usize,
    mapping: Mapping,
    bytes: u64,
}

/// A range of a buffer to copy to an idle [`Reader`], at the end of a submission.
pub(crate) struct ReadRequest<'a> {
    reader: &'a mut Reader,
    source: &'a wgpu::Buffer,
    offset: u64,
    bytes: u64,
}

impl Reader {
    /// A reader that copies up to `words` at a time.
    pub fn new(gpu: &Gpu, words: usize) -> Result<Self> {
        let bytes = 4 * words.max(1) as u64;
        let memory = gpu.create_memory(bytes, Usage::MAP_READ | Usage::COPY_DST)?;
        let staging = Arc::new(Staging { memory, generation: AtomicUsize::new(0) });
        Ok(Self { staging, last_mapping: None })
    }

    fn capacity_bytes(&self) -> u64 {
        self.staging.memory.raw.size()
    }

    /// Waits for all submitted work, and returns `words` words from `first` on. A read that is
    /// larger than the staging buffer takes several submissions.
    pub async fn read<T: Pod>(
        &mut self,
        gpu: &Gpu,
        buffer: &Buffer,
        first: usize,
        words: usize,
    ) -> Result<Vec<T>> {
        self.read_raw(gpu, buffer.raw(), first, words).await
    }

    pub(super) async fn read_raw<T: Pod>(
        &mut self,
        gpu: &Gpu,
        buffer: &wgpu::Buffer,
        first: usize,
        words: usize,
    ) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); 4 * words / size_of::<T>()];
        let mut offset = 4 * first as u64;
        let bytes = bytemuck::cast_slice_mut::<T, u8>(&mut values);
        for part in bytes.chunks_mut(self.capacity_bytes() as usize) {
            let request = self.request_raw(gpu, buffer, offset, part.len() as u64).await?;
            let mut encoder = gpu.encoder();
            request.encode(&mut encoder);
            let submission = gpu.submit(encoder);
            request.submitted(gpu, submission).read_into(gpu, part).await?;
            offset += part.len() as u64;
        }
        Ok(values)
    }

    /// Prepares a read that [`Replay::run`](super::Replay::run) adds to its last submission. The
    /// words must fit the staging buffer.
    pub async fn request<'a>(
        &'a mut self,
        gpu: &Gpu,
        buffer: &'a Buffer,
        first: usize,
        words: usize,
    ) -> Result<ReadRequest<'a>> {
        self.request_raw(gpu, buffer.raw(), 4 * first as u64, 4 * words as u64).await
    }

    async fn request_raw<'a>(
        &'a mut self,
        gpu: &Gpu,
        source: &'a wgpu::Buffer,
        offset: u64,
        bytes: u64,
    ) -> Result<ReadRequest<'a>> {
        assert!(bytes <= self.capacity_bytes(), "the read does not fit the reader");
        if let Some(mapping) = &self.last_mapping {
            mapping.wait(gpu).await?;
            self.staging.generation.fetch_add(1, Relaxed);
            self.staging.memory.raw.unmap();
            self.last_mapping = None;
        }
        Ok(ReadRequest { reader: self, source, offset, bytes })
    }
}

impl ReadRequest<'_> {
    pub(super) fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let staging = &self.reader.staging.memory.raw;
        encoder.copy_buffer_to_buffer(self.source, self.offset, staging, 0, self.bytes);
    }

    /// Starts mapping the staging buffer, once the copy is part of `submission`.
    pub(super) fn submitted(self, gpu: &Gpu, submission: Submission) -> QueuedRead {
        gpu.counters.read_backs.fetch_add(1, Relaxed);
        let staging = self.reader.staging.clone();
        let mapping = Mapping::request(&staging.memory.raw, wgpu::MapMode::Read, submission);
        self.reader.last_mapping = Some(mapping.clone());
        let generation = staging.generation.load(Relaxed);
        QueuedRead { staging, generation, mapping, bytes: self.bytes }
    }
}

impl QueuedRead {
    /// Waits for the copy, but not for later submissions, and returns the words.
    pub async fn read(&self, gpu: &Gpu) -> Result<Vec<u32>> {
        let mut words = vec![0; self.bytes as usize / 4];
        self.read_into(gpu, bytemuck::cast_slice_mut(&mut words)).await?;
        Ok(words)
    }

    async fn read_into(&self, gpu: &Gpu, destination: &mut [u8]) -> Result<()> {
        self.mapping.wait(gpu).await?;
        let Staging { memory, generation } = &*self.staging;
        assert_eq!(generation.load(Relaxed), self.generation, "the reader has been reused");
        let mapped = memory.raw.get_mapped_range(..self.bytes.max(4)).map_err(mapping_failed)?;
        destination.copy_from_slice(&mapped[..destination.len()]);
        Ok(())
    }
}
