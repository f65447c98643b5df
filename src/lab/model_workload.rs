//! A model and a batch of random sentences: what `bench --model` times and `tune` tunes for.

use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::{Result, note, require};
use crate::infer::longest_sentence;
use crate::kernels::contrastive::MAX_PAIRS;
use crate::kernels::{Device, Precision};
use crate::model::{HeadConfig, ModelConfig, StackConfig};
use crate::pretrained::{LoadOptions, ModelKind, Purpose, read_architecture, transformer_files};
use crate::text::batching::Example;
use crate::train::{Preset, Recipe};

/// The length in tokens of every source and target.
pub(super) const LENGTH: usize = 16;
const MAX_BATCH_TOKENS: usize = 1 << 20;
/// Fine-tuning an encoder takes up to 64 texts or pairs a step.
const ENCODER_BATCH_TOKENS: usize = 64 * LENGTH;

/// Where a model's sizes come from.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// A preset.
    Preset(Preset),
    /// The `config.json` of a model folder or a Hugging Face id. No weights are downloaded. The recipe
    /// is that of the smallest preset as large.
    Pretrained(PathBuf),
}

/// The model to time or tune for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelOptions {
    /// Where the model's sizes come from.
    pub source: ModelSource,
    /// The target tokens in a step, rounded down to whole sentences. By default, the preset's.
    pub batch_tokens: Option<usize>,
    /// A vocabulary size to use instead of the model's.
    pub vocab_size: Option<usize>,
    /// The floating-point precision.
    pub precision: Precision,
}

impl ModelOptions {
    /// The model as it is, in f32.
    pub fn new(source: ModelSource) -> Self {
        Self { source, batch_tokens: None, vocab_size: None, precision: Precision::F32 }
    }
}

/// What a model is trained and run for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// An encoder-decoder translates, and a decoder alone continues a prompt.
    Generate,
    Embed,
    /// Also reranking.
    Classify,
    /// Only the encoder of a model that transcribes, which is never trained here.
    EncodeAudio,
}

pub(super) struct ModelWorkload {
    pub name: String,
    pub task: Task,
    /// The tokens of each text, or the positions in a window of audio.
    pub length: usize,
    /// Its precision is ignored, because the device sets that.
    pub recipe: Recipe,
}

impl ModelWorkload {
    pub fn new(device: &Device, options: &ModelOptions) -> Result<Self> {
        let (name, preset, task, mut model) = match &options.source {
            ModelSource::Preset(preset) => {
                (preset.to_string(), *preset, Task::Generate, Recipe::of(*preset).model)
            }
            ModelSource::Pretrained(model) => {
                let (task, config) = read_model(device, model)?;
                (model.display().to_string(), preset_as_large_as(&config), task, config)
            }
        };
        let length = model.audio_positions().unwrap_or(LENGTH);
        if task == Task::EncodeAudio {
            note!("{name:?} transcribes, and only its encoder's layers are timed");
            // One token stands for every position, in place of the spectrogram and the convolutions.
            let head = Some(HeadConfig::mean_pooling());
            model = ModelConfig { head, ..ModelConfig::new(1, model.width, model.encoder, None) };
        }
        model.vocab_size = options.vocab_size.unwrap_or(model.vocab_size);
        model.validate()?;
        let is_continuation = task == Task::Generate && model.encoder.is_none();
        let positions = if is_continuation { 2 * length } else { length };
        require!(
            positions <= longest_sentence(&model),
            "{name:?} reads at most {} tokens, and the timed texts have {positions}",
            longest_sentence(&model)
        );

        let mut recipe = Recipe { model, ..Recipe::of(preset) };
        if task != Task::Generate {
            recipe.batch_tokens = ENCODER_BATCH_TOKENS;
            recipe.label_smoothing = 0.0;
        }
        let tokens = options.batch_tokens.unwrap_or(recipe.batch_tokens);
        let max_tokens = if task == Task::Embed { MAX_PAIRS * LENGTH } else { MAX_BATCH_TOKENS };
        require!(
            (LENGTH..=max_tokens).contains(&tokens),
            "`batch_tokens` is {tokens}, but must be from {LENGTH} to {max_tokens}"
        );
        recipe.batch_tokens = tokens / LENGTH * LENGTH;
        Ok(Self { name, task, length, recipe })
    }

