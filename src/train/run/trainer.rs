//! A model in training, and the decisions that follow from its state: what to validate next, which
//! weights to keep, and whether the run is over. A checkpoint holds that whole state, so a resumed
//! run decides the same.

use std::sync::Arc;

use super::host::Storage;
use crate::error::Result;
use crate::gpu::mebibytes;
use crate::pretrained::Model;
use crate::train::checkpoint::RunState;
use crate::train::data::Dataset;
use crate::train::events::{TrainEnding, TrainPlan, TrainSummary};
use crate::train::objective::{Objective, Validator};
use crate::train::report::{Change, Measurement};
use crate::train::settings::Workload;
use crate::train::step::{WeightAverage, Worker};

/// A held-out split with fewer pairs than this is too small to choose a model by.
const MIN_TRUSTED_PAIRS: usize = 20;
/// With fewer validation pairs, chance moves BLEU or accuracy by as much as most fine-tuning does.
const MIN_TELLING_PAIRS: usize = 200;

pub(super) struct Trainer<'a, O: Objective> {
    pub state: RunState,
    pub model: Arc<Model>,
    pub data: Dataset,
    pub validator: Option<O::Validator>,
    pub work: Workload,
    pub worker: Worker<'a, O>,
    pub average: WeightAverage,
    pub device_bytes: u64,
}

/// Which weights to validate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weights {
    Current,
    Averaged,
}

impl<O: Objective> Trainer<'_, O> {
    fn valid_pairs(&self) -> usize {
        self.validator.as_ref().map_or(0, Validator::pairs)
    }

    fn trusts_validation(&self) -> bool {
        self.state.valid.is_some() || self.valid_pairs() >= MIN_TRUSTED_PAIRS
    }

    /// The weights that still need validating at this step, if any.
    pub fn next_validation(&self) -> Option<Weights> {
        let RunState { step, recipe, history, .. } = &self.state;
        let last = history.at(*step);
        if last.is_some_and(|last| last.averaged) {
            return None;
        }
        let is_end = *step == recipe.max_steps;
        let is_due = match step {
            0 => recipe.fine_tunes(),
            _ => is_end || step.is_multiple_of(recipe.validate_every),
        };
        if is_due && self.validator.is_some() && last.is_none_or(|last| last.valid_loss.is_none()) {
            return Some(Weights::Current);
        }
        (is_end && self.average.snapshots > 0).then_some(Weights::Averaged)
    }

    /// Whether the run has finished or should stop early.
    pub fn ending(&self) -> Option<TrainEnding> {
        let RunState { step, recipe, history, .. } = &self.state;
        if *step == recipe.max_steps {
            return self.next_validation().is_none().then_some(TrainEnding::Finished);
        }
        let should_stop_early = (1..=history.validations_since_best()).contains(&recipe.patience);
        (should_stop_early && self.trusts_validation()).then_some(TrainEnding::StoppedEarly)
    }

    /// The measurement of the model that should be saved: the best, or else the latest.
    fn kept(&self) -> Option<&Measurement> {
        let RunState { recipe, history, .. } = &self.state;
        let best = history.best().filter(|_| self.trusts_validation() && !recipe.keep_last);
        best.or(history.0.last())
    }

    /// Saves the model, if this step's weights are the ones to keep.
    pub async fn save_model_if_kept(&self, storage: &mut impl Storage) -> Result<()> {
        let model = &self.model;
        match self.kept().filter(|kept| kept.step == self.state.step) {
            Some(kept) if !kept.averaged => storage.save_model(model).await,
            Some(_) if self.average.snapshots > 0 => {
                self.average.swapped_in(&model.network, storage.save_model(model)).await
            }
            _ if storage.has_model() => Ok(()),
            _ => {
                log::warn!("the model that validated best is gone, so the current one is saved");
                storage.save_model(model).await
            }
        }
    }

    /// A step with finite gradients can still ruin the weights. Only a forward pass shows that.
    pub async fn has_finite_loss(&mut self) -> Result<bool> {
        Ok(self.worker.updater.loss_of(&self.data.tokens.example(0)).await?.is_finite())
    }

    pub fn plan(&self) -> TrainPlan {
        let RunState { recipe, execution_plan, ranks, step, .. } = &self.state;
        let network = &self.model.network;
        TrainPlan {
            task: recipe.task,
            preset: recipe.preset,
            parameters: network.transformer.parameters.count(),
            trained_parameters: network.trained().0.count(),
            vocab_size: recipe.model.vocab_size,
            train_pairs: self.data.tokens.pairs(),
            valid_pairs: self.valid_pairs(),
            resumed_steps: *step,
            max_steps: recipe.max_steps,
            batch_tokens: recipe.batch_tokens,
            optimizer: recipe.optimizer,
            learning_rate: recipe.learning_rate,
            passes: recipe.batch_tokens.min(self.work.epoch).div_ceil(ranks * execution_plan.rows),
            recomputes: execution_plan.recomputes,
            ranks: *ranks,
            device_bytes: self.device_bytes,
        }
    }

    /// The names and values in the report's table of settings.
    pub fn settings(&self) -> Vec<(String, String)> {
        let RunState { recipe, execution_plan, base, .. } = &self.state;
        let plan = self.plan();
        let facts = [
            ("from", base.as_ref().map(|base| base.name.clone())),
            ("adapter", Some(execution_plan.adapter.clone())),
            ("device memory", Some(mebibytes(plan.device_bytes))),
            ("ranks", Some(plan.ranks.to_string())),
            ("gradient accumulation steps", Some(plan.passes.to_string())),
            ("parameters", Some(plan.parameters.to_string())),
            ("vocabulary", Some(plan.vocab_size.to_string())),
            ("training pairs", Some(plan.train_pairs.to_string())),
            ("validation pairs", Some(plan.valid_pairs.to_string())),
        ];
        let all = facts.into_iter().chain(recipe.settings());
        all.filter_map(|(name, value)| Some((name.replace('_', " "), value?))).collect()
    }

    /// In fine-tuning: the scores of the base model, and those of the model that is kept.
    pub fn change(&self) -> Change {
        let before = self.state.history.0.first().filter(|first| first.step == 0);
        Change {
            before: before.and_then(Measurement::scores),
            after: self.kept().and_then(Measurement::scores),
            pairs: self.valid_pairs(),
            has_too_few_pairs: self.valid_pairs() < MIN_TELLING_PAIRS,
        }
    }

    pub fn summary(&self, ending: TrainEnding, seconds: f64) -> TrainSummary {
        let RunState { step, history, .. } = &self.state;
        let kept = self.kept();
        let last = history.last_of_training();
        let change = self.change();
        TrainSummary {
            ending,
            steps: *step,
            parameters: self.model.network.transformer.parameters.count(),
            train_loss: last.and_then(|last| last.train_loss).unwrap_or_default(),
            kept_step: kept.map_or(0, |kept| kept.step),
            kept_average: kept.is_some_and(|kept| kept.averaged),
            valid: change.after,
            valid_before: change.before,
            valid_pairs: change.pairs,
            too_few_valid_pairs: self.state.recipe.fine_tunes() && change.has_too_few_pairs,
            target_tokens_per_second: last
                .and_then(|last| last.target_tokens_per_second)
                .unwrap_or_default(),
            device_bytes: self.device_bytes,
            seconds,
        }
    }
}
