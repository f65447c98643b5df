//! The speed of a run, and the time that it has left.

use std::time::Duration;

use super::host::Clock;
use crate::train::events::TrainProgress;
use crate::train::report::Measurement;

/// Times the training steps of this process, without the pauses for validating and saving.
pub(super) struct Throughput<'a> {
    clock: Clock<'a>,
    /// The clock's reading at the first step, plus all pauses since.
    start: Duration,
    steps: usize,
    tokens: usize,
}

impl<'a> Throughput<'a> {
    pub fn start(clock: Clock<'a>) -> Self {
        Self { clock, start: clock(), steps: 0, tokens: 0 }
    }

    pub fn count_step(&mut self, tokens: usize) {
        self.steps += 1;
        self.tokens += tokens;
    }

    pub fn leave_out(&mut self, pause: Duration) {
        self.start += pause;
    }

    pub fn tokens_per_second(&self) -> f64 {
        self.tokens as f64 / (self.clock)().saturating_sub(self.start).as_secs_f64()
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
