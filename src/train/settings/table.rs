//! Every training setting, declared once. Its row gives the field of [`TrainOptions`], its builder,
//! its place in a checkpoint, how it overrides a preset, its range check, its line in the report,
//! and whether a resumed run may change it. Default values are in [`presets`](super::presets).

use std::path::PathBuf;
use std::time::Duration;

use super::declare::{
    Given, Rule, Setting, at_most, fraction, off_or_at_most, off_or_positive, positive, settings,
    show,
};
use super::{LrSchedule, Optimizer, Preset, TrainTask};
use crate::kernels::Precision;
use crate::kernels::optimizer::Adam;
use crate::model::{ModelConfig, NormPlace};
use crate::pretrained::{LoadOptions, Prompt};
use crate::text::{BleuTokenizer, TokenizerKind};

pub(in crate::train) const MAX_STEPS: usize = 1_000_000_000;

settings! {
    // The recipe has a field of the same name, and of the type after the arrow.
    recipe_fields {
        /// What the model learns. By default, to translate. The other tasks need a model in
        /// [`from`](#structfield.from).
        task: [some TrainTask] => #[serde(default)] TrainTask, Fixed;
        /// The model size and the defaults for the other settings. By default it is chosen from the
        /// corpus's size and the adapter.
        preset: [some Preset] => Option<Preset>, FromScratch;
        /// Freezes the model in [`from`](#structfield.from), and trains LoRA adapters of this rank.
        /// They are merged into the saved weights.
        lora: [some usize] => Option<usize>, Fixed, at_most(1_024);
        /// Adds the corpus's characters that the model in [`from`](#structfield.from) cannot spell
        /// to its tokenizer and its embedding.
        extend_vocabulary: [bool] => #[serde(default)] bool, Fixed;
        /// The number of optimizer steps.
        max_steps: [some usize] => usize, MayChange, at_most(MAX_STEPS);
        /// The target tokens in each step, or the texts' tokens in classification. A batch that does
        /// not fit the device's memory is split into several passes, with gradient accumulation.
        batch_tokens: [some usize] => usize, Fixed, at_most(100_000_000);
        /// The optimizer. By default, Adam.
        optimizer: [some Optimizer] => Optimizer, Fixed;
        /// The peak learning rate, which is reached at the end of the warm-up.
        learning_rate: [some f32] => f32, MayChange, positive;
        /// The number of steps over which the learning rate rises to its peak.
        warmup: [some usize] => usize, MayChange;
        /// The learning-rate schedule after the warm-up.
        schedule: [some LrSchedule] => LrSchedule, Fixed;
        /// The decoupled weight decay on the layers' weight matrices. By default, 0.01 for AdamW
        /// and 0 for Muon.
        weight_decay: [some f32] => f32, Fixed, fraction;
        /// The dropout rate on each sub-layer's output and on the embeddings.
        dropout: [some f32] => f32, Fixed, fraction;
        /// The share of each target token's probability that is spread over the vocabulary.
        label_smoothing: [some f32] => f32, Fixed, fraction;
        /// Mixed precision is for GPUs with matrix units. It falls back to f32 on an adapter
        /// without f16.
        precision: [some Precision] => Precision, Fixed;
        /// Seeds the initial weights, the order of the data and dropout. The same seed, data,
        /// adapter and shader variants give the same model, to the byte.
        seed: [some u64] => u64, Fixed;
        /// The number of steps between validations.
        validate_every: [some usize] => usize, MayChange, at_most(MAX_STEPS);
        /// How validation's BLEU splits words. By default it is chosen from the targets' script.
        bleu_tokenizer: [some BleuTokenizer] => Option<BleuTokenizer>, Fixed;
        /// Early stopping: ends the run after this many validations in a row without a lower loss.
        /// Zero turns it off.
        patience: [some usize] => usize, MayChange;
        /// Checkpoint averaging: with 2 or more, the mean of that many snapshots of the weights
        /// from the end of the run is validated too.
        average: [some usize] => usize, Fixed, off_or_at_most(1_000);
        /// Keeps the final model, or the average if there is one, instead of the model with the
        /// lowest validation loss.
        keep_last: [bool] => bool, Fixed;
        /// Pairs with more tokens than this on either side are dropped. By default 256, or 1,024 in
        /// fine-tuning.
        max_sentence_tokens: [some usize] => usize, Fixed;
    }

    // The recipe's other fields.
    recipe_parts {
        /// Until a tokenizer has been learned, its `vocab_size` is the preset's number of subwords.
        model: ModelConfig,
        prompt: Prompt,
        /// For sources, and for targets. Fine-tuning ignores them.
        tokenizers: [TokenizerKind; 2],
        vocab_limit: Option<usize>,
        adam: Adam,
        /// The leading tokens of each text that an embedder's pooling leaves out.
        #[serde(default)]
        unpooled_tokens: usize,
    }

    // The closure lists the places in those fields that the setting is written to.
    in_recipe_parts {
        /// Gradient clipping: a gradient with a larger norm is scaled down to this norm. Zero turns
        /// it off.
        clip_norm: [some f32] => |recipe| [&mut recipe.adam.max_norm], MayChange, off_or_positive;
        /// Text to put before each source, and before an embedder's targets too. It is saved with the model, as the languages are.
        prefix: [some into String] => |recipe| [&mut recipe.prompt.prefix], Fixed;
        /// The sources' language, for M2M100 and NLLB.
        source_lang: [some into String] => |recipe| [&mut recipe.prompt.source_lang], Fixed;
        /// The targets' language, for M2M100, NLLB and multilingual Marian models.
        target_lang: [some into String] => |recipe| [&mut recipe.prompt.target_lang], Fixed;
        /// How sources are split into tokens. By default, into subwords.
        source_tokenizer: [some TokenizerKind] =>
            |recipe| recipe.preset.and(Some(&mut recipe.tokenizers[0])), FromScratch;
        /// How targets are split into tokens. If both sides use one kind, they share a tokenizer.
        target_tokenizer: [some TokenizerKind] =>
            |recipe| recipe.preset.and(Some(&mut recipe.tokenizers[1])), FromScratch;
        /// The most tokens that a tokenizer learns. Word and character tokenizers default to 32,000.
        vocab_size: [some usize] => |recipe| [&mut recipe.vocab_limit], FromScratch;
        /// The number of layers in the encoder.
        encoder_layers: [some usize] =>
            |recipe| recipe.model.encoder.as_mut().map(|stack| &mut stack.layers), FromScratch,
            at_most(ModelConfig::MAX_LAYERS);
        /// The number of layers in the decoder.
        decoder_layers: [some usize] =>
            |recipe| recipe.model.decoder.as_mut().map(|stack| &mut stack.layers), FromScratch,
            at_most(ModelConfig::MAX_LAYERS);
        /// The hidden size: the paper's d_model.
        width: [some usize] => |recipe| [&mut recipe.model.width], FromScratch;
        /// The inner size of each feed-forward network: the paper's d_ff.
        feed_forward: [some usize] =>
            |recipe| recipe.model.stacks_mut().map(|stack| &mut stack.feed_forward), FromScratch;
        /// The number of attention heads. It must divide the width.
        heads: [some usize] =>
            |recipe| recipe.model.stacks_mut().map(|stack| &mut stack.heads), FromScratch;
        /// Pre-norm or post-norm.
        norm: [some NormPlace] =>
            |recipe| recipe.model.stacks_mut().map(|stack| &mut stack.norm_place), FromScratch;
    }

    // These say how to carry a run out, and are not part of its recipe.
    not_saved {
        /// A model to fine-tune, as a folder or a Hugging Face id. It keeps its architecture and
        /// its tokenizer, to which only `extend_vocabulary` adds.
        from: [some into PathBuf];
        /// How that model is loaded. Its weights must stay f32.
        load: [LoadOptions];
        /// Measures the speed, and sets the number of steps to fill this time. `max_steps` caps it.
        max_time: [some Duration];
        /// The number of steps between checkpoints. By default there is one every five minutes.
        /// Each validation saves one too.
        save_every: [some usize];
        /// Resumes from the folder's last checkpoint, if it has one.
        resume: [bool];
        /// Lets the run replace a model or a run that is already in its folder.
        overwrite: [bool];
        /// Submits work in short bursts, so that a desktop on the same GPU stays responsive.
        gentle: [bool];
        /// Skips the shader tuning that a run of over ten minutes otherwise starts with on a GPU.
        /// Tuning takes up to 30 seconds, once for each driver. Cached results are still used.
        no_tune: [bool];
    }
}
