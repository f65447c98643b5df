//! A model and a batch of random sentences: what `bench --model` times and `tune` tunes for.

use std::path::PathBuf;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::error::{Result, require};
use crate::files::ModelFiles;
use crate::gpu::block_on;
use crate::infer::{EngineCore, Request};
use crate::kernels::Precision;
use crate::model::ModelConfig;
use crate::pretrained::{GenerationConfig, Network, Purpose, read_architecture};
use crate::text::batching::Example;
use crate::train::{Preset, Recipe};

/// The length in tokens of every source and target.
pub(super) const LENGTH: usize = 16;
const MAX_BATCH_TOKENS: usize = 1 << 20;

/// Where a model's sizes come from.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// A preset.
    Preset(Preset),
    /// The `config.json` of a model folder. The recipe is that of the smallest preset as large.
    Folder(PathBuf),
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

pub(super) struct ModelWorkload {
    pub name: String,
    /// Its precision is ignored, because the device sets that.
    pub recipe: Recipe,
}

impl ModelWorkload {
    pub fn new(options: &ModelOptions) -> Result<Self> {
        let (name, preset, config) = match &options.source {
            ModelSource::Preset(preset) => (preset.to_string(), *preset, Recipe::of(*preset).model),
            ModelSource::Folder(folder) => {
                let config = read_architecture(&ModelFiles::folder(folder), Purpose::Training)?;
                (folder.display().to_string(), preset_as_large_as(&config), config)
            }
        };
        let base = Recipe::of(preset);
        let tokens = options.batch_tokens.unwrap_or(base.batch_tokens);
        require!(
            (LENGTH..=MAX_BATCH_TOKENS).contains(&tokens),
            "`batch_tokens` is {tokens}, but must be from {LENGTH} to {MAX_BATCH_TOKENS}"
        );
        let model =
            ModelConfig { vocab_size: options.vocab_size.unwrap_or(config.vocab_size), ..config };
        model.validate()?;
        Ok(Self { name, recipe: Recipe { model, batch_tokens: tokens / LENGTH * LENGTH, ..base } })
    }

    /// One step's pairs.
    pub fn batch(&self) -> Vec<Example> {
        self.pairs(self.recipe.batch_tokens / LENGTH)
    }

    pub fn pairs(&self, count: usize) -> Vec<Example> {
        let (mut random, ids) = (ChaCha8Rng::seed_from_u64(1), self.recipe.model.vocab_size as u32);
        let mut sentence = || (0..LENGTH).map(|_| random.random_range(0..ids)).collect();
        (0..count).map(|_| Example { source: sentence(), target: sentence() }).collect()
    }

    /// Sentences to decode greedily to `LENGTH` tokens, and an engine that takes them all at once.
    pub fn decoding(
        &self,
        network: Network,
        sentences: usize,
    ) -> Result<(EngineCore, Vec<Request>)> {
        let config = Arc::new(GenerationConfig::default());
        let request = |pair: Example| Request {
            source: pair.source.into(),
            token_rules: None,
            prompt: vec![network.transformer.start_token()],
            min_new_tokens: 0,
            max_new_tokens: LENGTH,
            seed: 0,
            config: config.clone(),
            batch_tokens: sentences * LENGTH,
            streams: false,
        };
        let requests: Vec<_> = self.pairs(sentences).into_iter().map(request).collect();
        let engine = EngineCore::new(Arc::new(network));
        block_on(engine.build_programs_for(&requests))?;
        Ok((engine, requests))
    }

    /// The forward pass's matmuls and attention, two operations a multiply-add, for a source of
    /// `LENGTH` and a target of this length. What the mask hides does not count.
    pub fn forward_flops(&self, target_tokens: usize) -> f64 {
        let model = &self.recipe.model;
        let ModelConfig { vocab_size, width, .. } = *model;
        let [encoder_layers, decoder_layers] = [model.encoder_layers(), model.decoder_layers()];
        let feed_forward = model.encoder.map_or(0, |encoder| encoder.feed_forward);
        let (projection, network) = (width * width, 2 * width * feed_forward);
        let (full_attention, causal_attention) = (2 * width * LENGTH, width * (target_tokens + 1));
        let encoder_layer = 4 * projection + full_attention + network;
        let decoder_layer = 6 * projection + causal_attention + full_attention + network;
        // Each decoder layer projects the source to keys and values.
        let per_source_token = encoder_layers * encoder_layer + decoder_layers * 2 * projection;
        let per_target_token = decoder_layers * decoder_layer + width * vocab_size;
        2.0 * (LENGTH * per_source_token + target_tokens * per_target_token) as f64
    }
}

fn preset_as_large_as(config: &ModelConfig) -> Preset {
    use Preset::{Base, Big, Micro, Nano, Small, Tiny};
    let is_as_large = |preset: &Preset| {
        let model = Recipe::of(*preset).model;
        model.width >= config.width && model.decoder_layers() >= config.decoder_layers()
    };
    [Nano, Micro, Tiny, Small, Base].into_iter().find(is_as_large).unwrap_or(Big)
}
