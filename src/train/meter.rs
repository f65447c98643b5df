//! The speed of a run, and the time that it has left.

use std::time::{Duration, Instant};

use super::Progress;
use super::metrics::Measurement;

/// Times the steps alone.
pub(super) struct Meter {
    started: Instant,
    pub tokens: usize,
}

impl Meter {
    pub fn start() -> Self {
        Self { started: Instant::now(), tokens: 0 }
    }

    pub fn paused<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let pause = Instant::now();
        let result = work();
        self.started += pause.elapsed();
        result
    }

    pub fn tokens_per_second(&self) -> f64 {
        self.tokens as f64 / self.started.elapsed().as_secs_f64()
    }

    pub fn progress(&self, step: usize, max_steps: usize, last: Option<&Measurement>) -> Progress {
        let tokens_left = self.tokens as f64 / step as f64 * (max_steps - step) as f64;
        Progress {
            step,
            train_loss: last.and_then(|last| last.train_loss),
            target_tokens_per_second: last.and_then(|last| last.target_tokens_per_second),
            time_left: last.and_then(|last| {
                Duration::try_from_secs_f64(tokens_left / last.target_tokens_per_second?).ok()
            }),
        }
    }
}
