//! The training loop: when to step, measure, validate, save and stop.

use std::time::{Duration, Instant};

use super::averaging::Average;
use super::checkpoint::Record;
use super::events::Listener;
use super::meter::Meter;
use super::metrics::Measurement;
use super::report::Report;
use super::run_folder::RunFolder;
use super::trainer::{Seeds, Trainer};
use super::validation::Glimpse;
use super::{TrainEnding, TrainEvent, TrainSummary, Validation};
use crate::error::{Error, Result};
use crate::text::batching::{Batches, Lengths};

const SAVE_AFTER: Duration = Duration::from_secs(300);
const REPORT_AFTER: Duration = Duration::from_secs(20);
/// This many updates in a row with gradients that are not finite end a run.
const MOST_FAILURES: usize = 5;

pub(super) struct Run<'a> {
    trainer: Trainer<'a>,
    folder: RunFolder,
    listener: Listener<'a>,
    batches: Batches,
    seeds: Seeds,
    meter: Meter,
    glimpse: Glimpse,
    save_every: Option<usize>,
    /// The updates that had just been skipped when the run last measured itself.
    failures: usize,
    started: Instant,
    seconds_before: f64,
    saved: Instant,
    reported: Option<Instant>,
}

impl<'a> Run<'a> {
    pub fn new(
        trainer: Trainer<'a>,
        folder: RunFolder,
        listener: Listener<'a>,
        save_every: Option<usize>,
        started: Instant,
    ) -> Self {
        let Record { recipe, pairs_drawn, history, .. } = &trainer.record;
        let (seeds, pairs) = (Seeds::of(recipe), trainer.data.tokens.pairs() as u32);
        Self {
            batches: Batches::new(pairs, recipe.batch_tokens, seeds.order, *pairs_drawn),
            seconds_before: history.0.last().map_or(0.0, |last| last.seconds),
            trainer,
            folder,
            listener,
            seeds,
            meter: Meter::start(),
            glimpse: Glimpse::default(),
            save_every,
            failures: 0,
            started,
            saved: Instant::now(),
            reported: None,
        }
    }

    pub fn complete(mut self) -> Result<TrainSummary> {
        self.listener.tell(TrainEvent::Started(self.trainer.plan()));
        let outcome = self.take_steps();
        let status = match &outcome {
            Ok(TrainEnding::Finished) => "finished",
            Ok(TrainEnding::StoppedEarly) => "stopped early",
            Err(Error::Diverged { .. }) => "diverged",
            Ok(TrainEnding::Interrupted) | Err(_) => "interrupted",
        };
        self.report(status);
        let ending = outcome?;
        self.trainer.member.dismiss();
        Ok(self.trainer.summary(ending, self.seconds()))
    }

    fn take_steps(&mut self) -> Result<TrainEnding> {
        if self.trainer.record.step > 0 {
            // The run may have been killed between its last checkpoint and the model that follows it.
            self.trainer.publish(&self.folder.path)?;
            if let Some(validator) = &self.trainer.validator {
                self.glimpse = validator.glimpse(&self.trainer.model)?;
            }
        }
        self.meter = Meter::start();
        let mut ending = self.review(false)?;
        loop {
            if let Some(ending) = ending {
                return Ok(ending);
            }
            self.step()?;
            ending = self.review(true)?;
        }
    }

    /// Queues an update, and prepares the next batch while the device works on it.
    fn step(&mut self) -> Result<()> {
        let Trainer { record, data, member, model, average, work, .. } = &mut self.trainer;
        let (batch, network) =
            (self.batches.next_batch(|pair| data.tokens.example(pair)), &model.model.network);
        (record.step, record.pairs_drawn) = (record.step + 1, self.batches.drawn);
        let (step, recipe) = (record.step, &record.recipe);
        let update = (self.seeds.of_dropout(step), recipe.learning_rate_at(step));
        self.listener.wants_stop |= member.step(&network.device, &batch, update, false)?;
        self.meter.count_step(Lengths::of(&batch).total[1]);
        if Average::is_due(step, recipe, *work) {
            average.add(network, &member.updater)?;
        }
        if step.is_multiple_of(recipe.measure_every()) {
            self.measure()?;
        }
        let Record { recipe, history, .. } = &self.trainer.record;
        let progress = self.meter.progress(step, recipe.max_steps, history.last_of_training());
        self.listener.tell(TrainEvent::Stepped(progress));
        Ok(())
    }

