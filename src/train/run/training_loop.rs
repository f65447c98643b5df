//! The training loop: when to step, log, validate, save and stop.

use std::time::Duration;

use super::host::{Clock, Storage};
use super::seeds::Seeds;
use super::throughput::Throughput;
use super::trainer::{Trainer, Weights};
use crate::error::{Error, Result};
use crate::text::batching::{Batches, Lengths};
use crate::train::checkpoint::{NewCheckpoint, RunState};
use crate::train::events::{Listener, TrainEnding, TrainEvent, TrainSummary, Validation};
use crate::train::objective::{Objective, Preview, Validator};
use crate::train::report::{Measurement, Report};
use crate::train::step::WeightAverage;

const SAVE_INTERVAL: Duration = Duration::from_secs(300);
const REPORT_INTERVAL: Duration = Duration::from_secs(20);
/// A run has diverged after this many steps in a row whose gradients are not finite.
const MAX_FAILURES: usize = 5;

pub(super) struct TrainingLoop<'a, O: Objective, S> {
    trainer: Trainer<'a, O>,
    storage: &'a mut S,
    clock: Clock<'a>,
    listener: Listener<'a>,
    batches: Batches,
    seeds: Seeds,
    throughput: Throughput<'a>,
    preview: Preview,
    save_every: Option<usize>,
    /// The number of steps in a row that had been skipped when the metrics were last logged.
    failures: usize,
    /// The run's time before it was resumed.
    seconds_before: f64,
    saved_at: Duration,
    reported_at: Option<Duration>,
}

impl<'a, O: Objective, S: Storage> TrainingLoop<'a, O, S> {
    pub fn new(
        trainer: Trainer<'a, O>,
        storage: &'a mut S,
        clock: Clock<'a>,
        listener: Listener<'a>,
        save_every: Option<usize>,
    ) -> Self {
        let RunState { recipe, pairs_drawn, history, .. } = &trainer.state;
        let seeds = Seeds::new(recipe.seed);
        Self {
            batches: trainer.data.batches::<O>(recipe, seeds.data_order, *pairs_drawn),
            seconds_before: history.0.last().map_or(0.0, |last| last.seconds),
            trainer,
            storage,
            clock,
            listener,
            seeds,
            throughput: Throughput::start(clock),
            preview: Preview::default(),
            save_every,
            failures: 0,
            saved_at: clock(),
            reported_at: None,
        }
    }

    pub async fn run(mut self) -> Result<TrainSummary> {
        self.listener.emit(TrainEvent::Started(self.trainer.plan()));
        let outcome = self.take_steps().await;
        self.report(match &outcome {
            Ok(TrainEnding::Finished) => "finished",
            Ok(TrainEnding::StoppedEarly) => "stopped early",
            Err(Error::Diverged { .. }) => "diverged",
            Ok(TrainEnding::Interrupted) | Err(_) => "interrupted",
        });
        let ending = outcome?;
        self.trainer.worker.shutdown();
        Ok(self.trainer.summary(ending, self.seconds()))
    }

    async fn take_steps(&mut self) -> Result<TrainEnding> {
        if self.trainer.state.step > 0 {
            // The run may have been killed after it saved a checkpoint and before it saved the model.
            self.trainer.save_model_if_kept(self.storage).await?;
            if let Some(validator) = &self.trainer.validator {
                self.preview = validator.preview().await?;
            }
        }
        self.throughput = Throughput::start(self.clock);
        let mut ending = self.between_steps(false).await?;
        loop {
            if let Some(ending) = ending {
                return Ok(ending);
            }
            self.step().await?;
            ending = self.between_steps(true).await?;
        }
    }

    /// Queues one optimizer step. The device runs it while the host prepares the next batch.
    async fn step(&mut self) -> Result<()> {
        let Trainer { state, data, worker, model, average, work, .. } = &mut self.trainer;
        let batch = self.batches.next_batch(|pair| data.tokens.example(pair));
        state.pairs_drawn = self.batches.drawn;
        state.step += 1;
        let step = state.step;
        let learning_rate = state.recipe.learning_rate_at(step);
        let seed = self.seeds.dropout(step);
        self.listener.wants_stop |= worker.step(&batch, seed, learning_rate, false).await?;
        self.throughput.count_step(Lengths::of(&batch).total[1]);
        if WeightAverage::is_due(step, &state.recipe, *work) {
            average.add(&model.network, &worker.updater.gradients).await?;
        }
        if step.is_multiple_of(state.recipe.log_every()) {
            self.log_metrics().await?;
        }
        let RunState { recipe, history, .. } = &self.trainer.state;
        let progress = self.throughput.progress(step, recipe.max_steps, history.last_of_training());
        self.listener.emit(TrainEvent::Stepped(progress));
        Ok(())
    }

