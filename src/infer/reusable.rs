//! Programs that are kept from call to call, and how large a full pass's is made.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

use crate::error::{Result, require};
use crate::kernels::MAX_TRIPS;

/// Threads take turns on it.
pub(super) struct Reusable<T>(Mutex<Option<T>>);

impl<T> Default for Reusable<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Reusable<T> {
    pub fn with<R>(
        &self,
        serves: impl FnOnce(&T) -> bool,
        build: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // One that does not serve is dropped first, which frees its memory for the next.
        let kept = slot.take().filter(serves);
        work(slot.insert(kept.map_or_else(build, Ok)?))
    }
}

/// From the rows that a job needs to those that it could use.
#[derive(Clone)]
pub(super) struct Rows(pub RangeInclusive<usize>);

impl Rows {
    /// Powers of two spare the next job, if it is a little larger, a new program.
    pub fn new(longest: usize, total: usize, batch_tokens: usize) -> Result<Self> {
        require!(batch_tokens > 0, "batch-tokens must be at least 1");
        let least = longest.next_power_of_two();
        Ok(Self(
            least..=total.next_power_of_two().max(64).min(batch_tokens).min(MAX_TRIPS).max(least),
        ))
    }

    pub fn longest(&self) -> usize {
        *self.0.start()
    }

    pub fn cover(&self, other: &Self) -> bool {
        self.0.start() >= other.0.start() && self.0.end() >= other.0.end()
    }
}
