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

/// A staging buffer starts with a copy of the completion counter, padded for alignment.
const HEADER_BYTES: u64 = 8;
const USAGE: Usage = Usage::MAP_READ.union(Usage::COPY_DST);

/// A staging buffer for read-backs, with one read in flight at a time. Any of its futures may be
/// dropped: the staging buffer stays mapped after a read, and the next read waits for that mapping
/// and releases it.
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
        gpu.create_memory(HEADER_BYTES + 4 * words.max(1) as u64, USAGE).map(Self::with_memory)
    }

    /// A reader of a few words, which works even when the memory budget is used up.
    pub(super) fn outside_budget(gpu: &Gpu, words: usize) -> Result<Self> {
        let bytes = HEADER_BYTES + 4 * words as u64;
        gpu.create_memory_outside_budget(bytes, USAGE).map(Self::with_memory)
    }

    fn with_memory(memory: Memory) -> Self {
        let staging = Arc::new(Staging { memory, generation: AtomicUsize::new(0) });
        Self { staging, last_mapping: None }
    }

    fn capacity_bytes(&self) -> u64 {
        self.staging.memory.raw.size() - HEADER_BYTES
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
            let mut encoder = gpu.copy_encoder();
            request.encode(gpu, &mut encoder);
            let submission = gpu.submit([encoder.finish()]);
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
    /// Encodes the copies. They must follow the submission's compute pass.
    pub(super) fn encode(&self, gpu: &Gpu, encoder: &mut wgpu::CommandEncoder) {
        let staging = &self.reader.staging.memory.raw;
        encoder.copy_buffer_to_buffer(self.source, self.offset, staging, HEADER_BYTES, self.bytes);
        if let Some(counter) = &gpu.completion_counter {
            encoder.copy_buffer_to_buffer(&counter.buffer, 0, staging, 0, 4);
        }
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
        let mapped =
            memory.raw.get_mapped_range(..HEADER_BYTES + self.bytes).map_err(mapping_failed)?;
        gpu.check_completed(&self.mapping.submission, bytemuck::pod_read_unaligned(&mapped[..4]))?;
        destination.copy_from_slice(&mapped[HEADER_BYTES as usize..]);
        Ok(())
    }
}