    /// Validates, saves and reports, if any of those is due, and returns the ending if the run ends
    /// here. It also runs before the first step, because a resumed run may have been stopped in it.
    async fn between_steps(&mut self, has_stepped: bool) -> Result<Option<TrainEnding>> {
        let RunState { step, ref recipe, ref history, .. } = self.trainer.state;
        let now = (self.clock)();
        let is_time_to_save = has_stepped
            && match self.save_every {
                Some(every) => step.is_multiple_of(every),
                None => now - self.saved_at >= SAVE_INTERVAL,
            };
        let is_time_to_report = history.at(step).is_some()
            && self.reported_at.is_none_or(|time| now - time >= REPORT_INTERVAL);
        let is_anything_due = is_time_to_save
            || is_time_to_report
            || self.trainer.next_validation().is_some()
            || step == recipe.max_steps
            || self.listener.wants_stop;
        if has_stepped && !is_anything_due {
            return Ok(None);
        }
        self.log_metrics().await?;
        let paused_at = (self.clock)();
        let mut has_validated = false;
        while !self.listener.wants_stop
            && let Some(weights) = self.trainer.next_validation()
        {
            has_validated |= self.validate(weights).await?;
        }
        let ending =
            self.trainer.ending().or(self.listener.wants_stop.then_some(TrainEnding::Interrupted));
        let must_save = has_validated || (has_stepped && ending.is_some());
        // Weights that have diverged must not replace a good checkpoint.
        if step > 0 && (must_save || (is_time_to_save && self.failures == 0)) {
            if self.trainer.has_finite_loss().await? {
                self.save().await?;
            } else if ending.is_some() {
                return Err(Error::Diverged { step });
            }
        }
        if ending.is_none() && (has_validated || is_time_to_report) {
            self.report("running");
        }
        self.throughput.leave_out((self.clock)() - paused_at);
        Ok(ending)
    }

    /// Waits for the device and adds this step's metrics to the history, unless it has them.
    async fn log_metrics(&mut self) -> Result<()> {
        let RunState { step, ref recipe, ref history, .. } = self.trainer.state;
        if step == 0 || history.at(step).is_some() {
            return Ok(());
        }
        let stats = self.trainer.worker.updater.read_stats().await?;
        self.failures = stats.failures();
        if self.failures >= MAX_FAILURES.min(recipe.max_steps) {
            return Err(Error::Diverged { step });
        }
        let optimizer = stats.optimizer;
        if step == recipe.max_steps && optimizer.loss_scale <= 1.0 && optimizer.skipped > 0.0 {
            log::warn!("skipped {} steps whose gradients were not finite", optimizer.skipped);
        }
        let measurement = Measurement {
            step,
            seconds: self.seconds(),
            train_loss: Some(stats.loss).filter(|loss| loss.is_finite()),
            learning_rate: Some(recipe.learning_rate_at(step)),
            gradient_norm: Some(optimizer.gradient_norm),
            loss_scale: Some(optimizer.loss_scale),
            target_tokens_per_second: Some(self.throughput.tokens_per_second()),
            ..Measurement::default()
        };
        self.trainer.state.history.0.push(measurement);
        Ok(())
    }

    /// Returns false if it was interrupted. A run without validation pairs only records that it
    /// has reached its averaged weights.
    async fn validate(&mut self, weights: Weights) -> Result<bool> {
        let Trainer { state, model, validator, average, .. } = &self.trainer;
        let step = state.step;
        let averaged = weights == Weights::Averaged;
        let mut result = None;
        if let Some(validator) = validator {
            let keep_going = |done| {
                self.listener.working("validating", Some(done));
                !self.listener.wants_stop
            };
            let evaluate = async {
                match validator.scores(step, keep_going).await? {
                    Some(scores) => Ok(Some((scores, validator.preview().await?))),
                    None => Ok(None),
                }
            };
            result = match weights {
                Weights::Current => evaluate.await?,
                Weights::Averaged => average.swapped_in(&model.network, evaluate).await?,
            };
            if result.is_none() {
                return Ok(false);
            }
        }
        let seconds = self.seconds();
        let history = &mut self.trainer.state.history.0;
        if averaged || step == 0 {
            history.push(Measurement { step, seconds, averaged, ..Measurement::default() });
        }
        if let Some(((scores, preview), measurement)) = result.zip(history.last_mut()) {
            // A resumed run counts on from here, so this includes the validation.
            measurement.seconds = seconds;
            measurement.valid_loss = Some(scores.loss);
            measurement.valid_bleu = Some(scores.bleu).filter(|bleu| !bleu.is_nan());
            measurement.valid_accuracy = scores.accuracy;
            let samples = preview.samples.clone();
            self.preview = preview;
            let validation = Validation { step, averaged, scores, samples };
            self.listener.emit(TrainEvent::Validated(validation));
        }
        Ok(true)
    }

    /// The checkpoint is saved before the model, so that a model of this run always has one.
    async fn save(&mut self) -> Result<()> {
        let Trainer { state, model, worker, average, .. } = &mut self.trainer;
        let network = &model.network;
        if network.device.gpu().is_mock {
            return Ok(());
        }
        let optimizer = worker.updater.state().await?;
        let tensors = worker.updater.tensors(network);
        let checkpoint = NewCheckpoint { state, network, optimizer, tensors, average };
        self.storage.save_checkpoint(checkpoint).await?;
        // Ranks on different adapters round differently. This leaves them as resuming would.
        worker.broadcast_state(network).await?;
        self.listener.emit(TrainEvent::Saved { step: state.step });
        self.trainer.save_model_if_kept(self.storage).await?;
        self.saved_at = (self.clock)();
        Ok(())
    }

    /// A failure is only a warning, because Windows cannot replace a file that a viewer has open.
    fn report(&mut self, status: &str) {
        let RunState { recipe, history, step, .. } = &self.trainer.state;
        if *step > 0 {
            let report = Report {
                title: &self.storage.title(),
                status,
                task: recipe.task,
                max_steps: recipe.max_steps,
                seconds: self.seconds(),
                settings: &self.trainer.settings(),
                history: &history.0,
                change: recipe.fine_tunes().then(|| self.trainer.change()),
                samples: &self.preview.samples,
                attention: self.preview.attention.as_ref(),
            };
            if let Err(error) = self.storage.save_report(&history.to_json_lines(), &report.page()) {
                log::warn!("the report is out of date: {error}");
            }
        }
        self.reported_at = Some((self.clock)());
    }

    fn seconds(&self) -> f64 {
        self.seconds_before + (self.clock)().as_secs_f64()
    }
}
