//! A model in training, and what its record implies: what to try next, which weights to keep, and
//! whether it is done. All of that follows from a checkpoint, so a resumed run decides the same.

use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::averaging::Average;
use super::checkpoint::Record;
use super::data::Data;
use super::metrics::Measurement;
use super::recipe::Workload;
use super::settings::UNSET;
use super::team::Member;
use super::validation::Validator;
use super::{Recipe, TrainEnding, TrainPlan, TrainSummary};
use crate::error::Result;
use crate::gpu::mebibytes;
use crate::infer::Translator;
use crate::pretrained::holds_model;

/// A held-out split with fewer pairs than this is too small to choose a model by.
const LEAST_TRUSTED: usize = 20;

pub(super) struct Trainer<'a> {
    pub record: Record,
    pub model: Translator,
    pub data: Data,
    pub validator: Option<Validator>,
    pub work: Workload,
    pub member: Member<'a>,
    pub average: Average,
    pub device_bytes: u64,
}

/// All of a run's randomness, from its one seed.
pub(super) struct Seeds {
    pub weights: u64,
    pub order: u64,
    random: ChaCha8Rng,
}

impl Seeds {
    pub fn of(recipe: &Recipe) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(recipe.seed);
        Self { weights: random.next_u64(), order: random.next_u64(), random }
    }

    /// Steps count from 1, and their seeds follow the four words of the other two.
    pub fn of_dropout(&mut self, step: usize) -> u32 {
        self.random.set_word_pos(3 + step as u128);
        self.random.next_u32()
    }
}

impl Trainer<'_> {
    fn valid_pairs(&self) -> usize {
        self.validator.as_ref().map_or(0, Validator::pairs)
    }

    fn trusts_validation(&self) -> bool {
        self.record.valid.is_some() || self.valid_pairs() >= LEAST_TRUSTED
    }

    /// Whether a model is still to be tried at this step, and if so whether it is the averaged one.
    pub fn next_trial(&self) -> Option<bool> {
        let Record { step, recipe, history, .. } = &self.record;
        let (last, is_end) = (history.at(*step), *step == recipe.max_steps);
        if last.is_some_and(|last| last.averaged) {
            return None;
        }
        let is_due = match step {
            0 => recipe.fine_tunes(),
            _ => is_end || step.is_multiple_of(recipe.validate_every),
        };
        if is_due && self.validator.is_some() && last.is_none_or(|last| last.valid_loss.is_none()) {
            return Some(false);
        }
        (is_end && self.average.snapshots > 0).then_some(true)
    }

    pub fn ending(&self) -> Option<TrainEnding> {
        let Record { step, recipe, history, .. } = &self.record;
        if *step == recipe.max_steps {
            return self.next_trial().is_none().then_some(TrainEnding::Finished);
        }
        let is_stale = (1..=history.validations_since_best()).contains(&recipe.patience);
        (is_stale && self.trusts_validation()).then_some(TrainEnding::StoppedEarly)
    }

    /// The measurement of the model that the folder should hold.
    fn kept(&self) -> Option<&Measurement> {
        let Record { recipe, history, .. } = &self.record;
        history
            .best()
            .filter(|_| self.trusts_validation() && !recipe.keep_last)
            .or(history.0.last())
    }

    /// Saves the model as it now is, if that is the one to keep.
    pub fn publish(&self, folder: &Path) -> Result<()> {
        let model = &self.model.model;
        match self.kept().filter(|kept| kept.step == self.record.step) {
            Some(kept) if !kept.averaged => model.save(folder),
            Some(_) if self.average.snapshots > 0 => {
                self.average.standing_in(&model.network, || model.save(folder))
            }
            _ if holds_model(folder) => Ok(()),
            _ => {
                log::warn!(
                    "the model that validated best is gone, so the current one takes its place"
                );
                model.save(folder)
            }
        }
    }

    /// An update with finite gradients can still ruin the weights, which only the next one would show.
    pub fn has_sound_weights(&mut self) -> Result<bool> {
        Ok(self.member.updater.loss_of(&self.data.tokens.example(0))?.is_finite())
    }

    pub fn plan(&self) -> TrainPlan {
        let (Record { recipe, arrangement, ranks, step, .. }, network) =
            (&self.record, &self.model.model.network);
        TrainPlan {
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
            passes: recipe.batch_tokens.min(self.work.epoch).div_ceil(ranks * arrangement.rows),
            recomputes: arrangement.recomputes,
            ranks: *ranks,
            device_bytes: self.device_bytes,
        }
    }

    /// For the report.
    pub fn settings(&self) -> Vec<(String, String)> {
        let (Record { recipe, arrangement, base, .. }, plan) = (&self.record, self.plan());
        let facts = [
            ("from", base.as_ref().map_or(UNSET, |base| &base.name).into()),
            ("adapter", arrangement.adapter.clone()),
            ("device memory", mebibytes(plan.device_bytes)),
            ("ranks", plan.ranks.to_string()),
            ("passes an update", plan.passes.to_string()),
            ("parameters", plan.parameters.to_string()),
            ("vocabulary", plan.vocab_size.to_string()),
            ("training pairs", plan.train_pairs.to_string()),
            ("validation pairs", plan.valid_pairs.to_string()),
        ];
        let all = facts.into_iter().chain(recipe.settings()).filter(|(_, value)| value != UNSET);
        all.map(|(name, value)| (name.into(), value)).collect()
    }

    pub fn summary(&self, ending: TrainEnding, seconds: f64) -> TrainSummary {
        let (Record { step, history, .. }, kept) = (&self.record, self.kept());
        let last = history.last_of_training();
        TrainSummary {
            ending,
            steps: *step,
            parameters: self.model.model.network.transformer.parameters.count(),
            train_loss: last.and_then(|last| last.train_loss).unwrap_or_default(),
            kept_step: kept.map_or(0, |kept| kept.step),
            kept_average: kept.is_some_and(|kept| kept.averaged),
            valid: kept.and_then(Measurement::scores),
            valid_before: history
                .0
                .first()
                .filter(|first| first.step == 0)
                .and_then(Measurement::scores),
            target_tokens_per_second: last
                .and_then(|last| last.target_tokens_per_second)
                .unwrap_or_default(),
            device_bytes: self.device_bytes,
            seconds,
        }
    }
}
