//! Adds characters to a model: tokens to its tokenizer, and rows to its embedding.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::families::Family;
use super::{Model, Network};
use crate::error::{Result, require};
use crate::kernels::WeightFormat;
use crate::model::{ModelConfig, Transformer};

impl Model {
    /// This f32 model, with a token for each of `characters`. Existing tokens keep their ids and
    /// their weights. The new tokens' weights are drawn from `seed`, and need training.
    pub async fn with_characters(mut self, characters: &[char], seed: u64) -> Result<Self> {
        require!(
            self.network.transformer.config.source_vocab_size.is_none(),
            "this model has a vocabulary for each side, which `extend_vocabulary` cannot extend"
        );
        // T5's embedding has more rows than its tokenizer has tokens. New tokens take those first.
        let first_new = self.tokens().min(self.network.transformer.config.vocab_size);
        self.tokenizers = match &mut self.origin {
            Some(origin) => {
                let family = Family::of(&origin.config)?.tokenizer;
                let class = &origin.config.json["tokenizer_class"];
                origin.files = origin.files.with_characters(family, class, characters)?;
                origin.tokenizers()?
            }
            None => self.tokenizers.with_characters(characters)?,
        };
        let new_tokens = first_new..self.tokens();
        self.network = with_new_rows(self.network, new_tokens, seed).await?;
        // `export` builds on this config.
        if let Some(origin) = &mut self.origin {
            let vocab_size = self.network.transformer.config.vocab_size;
            origin.config.json["vocab_size"] = vocab_size.into();
            if let Some(size) = origin.config.json.get_mut("decoder_vocab_size") {
                *size = vocab_size.into();
            }
        }
        Ok(self)
    }

    /// The number of ids that the tokenizers use.
    fn tokens(&self) -> usize {
        self.tokenizers.source.vocab_size().max(self.tokenizers.target().vocab_size())
    }
}

/// The weights pass through the host, so that the device never holds two copies of the model.
async fn with_new_rows(network: Network, new_tokens: Range<usize>, seed: u64) -> Result<Network> {
    let old = &network.transformer;
    let old_rows = old.config.vocab_size;
    let config = ModelConfig { vocab_size: old_rows.max(new_tokens.end), ..old.config.clone() };
    config.validate()?;
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut tensors = Vec::new();
    for (parameter, _) in old.parameters.iter() {
        let mut values = network.read(parameter).await?;
        if old.has_a_row_per_token(parameter) {
            let width = values.len() / old_rows;
            values.resize(config.vocab_size * width, 0.0);
            let (known, new) =
                values[..new_tokens.end * width].split_at_mut(new_tokens.start * width);
            draw_rows_like(known, new, width, &mut random);
        }
        tensors.push(values);
    }
    let device = network.device.clone();
    drop(network);
    let network = Network::new(&device, Transformer::new(config), WeightFormat::F32)?;
    for ((parameter, _), values) in network.transformer.parameters.iter().zip(tensors) {
        network.weights.write(device.gpu(), parameter, &values).await?;
    }
    Ok(network)
}

/// Fills `new` with normal values that have the mean and variance of each column of `known`.
///
/// A new token is then as unlikely as a random old one. The mean alone would leave new tokens
/// indistinguishable: LoRA freezes the embedding, and Adam barely moves values as large as T5's.
fn draw_rows_like(known: &[f32], new: &mut [f32], width: usize, random: &mut ChaCha8Rng) {
    let mut sums = vec![(0.0, 0.0); width];
    for row in known.chunks(width) {
        for ((sum, squares), &value) in sums.iter_mut().zip(row) {
            *sum += f64::from(value);
            *squares += f64::from(value) * f64::from(value);
        }
    }
    let rows = (known.len() / width) as f64;
    for (value, (sum, squares)) in new.iter_mut().zip(sums.iter().cycle()) {
        let mean = sum / rows;
        let deviation = (squares / rows - mean * mean).max(0.0).sqrt();
        *value = (mean + deviation * random.sample::<f64, _>(StandardNormal)) as f32;
    }
}
