//! The speed of a run, and the time that it has left.

use std::time::{Duration, Instant};

use super::TrainProgress;
use super::metrics::Measurement;

/// Times the steps alone, since the process started on them.
pub(super) struct Meter {
    started: Instant,
    steps: usize,
    tokens: usize,
}

impl Meter {
    pub fn start() -> Self {
        Self { started: Instant::now(), steps: 0, tokens: 0 }
    }

    pub fn count_step(&mut self, tokens: usize) {
        self.steps += 1;
        self.tokens += tokens;
    }

    pub fn leave_out(&mut self, pause: Duration) {
        self.started += pause;
    }

    pub fn tokens_per_second(&self) -> f64 {
        self.tokens as f64 / self.started.elapsed().as_secs_f64()
    }

    pub fn progress(
        &self,
        step: usize,
        max_steps: usize,
        last: Option<&Measurement>,
    ) -> TrainProgress {
        let tokens_left = self.tokens as f64 / self.steps as f64 * (max_steps - step) as f64;
        let speed = last.and_then(|last| last.target_tokens_per_second);
        TrainProgress {
            step,
            train_loss: last.and_then(|last| last.train_loss),
            target_tokens_per_second: speed,
            time_left: speed
                .and_then(|speed| Duration::try_from_secs_f64(tokens_left / speed).ok()),
        }
    }
}
