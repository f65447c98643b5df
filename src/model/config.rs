//! The sizes and choices that make one Transformer differ from another. Each field is one choice,
//! and implies no other.

use serde::{Deserialize, Serialize};

use super::HeadConfig;
use crate::graph::Activation;

/// Where layer norm is applied in each sub-layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NormPlace {
    /// Before the sub-layer, with one more norm at the end of each stack. Easier to train.
    Pre,
    /// After the residual sum, as in the paper.
    Post,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NormKind {
    /// Subtracts the mean, divides by the standard deviation, and applies a gain and a bias.
    LayerNorm,
    /// Divides by the root mean square, and applies a gain.
    RmsNorm,
}

/// The layout of sinusoidal position encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SinusoidKind {
    /// Sines in the even dimensions and cosines in the odd ones, as in the paper.
    Interleaved,
    /// The paper's values, with all sines before all cosines (Marian).
    SinesThenCosines,
    /// Sines before cosines, with positions counted from `offset` and a longest wavelength of
    /// exactly 10,000 · 2π (M2M100).
    Shifted { offset: usize },
}

/// A learned embedding for each position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LearnedPositions {
    /// The table's row for position 0. The rows before it are unused.
    pub offset: usize,
}

/// A learned bias on self-attention's scores, chosen by the distance from query to key (T5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RelativePositions {
    pub buckets: usize,
    /// All longer distances share the last bucket.
    pub max_distance: usize,
}

/// A whole model. It is saved as [`format_1`](super::format_1) describes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModelConfig {
    pub vocab_size: usize,
    /// The size of the encoder's vocabulary, if it has one of its own (some Marian models).
    pub source_vocab_size: Option<usize>,
    /// The width of the residual stream: the paper's d_model.
    pub width: usize,
    /// The width of embeddings that are narrower than the model and projected up to it (ALBERT).
    pub embedding_width: Option<usize>,
    /// If the encoder reads audio and not tokens, the number of mel bins in its spectrogram (Whisper).
    pub mel_bins: Option<usize>,
    /// `None` in a decoder-only model.
    pub encoder: Option<StackConfig>,
    /// `None` in an encoder-only model.
    pub decoder: Option<StackConfig>,
    /// The decoder's first input token. With `None`, its first input is a zero embedding.
    pub start_token: Option<u32>,
    /// Whether teacher forcing starts from the target's last token, in place of the start token. In
    /// mBART that is the end token or the language.
    pub starts_from_last_label: bool,
    /// Whether the output projection shares its weights with the token embedding.
    pub ties_output: bool,
    /// Whether the decoder's output is divided by √width before the output projection.
    pub scales_output: bool,
    /// Whether the output projection has a bias.
    pub output_bias: bool,
    /// Whether activations stay within f16's range. T5's do not, so it must compute in f32.
    pub f16_safe: bool,
    /// Present in a model that embeds or classifies whole inputs.
    pub head: Option<HeadConfig>,
}

/// The encoder or the decoder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StackConfig {
    pub layers: usize,
    /// The number of sets of weights, if consecutive layers share them (ALBERT).
    pub distinct_layers: Option<usize>,

    /// Whether token embeddings are multiplied by √width.
    pub scales_embeddings: bool,
    /// The longest sequence that the stack accepts, if it has a limit.
    pub max_positions: Option<usize>,
    pub sinusoids: Option<SinusoidKind>,
    pub learned_positions: Option<LearnedPositions>,
    pub relative_positions: Option<RelativePositions>,
    /// The number of segment (token type) embeddings, which tell the texts of a pair apart (BERT).
    pub segments: usize,
    /// Whether a norm follows the sum of the embeddings.
    pub embedding_norm: bool,

    pub heads: usize,
    /// The paper's dₖ. With `None`, it is the width divided by the number of heads.
    pub head_width: Option<usize>,
    /// Whether attention's scores are divided by √dₖ.
    pub scales_scores: bool,

    /// The hidden width of the feed-forward network: the paper's d_ff.
    pub feed_forward: usize,
    pub activation: Activation,
    /// Whether the feed-forward network is a gated linear unit, such as GEGLU.
    pub gated: bool,
    /// Whether the projections in attention and in the feed-forward network have biases.
    pub biases: bool,

    pub norm_kind: NormKind,
    pub norm_place: NormPlace,
    pub norm_epsilon: f32,
}

impl StackConfig {
    /// A stack of these sizes, with every other choice as in the paper.
    pub fn new(layers: usize, heads: usize, feed_forward: usize) -> Self {
        Self {
            layers,
            distinct_layers: None,
            scales_embeddings: true,
            max_positions: None,
            sinusoids: Some(SinusoidKind::Interleaved),
            learned_positions: None,
            relative_positions: None,
            segments: 0,
            embedding_norm: false,
            heads,
            head_width: None,
            scales_scores: true,
            feed_forward,
            activation: Activation::Relu,
            gated: false,
            biases: true,
            norm_kind: NormKind::LayerNorm,
            norm_place: NormPlace::Post,
            norm_epsilon: 1e-5,
        }
    }

    /// The width of all attention heads together, in a model of this `width`.
    pub fn attention_width(&self, width: usize) -> usize {
        self.head_width.map_or(width, |head_width| head_width * self.heads)
    }
}

impl ModelConfig {
    /// A model with these stacks, and with every other choice as in the paper.
    pub fn new(
        vocab_size: usize,
        width: usize,
        encoder: Option<StackConfig>,
        decoder: Option<StackConfig>,
    ) -> Self {
        Self {
            vocab_size,
            source_vocab_size: None,
            width,
            embedding_width: None,
            mel_bins: None,
            encoder,
            decoder,
            start_token: None,
            starts_from_last_label: false,
            ties_output: true,
            scales_output: false,
            output_bias: false,
            f16_safe: true,
            head: None,
        }
    }

    /// The stacks that the model has, the encoder first.
    pub fn stacks(&self) -> impl Iterator<Item = &StackConfig> {
        self.encoder.iter().chain(&self.decoder)
    }

    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut StackConfig> {
        self.encoder.iter_mut().chain(&mut self.decoder)
    }

    /// The labels of a classifier or a reranker.
    pub fn labels(&self) -> Option<&[String]> {
        self.head.as_ref()?.labels()
    }

    /// The longest sequence that every stack accepts, if there is a limit.
    pub fn max_positions(&self) -> Option<usize> {
        self.stacks().filter_map(|stack| stack.max_positions).min()
    }

    /// The name of the decoder's token embedding, which is usually the encoder's too.
    pub fn embedding_name(&self) -> &'static str {
        if self.source_vocab_size.is_some() {
            "decoder.embedding.weight"
        } else {
            "embedding.weight"
        }
    }

    /// If the encoder reads audio, the positions in each of its windows.
    pub fn audio_positions(&self) -> Option<usize> {
        self.mel_bins.and(self.encoder?.max_positions)
    }

    /// Zero in a decoder-only model.
    pub fn encoder_layers(&self) -> usize {
        self.encoder.map_or(0, |stack| stack.layers)
    }

    /// Zero in an encoder-only model.
    pub fn decoder_layers(&self) -> usize {
        self.decoder.map_or(0, |stack| stack.layers)
    }

    /// The width of one token's keys, or values, in the decoder's key/value cache.
    pub fn kv_cache_width(&self) -> usize {
        self.decoder.map_or(0, |stack| stack.attention_width(self.width))
    }
}
