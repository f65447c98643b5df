//! The presets, and the full recipe that a preset and a user's options come to.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Schedule, TrainOptions};
use crate::error::{Result, require};
use crate::infer::MAX_SENTENCE_TOKENS;
use crate::kernels::Precision;
use crate::kernels::optimizer::Adam;
use crate::model::{Design, ModelConfig, NormPlace};

/// A model size with a recipe that suits it. `docs/training.md` lists their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Preset {
    /// 2+2 layers, 64 wide: for words and short phrases.
    Nano,
    /// 2+2 layers, 128 wide: a quick model of some thousands of sentences.
    Micro,
    /// 4+4 layers, 128 wide: the best for tens of thousands of pairs.
    Tiny,
    /// 6+6 layers, 256 wide: for 0.1 to 1 million pairs.
    Small,
    /// The paper's base model.
    Base,
    /// The paper's big model.
    Big,
}

impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Preset {
    /// A software adapter would take days over anything larger than `micro`.
    pub(super) fn for_corpus(pairs: usize, on_software: bool) -> Self {
        match pairs {
            ..2_000 => Self::Nano,
            _ if on_software => Self::Micro,
            2_000..20_000 => Self::Micro,
            20_000..100_000 => Self::Tiny,
            100_000..=1_000_000 => Self::Small,
            _ => Self::Base,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    /// Its `vocab_size` is the number of subwords wanted, until a tokenizer has been learned.
    pub model: ModelConfig,
    pub max_sentence_tokens: usize,
    pub max_steps: usize,
    pub batch_tokens: usize,
    pub learning_rate: f32,
    pub warmup: usize,
    pub schedule: Schedule,
    pub dropout: f32,
    pub label_smoothing: f32,
    pub adam: Adam,
    pub precision: Precision,
}

impl Recipe {
    pub fn of(preset: Preset) -> Self {
        use NormPlace::{Post, Pre};
        use Preset::{Base, Big, Micro, Nano, Small, Tiny};
        use Schedule::{InverseSqrt, Linear};
        let paper_rate = |width: f32| (width * 4_000.0).powf(-0.5);
        #[rustfmt::skip]
        let (vocab_size, layers, width, feed_forward, heads, norm) = match preset {
            Nano  => ( 1_000, 2,    64,   128,  4, Pre),
            Micro => ( 4_000, 2,   128,   256,  4, Pre),
            Tiny  => (10_000, 4,   128,   256,  4, Post),
            Small => (16_000, 6,   256, 1_024,  4, Pre),
            Base  => (37_000, 6,   512, 2_048,  8, Post),
            Big   => (37_000, 6, 1_024, 4_096, 16, Post),
        };
        #[rustfmt::skip]
        let (batch_tokens, max_steps, learning_rate, warmup, schedule, dropout, label_smoothing, max_norm) = match preset {
            Nano  => (   512,     800, 5e-3,                 100, Linear,      0.0, 0.0, 1.0),
            Micro => ( 1_024,   1_500, 3e-3,                 200, Linear,      0.1, 0.1, 1.0),
            Tiny  => ( 8_192,   8_000, 5e-3,               2_000, InverseSqrt, 0.3, 0.1, 0.0),
            Small => ( 8_192,  30_000, 1.5e-3,             2_000, Linear,      0.2, 0.1, 1.0),
            Base  => (25_000, 100_000, paper_rate(512.0),  4_000, InverseSqrt, 0.1, 0.1, 0.0),
            Big   => (25_000, 300_000, paper_rate(1024.0), 4_000, InverseSqrt, 0.3, 0.1, 0.0),
        };
        Self {
            model: ModelConfig {
                vocab_size,
                encoder_layers: layers,
                decoder_layers: layers,
                width,
                feed_forward,
                heads,
                norm,
                design: Design::default(),
            },
            max_sentence_tokens: 256,
            max_steps,
            batch_tokens,
            learning_rate,
            warmup,
            schedule,
            dropout,
            label_smoothing,
            adam: Adam { betas: [0.9, 0.98], epsilon: 1e-9, max_norm },
            precision: Precision::F32,
        }
    }

    pub fn resolve(preset: Preset, options: &TrainOptions) -> Result<Self> {
        let base = Self::of(preset);
        let recipe = Self {
            model: ModelConfig {
                vocab_size: options.vocab_size.unwrap_or(base.model.vocab_size),
                encoder_layers: options.encoder_layers.unwrap_or(base.model.encoder_layers),
                decoder_layers: options.decoder_layers.unwrap_or(base.model.decoder_layers),
                width: options.width.unwrap_or(base.model.width),
                feed_forward: options.feed_forward.unwrap_or(base.model.feed_forward),
                heads: options.heads.unwrap_or(base.model.heads),
                norm: options.norm.unwrap_or(base.model.norm),
                design: base.model.design,
            },
            max_sentence_tokens: options.max_sentence_tokens.unwrap_or(base.max_sentence_tokens),
            max_steps: options.max_steps.unwrap_or(base.max_steps),
            batch_tokens: options.batch_tokens.unwrap_or(base.batch_tokens),
            learning_rate: options.learning_rate.unwrap_or(base.learning_rate),
            warmup: options.warmup.unwrap_or(base.warmup),
            schedule: options.schedule.unwrap_or(base.schedule),
            dropout: options.dropout.unwrap_or(base.dropout),
            label_smoothing: options.label_smoothing.unwrap_or(base.label_smoothing),
            adam: Adam { max_norm: options.clip_norm.unwrap_or(base.adam.max_norm), ..base.adam },
            precision: options.precision,
        };
        recipe.validate().map(|()| recipe)
    }

    fn validate(&self) -> Result<()> {
        self.model.validate()?;
        let counts = [
            ("encoder-layers", self.model.encoder_layers, 256),
            ("decoder-layers", self.model.decoder_layers, 256),
            ("max-steps", self.max_steps, 1_000_000_000),
            ("batch-tokens", self.batch_tokens, 100_000_000),
            ("max-sentence-tokens", self.max_sentence_tokens, MAX_SENTENCE_TOKENS),
        ];
        for (name, count, limit) in counts {
            require!(
                (1..=limit).contains(&count),
                "{name} is {count}, but must be from 1 to {limit}"
            );
        }
        for (name, share) in [("dropout", self.dropout), ("label-smoothing", self.label_smoothing)]
        {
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
        Ok(())
    }

    /// `step` counts from 1.
    pub fn learning_rate_at(&self, step: usize) -> f32 {
        self.learning_rate * self.schedule.factor(step, self.warmup, self.max_steps)
    }
}
