//! What a user can say about a training run.

use super::{Preset, Schedule};
use crate::kernels::Precision;
use crate::model::NormPlace;
use crate::text::TokenizerKind;

/// How to train. Whatever is left `None` comes from the preset.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The model and recipe to start from. By default it follows the corpus's size and the adapter.
    pub preset: Option<Preset>,
    /// How sources are split into tokens.
    pub source_tokenizer: TokenizerKind,
    /// How targets are split. If it is the sources' kind, one tokenizer learns from both sides.
    pub target_tokenizer: TokenizerKind,
    /// The most tokens that a tokenizer learns. Word and character tokenizers default to 32,000.
    pub vocab_size: Option<usize>,
    /// Pairs with more tokens than this on either side are dropped. By default, 256.
    pub max_sentence_tokens: Option<usize>,
    /// The encoder's depth.
    pub encoder_layers: Option<usize>,
    /// The decoder's depth.
    pub decoder_layers: Option<usize>,
    /// The paper's d_model.
    pub width: Option<usize>,
    /// The paper's d_ff.
    pub feed_forward: Option<usize>,
    /// Attention heads. They must divide the width.
    pub heads: Option<usize>,
    /// Where layer norm stands.
    pub norm: Option<NormPlace>,
    /// The number of updates.
    pub max_steps: Option<usize>,
    /// Target tokens in each update. What does not fit the device at once goes in several passes.
    pub batch_tokens: Option<usize>,
    /// The learning rate at the end of the warm-up.
    pub learning_rate: Option<f32>,
    /// The updates over which the learning rate rises.
    pub warmup: Option<usize>,
    /// How the learning rate falls after that.
    pub schedule: Option<Schedule>,
    /// The share of each sub-layer's output, and of the embeddings, that is dropped.
    pub dropout: Option<f32>,
    /// The share of each target's probability that is spread over the vocabulary.
    pub label_smoothing: Option<f32>,
    /// Gradients with a larger norm are scaled down to this. Zero means no limit.
    pub clip_norm: Option<f32>,
    /// Mixed precision is for GPUs with matrix units. It falls back to f32 where there is no f16.
    pub precision: Precision,
    /// Decides the starting weights, the order of the data and dropout. The same seed, data,
    /// adapter and variants give the same model, to the byte.
    pub seed: u64,
    /// Lets the run replace a model that is already in its folder.
    pub overwrite: bool,
}
