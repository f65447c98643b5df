//! Turns `max_time` into a number of steps, by timing a few.

use std::time::Duration;

use super::host::Clock;
use super::trainer::Trainer;
use crate::error::Result;
use crate::train::objective::{Objective, Validator};
use crate::train::settings::{MAX_STEPS, TrainOptions};

impl<O: Objective> Trainer<'_, O> {
    /// Sets the recipe's number of steps, so that the run ends when `clock` reads about `time`.
    pub async fn fill_time(
        &mut self,
        time: Duration,
        clock: Clock<'_>,
        options: &TrainOptions,
    ) -> Result<()> {
        let trial = (time / 40).clamp(Duration::from_millis(300), Duration::from_secs(10));
        let step_seconds = self.step_seconds(trial, clock).await?;
        let validation_seconds = self.validation_seconds(trial, clock).await?;
        // The other 2% is for saving.
        let seconds = 0.98 * time.saturating_sub(clock()).as_secs_f64();
        let recipe_of = |steps| {
            let mut recipe = self.state.recipe.clone();
            recipe.set_steps(steps, self.work, options);
            recipe
        };
        let fits = |steps: usize| {
            let recipe = recipe_of(steps);
            let extra = usize::from(recipe.fine_tunes()) + usize::from(recipe.average > 1);
            let validations = steps.div_ceil(recipe.validate_every) + extra;
            steps as f64 * step_seconds + validations as f64 * validation_seconds <= seconds
        };
        // A binary search for the most steps that fit.
        let limit = options.max_steps.unwrap_or(MAX_STEPS);
        let mut steps = 1;
        for bit in (0..=limit.ilog2()).rev() {
            let more = steps + (1 << bit);
            if more <= limit && fits(more) {
                steps = more;
            }
        }
        if !fits(steps) {
            log::warn!("one step and its validation take longer than `max_time` allows");
        }
        self.state.recipe = recipe_of(steps);
        Ok(())
    }

    /// Times steps for about `trial`. Their learning rate is zero, and the optimizer is then reset.
    async fn step_seconds(&mut self, trial: Duration, clock: Clock<'_>) -> Result<f64> {
        let network = &self.model.network;
        let tokens = &self.data.tokens;
        let mut batches = self.data.batches::<O>(&self.state.recipe, 0, 0);
        let mut time = async |steps: u32| -> Result<Duration> {
            let started = clock();
            for seed in 0..steps {
                let batch = batches.next_batch(|pair| tokens.example(pair));
                self.worker.step(&batch, seed, 0.0, false).await?;
            }
            network.device.gpu().finish().await?;
            Ok(clock() - started)
        };
        // Some drivers finish compiling a shader only when it first runs.
        time(1).await?;
        let mut step = time(1).await?;
        let steps = (trial.div_duration_f64(step) as u32).min(10_000);
        if steps > 1 {
            step = time(steps).await? / steps;
        }
        self.worker.updater.reset().await?;
        self.worker.broadcast_state(network).await?;
        Ok(step.as_secs_f64())
    }

    /// Estimates the time of a whole validation from as much of it as fits in `trial`.
    async fn validation_seconds(&self, trial: Duration, clock: Clock<'_>) -> Result<f64> {
        let Some(validator) = &self.validator else { return Ok(0.0) };
        let started = clock();
        let mut fraction = 1.0;
        let keep_going = |done| {
            fraction = done;
            done == 0.0 || clock() - started < trial
        };
        let is_complete = validator.scores(0, keep_going).await?.is_some();
        Ok((clock() - started).as_secs_f64() / if is_complete { 1.0 } else { fraction })
    }
}
