//! What a user can say about a training run.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Preset, Schedule};
use crate::kernels::Precision;
use crate::model::NormPlace;
use crate::pretrained::LoadOptions;
use crate::text::{BleuTokenizer, TokenizerKind};

/// How gradients become updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Optimizer {
    /// The paper's.
    Adam,
    /// Adam with decoupled weight decay on the layers' matrices.
    AdamW,
    /// Muon for the layers' matrices, and Adam for the rest. Steps take longer, and achieve more.
    Muon,
}

impl fmt::Display for Optimizer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// How to train. Whatever is left `None` comes from the preset, from the defaults for fine-tuning,
/// or from the run that is resumed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The model and recipe to start from. By default it follows the corpus's size and the adapter.
    pub preset: Option<Preset>,
    /// A model to fine-tune, as a folder or a Hugging Face id. Its shape and its tokenizer stay.
    pub from: Option<PathBuf>,
    /// How that model is fetched. Its weights must stay f32.
    pub load: LoadOptions,
    /// Freezes that model, and trains LoRA adapters of this rank. They are merged into the result.
    pub lora: Option<usize>,
    /// Put before each source. It is stored with the model, as the languages are.
    pub prefix: Option<String>,
    /// The sources' language, for M2M100 and NLLB.
    pub source_lang: Option<String>,
    /// The targets' language, for M2M100, NLLB and multilingual Marian models.
    pub target_lang: Option<String>,
    /// How sources are split into tokens. By default, into subwords.
    pub source_tokenizer: Option<TokenizerKind>,
    /// How targets are split. If it is the sources' kind, one tokenizer learns from both sides.
    pub target_tokenizer: Option<TokenizerKind>,
    /// The most tokens that a tokenizer learns. Word and character tokenizers default to 32,000.
    pub vocab_size: Option<usize>,
    /// Pairs with more tokens than this on either side are dropped. By default 256, or 1,024 in
    /// fine-tuning.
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
    /// Measures the speed, and sets the number of updates to fill this time. `max_steps` caps it.
    pub max_time: Option<Duration>,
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
    /// Adam, by default.
    pub optimizer: Option<Optimizer>,
    /// How strongly AdamW or Muon shrinks the layers' matrices. By default 0.01 and 0.
    pub weight_decay: Option<f32>,
    /// Mixed precision is for GPUs with matrix units. It falls back to f32 where there is no f16.
    pub precision: Option<Precision>,
    /// Decides the starting weights, the order of the data and dropout. The same seed, data,
    /// adapter and variants give the same model, to the byte.
    pub seed: Option<u64>,
    /// The updates between validations.
    pub validate_every: Option<usize>,
    /// How validation's BLEU splits words. By default it follows the targets' script.
    pub bleu_tokenizer: Option<BleuTokenizer>,
    /// Stops after this many validations in a row without a lower loss. Zero means never.
    pub patience: Option<usize>,
    /// With 2 or more, the mean of that many snapshots from the run's end is validated too.
    pub average: Option<usize>,
    /// Keeps the final model, or the mean if there is one, and not the one that validates best.
    pub keep_last: bool,
    /// The updates between checkpoints. By default, five minutes' worth. Each validation saves one too.
    pub save_every: Option<usize>,
    /// Goes on from the folder's last checkpoint, if it has one.
    pub resume: bool,
    /// Works in short bursts, so that a desktop on the same GPU stays responsive.
    pub gentle: bool,
    /// Skips the tuning that a run of over ten minutes otherwise starts with on a GPU. That takes
    /// up to 30 seconds, once for each driver. Winners that are already cached are still used.
    pub no_tune: bool,
    /// Lets the run replace a model that is already in its folder.
    pub overwrite: bool,
}
