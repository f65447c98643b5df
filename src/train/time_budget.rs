//! Turns a time into a number of steps, by trying a few.

use std::time::{Duration, Instant};

use super::TrainOptions;
use super::recipe::MOST_STEPS;
use super::trainer::Trainer;
use crate::error::Result;
use crate::gpu::block_on;
use crate::text::batching::Batches;

impl Trainer<'_> {
    /// Sets the recipe's steps so that the run ends about `time` after `started`.
    pub fn fill_time(
        &mut self,
        time: Duration,
        started: Instant,
        options: &TrainOptions,
    ) -> Result<()> {
        let trial = (time / 40).clamp(Duration::from_millis(300), Duration::from_secs(10));
        let (step, validation) = (self.time_step(trial)?, self.time_validation(trial)?);
        // The rest is for saving.
        let seconds = 0.98 * time.saturating_sub(started.elapsed()).as_secs_f64();
        let recipe_of = |steps| {
            let mut recipe = self.record.recipe.clone();
            recipe.set_steps(steps, self.work, options);
            recipe
        };
        let fits = |steps: usize| {
            let recipe = recipe_of(steps);
            let extra = usize::from(recipe.fine_tunes()) + usize::from(recipe.average > 1);
            let validations = steps.div_ceil(recipe.validate_every) + extra;
            steps as f64 * step + validations as f64 * validation <= seconds
        };
        let (mut steps, most) = (1, options.max_steps.unwrap_or(MOST_STEPS));
        for bit in (0..=most.ilog2()).rev() {
            let more = steps + (1 << bit);
            steps = if more <= most && fits(more) { more } else { steps };
        }
        if !fits(steps) {
            log::warn!("one step and its validation take longer than max-time allows");
        }
        self.record.recipe = recipe_of(steps);
        Ok(())
    }

    /// In seconds. The steps have a learning rate of zero, and are then forgotten.
    fn time_step(&mut self, trial: Duration) -> Result<f64> {
        let (network, tokens) = (&self.model.model.network, &self.data.tokens);
        let mut batches =
            Batches::new(tokens.pairs() as u32, self.record.recipe.batch_tokens, 0, 0);
        let mut time = |steps: u32| -> Result<Duration> {
            let started = Instant::now();
            for seed in 0..steps {
                let batch = batches.next_batch(|pair| tokens.example(pair));
                self.member.step(&network.device, &batch, (seed, 0.0), false)?;
            }
            block_on(network.device.gpu().finish()).map(|()| started.elapsed())
        };
        // Some drivers finish compiling a shader only when it first runs.
        time(1)?;
        let mut step = time(1)?;
        let steps = (trial.div_duration_f64(step) as u32).min(10_000);
        if steps > 1 {
            step = time(steps)? / steps;
        }
        self.member.updater.reset()?;
        self.member.copy_leader(network)?;
        Ok(step.as_secs_f64())
    }

    /// In seconds, judging by as much of it as fits the trial.
    fn time_validation(&self, trial: Duration) -> Result<f64> {
        let Some(validator) = &self.validator else { return Ok(0.0) };
        let (started, mut share) = (Instant::now(), 1.0);
        let scores = validator.scores(&self.model, 0, |done| {
            share = done;
            done == 0.0 || started.elapsed() < trial
        })?;
        Ok(started.elapsed().as_secs_f64() / if scores.is_some() { 1.0 } else { share })
    }
}
