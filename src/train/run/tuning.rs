//! Before a long run on a GPU, finds the fastest shader variants for the run's own shapes.
//!
//! The shapes and their costs come from a trial updater. It is dropped to free its memory for timing
//! the variants, and the run's real updater is built afterwards with the fastest ones.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::gpu::{Stopwatch, block_on};
use crate::kernels::tuning::{TuningBudget, TuningTask, wall_seconds};
use crate::kernels::{Choice, Device, TunedBy};
use crate::pretrained::Network;
use crate::text::batching::{self, Lengths};
use crate::train::data::Dataset;
use crate::train::events::{Listener, TrainEvent};
use crate::train::objective::Objective;
use crate::train::settings::{Recipe, TrainOptions};
use crate::train::step::{Updater, max_pass_rows};

#[derive(Clone, Copy)]
pub(in crate::train) struct TuningLimits {
    /// Only a run that expects to last longer than this is tuned.
    pub short_run: Duration,
    /// The time limit, which includes measuring the run's speed.
    pub time: Duration,
    /// A shape whose default variant takes longer than this is not tuned. A slow variant could take
    /// two seconds there, after which Windows resets the GPU.
    pub longest_dispatch: Duration,
}

impl Default for TuningLimits {
    fn default() -> Self {
        Self {
            short_run: Duration::from_secs(600),
            time: Duration::from_secs(30),
            longest_dispatch: Duration::from_millis(150),
        }
    }
}

/// Tunes for a run that has not yet allocated its memory for training.
pub(super) struct Tuner<'a> {
    pub network: &'a Network,
    pub recipe: &'a Recipe,
    pub data: &'a Dataset,
    pub options: &'a TrainOptions,
    pub ranks: usize,
    pub limits: TuningLimits,
}

