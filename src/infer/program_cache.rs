//! Keeps the program of a full forward pass from call to call, and chooses its size.

use std::ops::RangeInclusive;

use futures_util::lock::{MappedMutexGuard, Mutex, MutexGuard};

use crate::error::{Result, require};
use crate::kernels::MAX_LOOP_ITERATIONS;

/// Holds one program. Callers use it one at a time.
pub(super) struct ProgramCache<T>(Mutex<Option<T>>);

impl<T> Default for ProgramCache<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> ProgramCache<T> {
    /// Locks the cached program. If there is none, or it is not suitable, `build` replaces it.
    pub async fn lock(
        &self,
        is_suitable: impl FnOnce(&T) -> bool,
        build: impl Future<Output = Result<T>>,
    ) -> Result<MappedMutexGuard<'_, Option<T>, T>> {
        let mut cached = self.0.lock().await;
        // An unsuitable program is dropped first, which frees its memory for the new one.
        let program = match cached.take().filter(is_suitable) {
            Some(program) => program,
            None => build.await?,
        };
        Ok(MutexGuard::map(cached, |cached| cached.insert(program)))
    }
}

/// The rows that a program may have: from enough for the longest input, to enough for a full batch.
#[derive(Clone)]
pub(super) struct RowRange(pub RangeInclusive<usize>);

impl RowRange {
    /// Sizes are rounded up to powers of two, so that a slightly larger call needs no new program.
    pub fn new(longest: usize, total: usize, batch_tokens: usize) -> Result<Self> {
        require!(batch_tokens > 0, "`batch_tokens` must be at least 1");
        let minimum = longest.next_power_of_two();
        let wanted = total.next_power_of_two().max(64).min(batch_tokens).min(MAX_LOOP_ITERATIONS);
        Ok(Self(minimum..=wanted.max(minimum)))
    }

    pub fn longest_input(&self) -> usize {
        *self.0.start()
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.0.start() >= other.0.start() && self.0.end() >= other.0.end()
    }
}
