//! Lets the caller stop a download, even one that is waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// The interval between checks for cancellation.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The download stops once any of these flags is set.
#[derive(Clone, Debug, Default)]
pub(super) struct Cancellation(pub Vec<Arc<AtomicBool>>);

impl Cancellation {
    pub fn check(&self) -> Result<()> {
        match self.0.iter().any(|flag| flag.load(Ordering::Relaxed)) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = duration.checked_sub(started.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
        self.check()
    }
}