impl Tuner<'_> {
    /// Tunes if the run is long enough, and returns whether it did. The weights do not change.
    pub fn tune<O: Objective>(&self, listener: &mut Listener) -> Result<bool> {
        let device = &self.network.device;
        let is_short = self.options.max_time.is_some_and(|time| time <= self.limits.short_run);
        let is_hardware = !device.traits.software && !device.gpu().is_mock;
        if self.options.no_tune || !is_hardware || is_short || listener.wants_stop {
            return Ok(false);
        }
        let max_rows = max_pass_rows(device, self.recipe, self.data.lengths, self.ranks);
        let mut trial = block_on(Updater::<O>::fit_to_memory(
            self.network,
            self.recipe,
            self.data.lengths,
            max_rows,
        ))?;
        let device = trial.device().clone();
        let started = Instant::now();
        let choices = self.choices_to_tune(&mut trial, listener)?;
        drop(trial);
        // A driver frees memory only once it has finished with it.
        block_on(device.gpu().finish())?;

        let contests: Vec<_> = choices
            .into_iter()
            .filter_map(|choice| {
                Some((choice, TuningTask::new(&device, choice)?.without_baseline()?))
            })
            .collect();
        if !contests.is_empty() {
            self.run_contests(&device, &contests, started, listener)?;
        }
        Ok(!contests.is_empty())
    }

    /// The operations and shapes that have not been tuned yet, the slowest first. A short run has none.
    fn choices_to_tune(
        &self,
        trial: &mut Updater<impl Objective>,
        listener: &mut Listener,
    ) -> Result<Vec<Choice>> {
        let device = trial.device().clone();
        let is_new = |choice: &Choice| !device.cache.was_tuned(choice, device.traits.half);
        let is_open = |choice: &Choice| {
            is_new(choice)
                && TuningTask::new(&device, *choice)
                    .and_then(TuningTask::without_baseline)
                    .is_some()
        };
        if !trial.choices().any(is_open) {
            return Ok(Vec::new());
        }

        listener.working("measuring the speed", None);
        let (step_seconds, passes) = self.time_step(trial)?;
        let seconds = match (self.options.max_time, self.options.max_steps) {
            (Some(time), None) => time.as_secs_f64(),
            _ => self.recipe.max_steps as f64 * step_seconds,
        };
        log::info!("the run should take about {seconds:.0} s");
        if seconds <= self.limits.short_run.as_secs_f64() {
            return Ok(Vec::new());
        }

        let mut stopwatch = Stopwatch::new(device.gpu())?;
        let mut costs = BTreeMap::new();
        for (program, runs) in [(&trial.add_gradients, passes), (&trial.apply_gradients, 1.0)] {
            for (launch, seconds) in block_on(program.profile(&mut stopwatch))? {
                let choice = launch.choice;
                let key = (choice.operation.name, choice.shape);
                costs.entry(key).or_insert((choice, 0.0)).1 += runs * seconds;
            }
        }
        let mut costs: Vec<_> = costs.into_values().filter(|(choice, _)| is_new(choice)).collect();
        costs.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(costs.into_iter().map(|(choice, _)| choice).collect())
    }

    /// Estimates this rank's seconds and number of passes in a step, by timing the first pass.
    fn time_step<O: Objective>(&self, trial: &mut Updater<O>) -> Result<(f64, f64)> {
        let tokens = &self.data.tokens;
        let mut batches = self.data.batches::<O>(self.recipe, 0, 0);
        let batch = batches.next_batch(|pair| tokens.example(pair));
        let batch = Vec::from_iter(&batch);
        let pass = batching::passes(&batch, trial.capacity()).next().expect("a batch is not empty");
        let [in_batch, in_pass] =
            [&batch[..], pass].map(|pairs| Lengths::of(pairs.iter().copied()).total[1]);
        let passes = in_batch as f64 / (self.ranks * in_pass) as f64;

        // Some drivers finish compiling a shader only when it first runs.
        block_on(trial.step(pass, 0, 0.0))?;
        let device = &self.network.device;
        let pass_seconds = wall_seconds(device, 1, || block_on(trial.add_gradients(pass, 0)))?;
        let update_seconds = wall_seconds(device, 1, || block_on(trial.apply_gradients(0.0)))?;
        Ok((passes * pass_seconds + update_seconds, passes))
    }

    /// Each shape's fastest variant is cached as soon as it is found, so a run that is killed loses none.
    fn run_contests(
        &self,
        device: &Device,
        contests: &[(Choice, TuningTask)],
        started: Instant,
        listener: &mut Listener,
    ) -> Result<()> {
        listener.emit(TrainEvent::TuningStarted {
            shapes: contests.len(),
            time_limit: self.limits.time,
        });
        let mut on_progress = |used| {
            listener.working("tuning", Some(used));
            if listener.wants_stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut budget = TuningBudget::new(
            started,
            self.limits.time,
            self.limits.longest_dispatch,
            &mut on_progress,
        );
        let half = device.traits.half;
        let mut untimed = Vec::new();
        let mut improved = 0;
        let mut unsaved = None;
        for (choice, contest) in contests {
            match contest.run(&mut budget) {
                Ok(Some(result)) => {
                    log::info!("tuned {}: {}", contest.workload, result.winner.name());
                    improved += usize::from(result.winner.variant.name != result.default.name);
                    unsaved = device.cache.set_tuned(result.winner, half, TunedBy::Run).err();
                }
                Ok(None) | Err(Error::OutOfMemory(_)) => untimed.push(*choice),
                Err(other) => return Err(other),
            }
        }
        if !budget.was_stopped() {
            unsaved = device.cache.set_untimed(&untimed, half).err();
        }
        if let Some(error) = unsaved {
            log::warn!(
                "the tuning results cannot be saved, so the next run will tune again: {error}"
            );
        }
        block_on(device.gpu().finish())?;
        listener.emit(TrainEvent::TuningFinished {
            timed: contests.len() - untimed.len(),
            improved,
            elapsed: started.elapsed(),
        });
        Ok(())
    }
}