    /// Does what is due at this step, and says whether the run ends here. A resumed run starts with
    /// this, since it may have been interrupted in the middle of it.
    fn review(&mut self, has_stepped: bool) -> Result<Option<TrainEnding>> {
        let (step, max_steps) = (self.trainer.record.step, self.trainer.record.recipe.max_steps);
        let is_time_to_save = has_stepped
            && self
                .save_every
                .map_or(self.saved.elapsed() >= SAVE_AFTER, |every| step.is_multiple_of(every));
        let is_time_to_report = self.trainer.record.history.at(step).is_some()
            && self.reported.is_none_or(|time| time.elapsed() >= REPORT_AFTER);
        let is_eventful =
            is_time_to_save || is_time_to_report || self.trainer.next_trial().is_some();
        if has_stepped && !(is_eventful || step == max_steps || self.listener.wants_stop) {
            return Ok(None);
        }
        self.measure()?;
        let (paused, mut was_tried) = (Instant::now(), false);
        while let Some(averaged) = self.trainer.next_trial().filter(|_| !self.listener.wants_stop) {
            was_tried |= self.validate(averaged)?;
        }
        let ending =
            self.trainer.ending().or(self.listener.wants_stop.then_some(TrainEnding::Interrupted));
        let must_save = was_tried || (has_stepped && ending.is_some());
        // Ruined weights must not push out a good checkpoint.
        if step > 0 && (must_save || (is_time_to_save && self.failures == 0)) {
            if self.trainer.has_sound_weights()? {
                self.save()?;
            } else if ending.is_some() {
                return Err(Error::Diverged { step });
            }
        }
        if ending.is_none() && (was_tried || is_time_to_report) {
            self.report("running");
        }
        self.meter.leave_out(paused.elapsed());
        Ok(ending)
    }

    /// Waits for the device, and adds this step to the history unless it is there.
    fn measure(&mut self) -> Result<()> {
        let Record { step, recipe, history, .. } = &self.trainer.record;
        if *step == 0 || history.at(*step).is_some() {
            return Ok(());
        }
        let (step, report) = (*step, self.trainer.member.updater.report()?);
        self.failures = report.failures();
        if self.failures >= MOST_FAILURES.min(recipe.max_steps) {
            return Err(Error::Diverged { step });
        }
        let state = report.optimizer;
        if step == recipe.max_steps && state.loss_scale <= 1.0 && state.skipped > 0.0 {
            log::warn!("skipped {} updates whose gradients were not finite", state.skipped);
        }
        let measurement = Measurement {
            step,
            seconds: self.seconds(),
            train_loss: Some(report.loss).filter(|loss| loss.is_finite()),
            learning_rate: Some(recipe.learning_rate_at(step)),
            gradient_norm: Some(state.gradient_norm),
            loss_scale: Some(state.loss_scale),
            target_tokens_per_second: Some(self.meter.tokens_per_second()),
            ..Measurement::default()
        };
        self.trainer.record.history.0.push(measurement);
        Ok(())
    }

    /// Returns false if it was interrupted.
    fn validate(&mut self, averaged: bool) -> Result<bool> {
        let (Trainer { record, model, validator, average, .. }, listener) =
            (&self.trainer, &mut self.listener);
        let (step, mut result) = (record.step, None);
        if let Some(validator) = validator {
            let mut try_model = || {
                let scores = validator.scores(model, step, |done| {
                    listener.working("validating", Some(done));
                    !listener.wants_stop
                })?;
                scores.map(|scores| Ok((scores, validator.glimpse(model)?))).transpose()
            };
            result = if averaged {
                average.standing_in(&model.model.network, try_model)?
            } else {
                try_model()?
            };
            if result.is_none() {
                return Ok(false);
            }
        }
        let (seconds, history) = (self.seconds(), &mut self.trainer.record.history.0);
        if averaged || step == 0 {
            history.push(Measurement { step, seconds, averaged, ..Measurement::default() });
        }
        if let Some(((scores, glimpse), measurement)) = result.zip(history.last_mut()) {
            (measurement.valid_loss, measurement.valid_bleu) =
                (Some(scores.loss), Some(scores.bleu));
            let samples = glimpse.samples.clone();
            self.glimpse = glimpse;
            self.listener.tell(TrainEvent::Validated(Validation {
                step,
                averaged,
                scores,
                samples,
            }));
        }
        Ok(true)
    }

    /// The checkpoint comes first, so that a folder never holds our model without one.
    fn save(&mut self) -> Result<()> {
        let Trainer { record, model, member, average, .. } = &mut self.trainer;
        let (step, network) = (record.step, &model.model.network);
        if network.device.gpu().is_mock {
            return Ok(());
        }
        self.folder.add_checkpoint(step, |place| {
            record.stage(place, network, &mut member.updater, average)
        })?;
        // Ranks on unlike adapters round differently. Now they are as a resumed run would have them.
        member.copy_leader(network)?;
        self.listener.tell(TrainEvent::Saved { step });
        self.trainer.publish(&self.folder.path)?;
        self.saved = Instant::now();
        Ok(())
    }

    /// Windows cannot replace a file that a viewer holds open, and that must not end a run.
    fn report(&mut self, status: &str) {
        if let Err(error) = self.write_report(status) {
            log::warn!("the report is out of date: {error}");
        }
        self.reported = Some(Instant::now());
    }

    fn write_report(&self, status: &str) -> Result<()> {
        let (Record { recipe, history, step, .. }, folder) =
            (&self.trainer.record, &self.folder.path);
        if *step == 0 {
            return Ok(());
        }
        history.stage(folder)?.commit()?;
        let report = Report {
            title: &folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy(),
            status,
            max_steps: recipe.max_steps,
            settings: &self.trainer.settings(),
            history: &history.0,
            samples: &self.glimpse.samples,
            attention: self.glimpse.attention.as_ref(),
        };
        report.stage(folder)?.commit()
    }

    fn seconds(&self) -> f64 {
        self.seconds_before + self.started.elapsed().as_secs_f64()
    }
}
