//! Device buffers. They are declared first and allocated later, so that a program's memory use is
//! known before any is taken.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use wgpu::BufferUsages as Usage;

use super::Gpu;
use crate::error::{Error, Result};

/// A handle to some 32-bit words on the device. It has no memory until [`Gpu::allocate`].
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Declaration>);

struct Declaration {
    words: usize,
    memory: OnceLock<Arc<Memory>>,
}

/// One allocation, counted against the budget for as long as it lives.
pub(super) struct Memory {
    pub raw: wgpu::Buffer,
    allocated_bytes: Arc<AtomicU64>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.allocated_bytes.fetch_sub(self.raw.size(), Relaxed);
        // A browser would keep the memory until its garbage collector ran. Submitted work still ends.
        #[cfg(target_family = "wasm")]
        self.raw.destroy();
    }
}

impl Buffer {
    pub fn declare(words: usize) -> Self {
        // Shaders may bind any buffer as an array of `vec4`s, which cannot be empty.
        Self(Arc::new(Declaration {
            words: words.max(1).next_multiple_of(4),
            memory: OnceLock::new(),
        }))
    }

    pub fn words(&self) -> usize {
        self.0.words
    }

    pub fn bytes(&self) -> u64 {
        4 * self.words() as u64
    }

    /// An id that this handle shares with its clones, and with no other live buffer.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub fn is_allocated(&self) -> bool {
        self.0.memory.get().is_some()
    }

    pub(super) fn raw(&self) -> &wgpu::Buffer {
        &self.0.memory.get().expect("a buffer is allocated before its first use").raw
    }
}

pub(crate) fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

impl Gpu {
    /// Gives these buffers one zeroed allocation, which they all share.
    pub fn allocate(&self, sharers: &[Buffer]) -> Result<()> {
        let words = sharers.iter().map(Buffer::words).max().unwrap_or(4);
        if words > self.max_buffer_words {
            return Err(Error::OutOfMemory(format!(
                "a buffer of {} is over this adapter's limit of {}; use shorter sentences or a \
                 smaller model",
                mebibytes(4 * words as u64),
                mebibytes(4 * self.max_buffer_words as u64),
            )));
        }
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        let memory = Arc::new(self.create_memory(4 * words as u64, usage)?);
        for buffer in sharers {
            buffer.0.memory.get_or_init(|| memory.clone());
        }
        Ok(())
    }

    pub(super) fn create_memory(&self, size: u64, usage: Usage) -> Result<Memory> {
        self.require_memory("this", size)?;
        self.create_memory_outside_budget(size, usage)
    }

    pub(super) fn create_memory_outside_budget(&self, size: u64, usage: Usage) -> Result<Memory> {
        let mapped_at_creation = usage.contains(Usage::MAP_WRITE);
        let description = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation };
        let raw = self.catch_errors(|| self.device.create_buffer(&description))?;
        self.counters.buffers.fetch_add(1, Relaxed);
        self.allocated_bytes.fetch_add(size, Relaxed);
        Ok(Memory { raw, allocated_bytes: self.allocated_bytes.clone() })
    }

    /// Overwrites words from `first` on, and waits, so that wgpu's staging copy is freed at once.
    /// This is for loading; each step's inputs go through a [`Replay`](super::Replay).
    pub async fn write<T: Pod>(&self, buffer: &Buffer, first: usize, values: &[T]) -> Result<()> {
        // On the web the allocation may have failed, and writing to it would end the device's use.
        self.settle_error_scopes().await?;
        self.counters.buffers.fetch_add(1, Relaxed);
        self.queue.write_buffer(buffer.raw(), 4 * first as u64, bytemuck::cast_slice(values));
        self.wait_for(self.submit([self.copy_encoder().finish()])).await
    }

    /// Queues filling a buffer with zeros.
    pub fn clear(&self, buffer: &Buffer) {
        let mut encoder = self.copy_encoder();
        encoder.clear_buffer(buffer.raw(), 0, Some(buffer.bytes()));
        self.submit([encoder.finish()]);
    }
}
