//! The ways in which later Transformers depart from the paper. The default is the paper's.
//! Model folders hold these names and rely on these defaults, so neither may change.

use serde::{Deserialize, Serialize};

use crate::graph::Activation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Design {
    pub positions: Positions,
    /// The most tokens that a stack reads, where there is a limit.
    pub max_positions: Option<usize>,
    /// Whether embeddings are multiplied by √width.
    pub scales_embeddings: bool,
    /// BERT's embeddings of which text of a pair a token is in.
    pub segments: usize,
    #[serde(rename = "embedding_norm")]
    pub normalises_embeddings: bool,
    /// ALBERT's embeddings are this narrow, and then projected to the width.
    pub embedding_width: Option<usize>,
    /// What the decoder reads first. Without it, it starts from a zero embedding.
    pub start_token: Option<u32>,

    /// Where it is not the width over the number of heads.
    pub head_width: Option<usize>,
    /// Whether attention's scores are divided by √dₖ.
    pub scales_scores: bool,
    pub activation: Activation,
    /// Whether the feed-forward's activation is multiplied by a second projection.
    pub gated: bool,
    /// Without biases, norms are RMS norms.
    pub biases: bool,
    pub norm_epsilon: f32,
    /// ALBERT's encoder has only this many layers, and runs each several times over.
    pub distinct_layers: Option<usize>,
    pub decoder_heads: Option<usize>,
    pub decoder_feed_forward: Option<usize>,

    /// Whether the output projection is the embedding.
    pub ties_output: bool,
    /// Whether the decoder's output is divided by √width before that projection.
    pub scales_output: bool,
    pub output_bias: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Positions {
    /// The paper's sinusoids.
    #[serde(rename = "interleaved_sinusoids")]
    Interleaved,
    /// The same values in another order.
    SinesThenCosines,
    /// Those again from a later position on, with wavelengths that reach 10,000 · 2π exactly.
    ShiftedSinusoids { offset: usize },
    /// A table, whose first rows may be unused.
    Learned { offset: usize },
    /// A learned bias on self-attention's scores, by the distance from query to key.
    #[serde(rename = "relative_bias")]
    Relative { buckets: usize, max_distance: usize },
}

impl Default for Design {
    fn default() -> Self {
        Self {
            positions: Positions::Interleaved,
            max_positions: None,
            scales_embeddings: true,
            segments: 0,
            normalises_embeddings: false,
            embedding_width: None,
            start_token: None,
            head_width: None,
            scales_scores: true,
            activation: Activation::Relu,
            gated: false,
            biases: true,
            norm_epsilon: 1e-5,
            distinct_layers: None,
            decoder_heads: None,
            decoder_feed_forward: None,
            ties_output: true,
            scales_output: false,
            output_bias: false,
        }
    }
}

impl Design {
    pub(super) fn is_the_papers(&self) -> bool {
        *self == Self::default()
    }
}
