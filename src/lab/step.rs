//! Times a whole training step.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Measurement;
use super::timing::median_seconds;
use crate::error::Result;
use crate::kernels::Device;
use crate::model::ModelConfig;
use crate::pretrained::Network;
use crate::text::batching::{Example, Lengths};
use crate::train::{Preset, Recipe, Updater};

const SENTENCES: usize = 64;
const LENGTH: usize = 16;

/// Times a preset's forward pass, backward pass and update, on 64 random sentences of 16 tokens a
/// side. Only the model's matmuls and attention count as useful arithmetic.
pub fn bench_step(device: &Device, preset: Preset) -> Result<Measurement> {
    let recipe = Recipe { batch_tokens: SENTENCES * LENGTH, ..Recipe::of(preset) };
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut sentence =
        || (0..LENGTH).map(|_| random.random_range(0..recipe.model.vocab_size as u32)).collect();
    let examples: Vec<_> =
        (0..SENTENCES).map(|_| Example { source: sentence(), target: sentence() }).collect();
    let batch: Vec<_> = examples.iter().collect();

    let network = Network::untrained(device, recipe.model.clone(), 1)?;
    let mut updater = Updater::new(&network, &recipe, Lengths::of(&examples))?;
    let seconds = median_seconds(device, || updater.step(&batch, 1, recipe.learning_rate_at(1)))?;
    Ok(Measurement {
        operation: "training_step".into(),
        variant: "default".into(),
        shape: format!("{preset}, {SENTENCES}x{LENGTH} tokens"),
        milliseconds: 1e3 * seconds,
        gflops: 1e-9 * useful_flops(&recipe.model) / seconds,
        error: None,
        chosen: true,
    })
}

/// Two operations a multiply-add, and twice the forward pass's again for the backward pass. What
/// the mask hides and what the backward pass recomputes do not count.
fn useful_flops(config: &ModelConfig) -> f64 {
    let ModelConfig { width, feed_forward, .. } = *config;
    let (projections, network) = (4 * width * width, 2 * width * feed_forward);
    let (full_attention, causal_attention) = (2 * width * LENGTH, width * (LENGTH + 1));
    let encoder_layer = projections + full_attention + network;
    let decoder_layer = 2 * projections + causal_attention + full_attention + network;
    let per_token = config.encoder_layers * encoder_layer
        + config.decoder_layers * decoder_layer
        + width * config.vocab_size;
    6.0 * (SENTENCES * LENGTH) as f64 * per_token as f64
}
