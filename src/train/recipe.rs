//! The full recipe that a preset, a user's options and the data come to.

use serde::{Deserialize, Serialize};

use super::{Optimizer, Preset, Schedule, TrainOptions};
use crate::error::{Result, require};
use crate::infer::longest_sentence;
use crate::kernels::Precision;
use crate::kernels::optimizer::Adam;
use crate::model::ModelConfig;
use crate::pretrained::Prompt;
use crate::text::{BleuTokenizer, TokenizerKind};

pub(super) const MOST_STEPS: usize = 1_000_000_000;
/// The limit for word and character vocabularies, where the user sets none.
const MOST_WORDS: usize = 32_000;
const ADAMW_DECAY: f32 = 0.01;

/// Checkpoints hold these names, so they may not change, and a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// Absent in fine-tuning.
    pub preset: Option<Preset>,
    /// Its `vocab_size` is the preset's number of subwords, until a tokenizer has been learned.
    pub model: ModelConfig,
    pub lora: Option<usize>,
    pub prompt: Prompt,
    pub tokenizers: [TokenizerKind; 2],
    pub vocab_limit: Option<usize>,
    pub max_sentence_tokens: usize,
    pub max_steps: usize,
    pub batch_tokens: usize,
    pub learning_rate: f32,
    pub warmup: usize,
    pub schedule: Schedule,
    pub dropout: f32,
    pub label_smoothing: f32,
    pub optimizer: Optimizer,
    pub adam: Adam,
    pub weight_decay: f32,
    pub precision: Precision,
    pub seed: u64,
    pub validate_every: usize,
    pub bleu_tokenizer: Option<BleuTokenizer>,
    pub patience: usize,
    pub average: usize,
    pub keep_last: bool,
}

/// How much work the data is, in target tokens trained on.
#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub epoch: usize,
    pub validation: usize,
}

impl Recipe {
    pub(super) fn fine_tunes(&self) -> bool {
        self.preset.is_none()
    }

    pub(super) fn vocab_limit_of(&self, kind: TokenizerKind) -> usize {
        let default = if kind == TokenizerKind::Bpe { self.model.vocab_size } else { MOST_WORDS };
        self.vocab_limit.unwrap_or(default)
    }

    /// This recipe, with whatever the options say in place of its own values.
    pub(super) fn with(&self, options: &TrainOptions) -> Result<Self> {
        let (mut model, prompt) = (self.model.clone(), self.prompt.clone());
        let kinds = [options.source_tokenizer, options.target_tokenizer];
        let optimizer = options.optimizer.unwrap_or(self.optimizer);
        let turns_to_adamw = optimizer == Optimizer::AdamW && optimizer != self.optimizer;
        let decay = if turns_to_adamw { ADAMW_DECAY } else { self.weight_decay };
        let precision = options.precision.filter(|_| model.f16_safe);
        model.width = options.width.unwrap_or(model.width);
        for (stack, layers) in
            model.stacks_mut().zip([options.encoder_layers, options.decoder_layers])
        {
            stack.layers = layers.unwrap_or(stack.layers);
            stack.feed_forward = options.feed_forward.unwrap_or(stack.feed_forward);
            stack.heads = options.heads.unwrap_or(stack.heads);
            stack.norm_place = options.norm.unwrap_or(stack.norm_place);
        }
        let recipe = Self {
            preset: options.preset.or(self.preset),
            model,
            lora: options.lora.or(self.lora),
            prompt: Prompt {
                prefix: options.prefix.clone().or(prompt.prefix),
                source_lang: options.source_lang.clone().or(prompt.source_lang),
                target_lang: options.target_lang.clone().or(prompt.target_lang),
            },
            tokenizers: [0, 1].map(|side| kinds[side].unwrap_or(self.tokenizers[side])),
            vocab_limit: options.vocab_size.or(self.vocab_limit),
            max_sentence_tokens: options.max_sentence_tokens.unwrap_or(self.max_sentence_tokens),
            max_steps: options.max_steps.unwrap_or(self.max_steps),
            batch_tokens: options.batch_tokens.unwrap_or(self.batch_tokens),
            learning_rate: options.learning_rate.unwrap_or(self.learning_rate),
            warmup: options.warmup.unwrap_or(self.warmup),
            schedule: options.schedule.unwrap_or(self.schedule),
            dropout: options.dropout.unwrap_or(self.dropout),
            label_smoothing: options.label_smoothing.unwrap_or(self.label_smoothing),
            optimizer,
            adam: Adam { max_norm: options.clip_norm.unwrap_or(self.adam.max_norm), ..self.adam },
            weight_decay: options.weight_decay.unwrap_or(decay),
            precision: precision.unwrap_or(self.precision),
            seed: options.seed.unwrap_or(self.seed),
            validate_every: options.validate_every.unwrap_or(self.validate_every),
            bleu_tokenizer: options.bleu_tokenizer.or(self.bleu_tokenizer),
            patience: options.patience.unwrap_or(self.patience),
            average: options.average.unwrap_or(self.average),
            keep_last: options.keep_last || self.keep_last,
        };
        recipe.validate().map(|()| recipe)
    }