    /// One step's pairs.
    pub fn batch(&self) -> Vec<Example> {
        self.pairs(self.recipe.batch_tokens / LENGTH)
    }

    /// Random pairs. In classification, the source is the label.
    pub fn pairs(&self, count: usize) -> Vec<Example> {
        let model = &self.recipe.model;
        let ids = model.vocab_size.min(model.source_vocab_size.unwrap_or(usize::MAX)) as u32;
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut text = || (0..self.length).map(|_| random.random_range(0..ids)).collect();
        let pair = |_| {
            let source = if self.task == Task::Classify { vec![0] } else { text() };
            Example { source, target: text() }
        };
        (0..count).map(pair).collect()
    }

    /// The matmuls and attention of one text's forward pass, two operations a multiply-add, if it
    /// generates this many tokens. What the mask hides does not count, nor does a task head.
    pub fn forward_flops(&self, generated: usize) -> f64 {
        let model = &self.recipe.model;
        let width = model.width;
        // One token's projections and feed-forward network, and its attention to half as many keys.
        let layer = |stack: &StackConfig, twice_the_keys: usize| {
            let network = (2 + usize::from(stack.gated)) * width * stack.feed_forward;
            stack.attention_width(width) * (4 * width + twice_the_keys) + network
        };
        let source_tokens = if model.encoder.is_some() { self.length } else { 0 };
        let target_tokens = match self.task {
            Task::Generate if model.encoder.is_some() => generated,
            // The last token is predicted, and never read.
            Task::Generate => self.length + generated - 1,
            _ => self.length,
        };
        let mut multiply_adds = generated * width * model.vocab_size;
        if let Some(encoder) = &model.encoder {
            multiply_adds += encoder.layers * source_tokens * layer(encoder, 2 * source_tokens);
        }
        if let Some(decoder) = &model.decoder {
            multiply_adds += decoder.layers * target_tokens * layer(decoder, target_tokens + 1);
            if source_tokens > 0 {
                // Cross-attention projects each source token twice, and each target token twice.
                let per_column =
                    width * (source_tokens + target_tokens) + source_tokens * target_tokens;
                multiply_adds += decoder.layers * 2 * decoder.attention_width(width) * per_column;
            }
        }
        2.0 * multiply_adds as f64
    }
}

fn read_model(device: &Device, model: &Path) -> Result<(Task, ModelConfig)> {
    let files = LoadOptions::default().locate(device, model, Purpose::Inspecting)?;
    let (task, purpose) = match ModelKind::of_files(&files)? {
        ModelKind::Translator => (Task::Generate, Purpose::Training),
        ModelKind::Embedder => (Task::Embed, Purpose::Embedding),
        ModelKind::Classifier | ModelKind::Reranker => (Task::Classify, Purpose::Classifying),
        ModelKind::Transcriber => (Task::EncodeAudio, Purpose::Transcribing),
    };
    Ok((task, read_architecture(&transformer_files(&files, purpose)?, purpose)?))
}

fn preset_as_large_as(config: &ModelConfig) -> Preset {
    use Preset::{Base, Big, Micro, Nano, Small, Tiny};
    let layers = config.decoder.or(config.encoder).map_or(0, |stack| stack.layers);
    let is_as_large = |preset: &Preset| {
        let model = Recipe::of(*preset).model;
        model.width >= config.width && model.decoder_layers() >= layers
    };
    [Nano, Micro, Tiny, Small, Base].into_iter().find(is_as_large).unwrap_or(Big)
}
