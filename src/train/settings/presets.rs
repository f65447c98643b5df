//! The default value of each setting: in each preset, and in fine-tuning.

use super::{LrSchedule, Optimizer, Preset, Recipe, TrainTask};
use crate::kernels::Precision;
use crate::kernels::optimizer::Adam;
use crate::model::{ModelConfig, NormPlace, StackConfig};
use crate::pretrained::Prompt;
use crate::text::TokenizerKind;

impl Preset {
    /// The default preset. A software adapter would take days on anything larger than `micro`.
    pub(in crate::train) fn for_corpus(pairs: usize, on_software: bool) -> Self {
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

impl Recipe {
    pub fn of(preset: Preset) -> Self {
        use LrSchedule::{InverseSqrt, Linear};
        use NormPlace::{Post, Pre};
        use Preset::{Base, Big, Micro, Nano, Small, Tiny};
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
        let stack =
            StackConfig { norm_place: norm, ..StackConfig::new(layers, heads, feed_forward) };
        Self {
            task: TrainTask::Translate,
            unpooled_tokens: 0,
            preset: Some(preset),
            model: ModelConfig::new(vocab_size, width, Some(stack), Some(stack)),
            lora: None,
            extend_vocabulary: false,
            prompt: Prompt::default(),
            tokenizers: [TokenizerKind::Bpe; 2],
            vocab_limit: None,
            max_sentence_tokens: 256,
            max_steps,
            batch_tokens,
            learning_rate,
            warmup,
            schedule,
            dropout,
            label_smoothing,
            optimizer: Optimizer::Adam,
            adam: Adam { betas: [0.9, 0.98], epsilon: 1e-9, max_norm },
            weight_decay: 0.0,
            precision: Precision::F32,
            seed: 0,
            validate_every: 1,
            bleu_tokenizer: None,
            patience: 0,
            keep_last: false,
            average: match preset {
                Nano | Micro | Small => 0,
                Tiny => 10,
                Base => 5,
                Big => 20,
            },
        }
    }

    /// [`fit_to`](Self::fit_to) sets the batch size and the number of steps later.
    pub(in crate::train) fn for_fine_tuning(
        model: ModelConfig,
        task: TrainTask,
        has_lora: bool,
    ) -> Self {
        // Wider models need lower learning rates.
        let width = model.width as f32;
        let rate = match task {
            // 1e-4 for T5-small, and 5e-5 for BART-large.
            TrainTask::Translate => 0.05 / width,
            // 2e-4 for MiniLM, 5e-5 for BERT-base and 3e-5 for BERT-large.
            TrainTask::Embed | TrainTask::Classify => 30.0 / (width * width),
        };
        Self {
            task,
            preset: None,
            learning_rate: (if has_lora { 10.0 * rate } else { rate }).min(2e-3),
            max_sentence_tokens: model.max_positions().unwrap_or(usize::MAX).min(1_024),
            model,
            dropout: 0.1,
            label_smoothing: 0.0,
            patience: 3,
            ..Self::of(Preset::Nano)
        }
    }
}

#[test]
fn the_automatic_preset_follows_the_corpus_and_the_adapter() {
    use Preset::{Base, Micro, Nano, Small, Tiny};
    let sizes = [1_999, 2_000, 29_000, 100_000, 4_500_000];
    assert_eq!(
        sizes.map(|pairs| Preset::for_corpus(pairs, false)),
        [Nano, Micro, Tiny, Small, Base]
    );
    assert_eq!(
        sizes.map(|pairs| Preset::for_corpus(pairs, true)),
        [Nano, Micro, Micro, Micro, Micro]
    );
}
