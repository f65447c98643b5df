//! Resolves a recipe from a preset, the caller's options and the size of the data.

use super::declare::{Rule, at_most};
use super::table::SETTINGS;
use super::{MAX_STEPS, Optimizer, Recipe, TrainOptions, TrainTask};
use crate::error::{Result, require};
use crate::infer::longest_sentence;
use crate::text::TokenizerKind;

/// The default size limit of word and character vocabularies.
const MAX_WORDS: usize = 32_000;
const ADAMW_WEIGHT_DECAY: f32 = 0.01;

/// The cost of the data, measured in target tokens of training.
#[derive(Clone, Copy)]
pub(in crate::train) struct Workload {
    pub epoch: usize,
    pub validation: usize,
    /// The pairs in an epoch.
    pub pairs: usize,
}

impl TrainOptions {
    /// Refuses options that are wrong whatever the data and the model are.
    pub(in crate::train) fn validate(&self) -> Result<()> {
        require!(self.save_every != Some(0), "`save_every` is 0, but must be at least 1");
        require!(self.max_time.is_none_or(|time| !time.is_zero()), "`max_time` must be above 0");
        require!(self.load.weights == Default::default(), "only f32 weights can be trained");
        if self.from.is_some() { self.require_none_from_scratch() } else { Ok(()) }
    }

    fn require_none_from_scratch(&self) -> Result<()> {
        for setting in SETTINGS.iter().filter(|setting| setting.rule == Rule::FromScratch) {
            require!(
                !(setting.is_given)(self),
                "a fine-tuned model keeps its shape and its tokenizer; leave out `{}` or `from`",
                setting.name
            );
        }
        Ok(())
    }
}

impl Recipe {
    pub(in crate::train) fn fine_tunes(&self) -> bool {
        self.preset.is_none()
    }

    pub(in crate::train) fn vocab_limit_of(&self, kind: TokenizerKind) -> usize {
        let default = if kind == TokenizerKind::Bpe { self.model.vocab_size } else { MAX_WORDS };
        self.vocab_limit.unwrap_or(default)
    }

    /// This recipe, overridden by each setting that the options give.
    pub(in crate::train) fn with(&self, options: &TrainOptions) -> Result<Self> {
        let mut recipe = self.clone();
        if options.optimizer == Some(Optimizer::AdamW) && self.optimizer != Optimizer::AdamW {
            recipe.weight_decay = ADAMW_WEIGHT_DECAY;
        }
        SETTINGS.iter().for_each(|setting| (setting.merge)(&mut recipe, options));
        if !self.model.f16_safe {
            recipe.precision = self.precision;
        }
        recipe.validate()?;
        Ok(recipe)
    }

    /// The name of each setting, and its value if it has one.
    pub(in crate::train) fn settings(&self) -> Vec<(&'static str, Option<String>)> {
        let mut recipe = self.clone();
        SETTINGS.iter().map(|setting| (setting.name, (setting.show)(&mut recipe))).collect()
    }

    pub(in crate::train) fn validate(&self) -> Result<()> {
        let mut recipe = self.clone();
        SETTINGS.iter().try_for_each(|setting| (setting.validate)(&mut recipe))?;
        recipe.model.vocab_size = self.vocab_limit.unwrap_or(self.model.vocab_size);
        recipe.model.validate()?;
        at_most(longest_sentence(&self.model))("max_sentence_tokens", self.max_sentence_tokens)?;
        require!(
            self.task != TrainTask::Embed || self.label_smoothing == 0.0,
            "the contrastive loss has no `label_smoothing`"
        );
        require!(
            self.task == TrainTask::Translate || self.bleu_tokenizer.is_none(),
            "this `task` is validated by accuracy, so `bleu_tokenizer` does not apply"
        );
        require!(
            self.optimizer != Optimizer::Adam || self.weight_decay == 0.0,
            "adam has no `weight_decay`; set `optimizer` to adamw or muon"
        );
        Ok(())
    }

    /// Fills in the defaults that depend on the size of the data.
    pub(in crate::train) fn fit_to(&mut self, work: Workload, options: &TrainOptions) {
        if self.fine_tunes() {
            let tokens_of = |pairs: usize| (pairs * work.epoch).div_ceil(work.pairs);
            let (epochs, batch_tokens) = match self.task {
                TrainTask::Translate => (3, (work.epoch / 50).clamp(256, 4_096)),
                TrainTask::Embed => (3, tokens_of((work.pairs / 50).clamp(16, 64))),
                TrainTask::Classify => (4, tokens_of((work.pairs / 50).clamp(8, 32))),
            };
            self.batch_tokens = options.batch_tokens.unwrap_or(batch_tokens);
            let steps = (epochs * self.steps_per_epoch(work)).clamp(30, MAX_STEPS);
            self.max_steps = options.max_steps.unwrap_or(steps);
        }
        self.set_steps(self.max_steps, work, options);
    }

    /// Sets the number of steps, and the defaults that depend on it.
    pub(in crate::train) fn set_steps(
        &mut self,
        steps: usize,
        work: Workload,
        options: &TrainOptions,
    ) {
        self.max_steps = steps;
        self.warmup = options.warmup.unwrap_or(match options.max_time {
            _ if self.fine_tunes() => (steps / 10).min(500),
            Some(_) => self.warmup.min(steps / 4),
            None => self.warmup,
        });
        // Five validations or more, unless they would add over a fifth to the run's time.
        let affordable = 5 * work.validation / self.batch_tokens;
        let every = (steps / 5).clamp(50, 2_000).max(affordable);
        self.validate_every =
            options.validate_every.unwrap_or(every.next_multiple_of(self.log_every()));
    }

    /// The number of steps between lines of `metrics.jsonl`. Each line waits for the device.
    pub(in crate::train) fn log_every(&self) -> usize {
        (self.max_steps / 200).clamp(10, 100)
    }

    pub(in crate::train) fn steps_per_epoch(&self, work: Workload) -> usize {
        work.epoch.div_ceil(self.batch_tokens)
    }

    /// `step` counts from 1.
    pub fn learning_rate_at(&self, step: usize) -> f32 {
        self.learning_rate * self.schedule.factor(step, self.warmup, self.max_steps)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::train::{LrSchedule, Preset};

    #[test]
    fn options_from_builders_and_from_json_give_the_same_recipe() {
        let built =
            TrainOptions::default().heads(2).prefix("a: ").schedule(LrSchedule::InverseSqrt);
        let json = json!({"heads": 2, "prefix": "a: ", "schedule": "inverse-sqrt"});
        let parsed: TrainOptions = serde_json::from_value(json).unwrap();
        assert_eq!(json!(parsed), json!(built));
        let recipe = Recipe::of(Preset::Nano).with(&parsed).unwrap();
        assert!(recipe.model.stacks().all(|stack| stack.heads == 2));
        assert_eq!(recipe.prompt.prefix.as_deref(), Some("a: "));
        assert_eq!(recipe.schedule, LrSchedule::InverseSqrt);
        assert!(serde_json::from_value::<TrainOptions>(json!({"head": 2})).is_err());
    }
}