    /// Settles what follows the size of the data, unless the options do.
    pub(super) fn fit_to(&mut self, work: Workload, options: &TrainOptions) {
        const FINE_TUNING_EPOCHS: usize = 3;
        if self.fine_tunes() {
            self.batch_tokens = options.batch_tokens.unwrap_or((work.epoch / 50).clamp(256, 4_096));
            let steps = (FINE_TUNING_EPOCHS * self.steps_per_epoch(work)).clamp(30, MOST_STEPS);
            self.max_steps = options.max_steps.unwrap_or(steps);
        }
        self.set_steps(self.max_steps, work, options);
    }

    /// Sets the run's length, and what follows that, unless the options do.
    pub(super) fn set_steps(&mut self, steps: usize, work: Workload, options: &TrainOptions) {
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
            options.validate_every.unwrap_or(every.next_multiple_of(self.measure_every()));
    }

    /// The steps between the lines of `metrics.jsonl`. Each waits for the device.
    pub(super) fn measure_every(&self) -> usize {
        (self.max_steps / 200).clamp(10, 100)
    }

    pub(super) fn steps_per_epoch(&self, work: Workload) -> usize {
        work.epoch.div_ceil(self.batch_tokens)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let vocab_size = self.vocab_limit.unwrap_or(self.model.vocab_size);
        ModelConfig { vocab_size, ..self.model.clone() }.validate()?;
        let counts = [
            ("encoder-layers", self.model.encoder_layers(), 256),
            ("decoder-layers", self.model.decoder_layers(), 256),
            ("lora", self.lora.unwrap_or(1), 1_024),
            ("max-steps", self.max_steps, MOST_STEPS),
            ("validate-every", self.validate_every, MOST_STEPS),
            ("average", self.average.max(1), 1_000),
            ("batch-tokens", self.batch_tokens, 100_000_000),
            ("max-sentence-tokens", self.max_sentence_tokens, longest_sentence(&self.model)),
        ];
        for (name, count, limit) in counts {
            require!(
                (1..=limit).contains(&count),
                "{name} is {count}, but must be from 1 to {limit}"
            );
        }
        let shares = [
            ("dropout", self.dropout),
            ("label-smoothing", self.label_smoothing),
            ("weight-decay", self.weight_decay),
        ];
        for (name, share) in shares {
            require!(
                (0.0..1.0).contains(&share),
                "{name} is {share}, but must be at least 0 and below 1"
            );
        }
        let (rate, clip) = (self.learning_rate, self.adam.max_norm);
        require!(rate > 0.0 && rate.is_finite(), "lr is {rate}, but must be a number above 0");
        require!(
            clip >= 0.0 && clip.is_finite(),
            "clip-norm is {clip}, but must be a number above 0, or 0 for no limit"
        );
        require!(
            self.optimizer != Optimizer::Adam || self.weight_decay == 0.0,
            "adam has no weight-decay; set the optimizer to adamw or muon"
        );
        Ok(())
    }

    /// `step` counts from 1.
    pub fn learning_rate_at(&self, step: usize) -> f32 {
        self.learning_rate * self.schedule.factor(step, self.warmup, self.max_steps)
    }
}
