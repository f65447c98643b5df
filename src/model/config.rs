//! The sizes and choices that make one Transformer differ from another.

use serde::{Deserialize, Serialize};

use super::{Design, Positions, Transformer};
use crate::error::{Result, require};

/// Where layer norm stands in each sub-layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NormPlace {
    /// Before the sub-layer, with one more at the end of each stack. Easier to train.
    Pre,
    /// After the residual sum, as in the paper.
    Post,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelConfig {
    pub vocab_size: usize,
    /// Zero in a model that only continues text.
    pub encoder_layers: usize,
    /// Zero in a model that only encodes.
    pub decoder_layers: usize,
    /// The paper's d_model.
    pub width: usize,
    /// The paper's d_ff.
    pub feed_forward: usize,
    pub heads: usize,
    pub norm: NormPlace,
    #[serde(default, skip_serializing_if = "Design::is_the_papers")]
    pub design: Design,
}

impl ModelConfig {
    pub const MAX_VOCAB_SIZE: usize = 1_000_000;
    const MAX_BILLIONS: u64 = 100;
    const MAX_HEAD_WIDTH: usize = 256;

    /// The width of all heads together.
    pub fn attention_width(&self) -> usize {
        self.design.head_width.map_or(self.width, |width| width * self.heads)
    }

    /// The same, with the decoder's own sizes where they differ.
    pub fn of_decoder(&self) -> Self {
        Self {
            heads: self.design.decoder_heads.unwrap_or(self.heads),
            feed_forward: self.design.decoder_feed_forward.unwrap_or(self.feed_forward),
            ..self.clone()
        }
    }

    pub fn validate(&self) -> Result<()> {
        self.validate_stack()?;
        self.of_decoder().validate_stack()?;
        // Sizes that are each allowed can still multiply to terabytes.
        let (count, limit) =
            (Transformer::new(self.clone()).parameters.count(), Self::MAX_BILLIONS);
        require!(
            count as u64 <= limit * 1_000_000_000,
            "the model would have {count} parameters, and the limit is {limit} billion"
        );
        Ok(())
    }

    fn validate_stack(&self) -> Result<()> {
        let design = &self.design;
        let (positions, buckets, reach) = match design.positions {
            Positions::Learned { offset } => {
                (design.max_positions.unwrap_or(0).saturating_add(offset), 4, 4)
            }
            Positions::Relative { buckets, max_distance } => (1, buckets, max_distance),
            Positions::ShiftedSinusoids { offset } => (offset.saturating_add(1), 4, 4),
            _ => (1, 4, 4),
        };
        require!(
            buckets >= 4 && reach > buckets / 2,
            "{buckets} position buckets do not suit a distance of {reach}"
        );
        require!(
            !design.gated || self.feed_forward.is_multiple_of(4),
            "a gated feed-forward's width must be a multiple of 4"
        );
        require!(
            design.start_token.is_none_or(|id| (id as usize) < self.vocab_size),
            "the decoder's start token is outside the vocabulary"
        );
        require!(
            (0.0..1.0).contains(&design.norm_epsilon),
            "a norm's epsilon must be at least 0 and below 1"
        );
        require!(
            design.max_positions.is_some()
                || !matches!(design.positions, Positions::Learned { .. }),
            "learned positions need a max_positions"
        );
        require!(
            self.decoder_layers == 0
                || (design.embedding_width, design.distinct_layers, design.segments)
                    == (None, None, 0),
            "narrow embeddings, shared layers and segments are only for a model without a decoder"
        );
        let sizes = [
            ("vocab-size", self.vocab_size, Self::MAX_VOCAB_SIZE),
            ("the number of layers", self.encoder_layers.max(self.decoder_layers), 256),
            ("the number of distinct layers", design.distinct_layers.unwrap_or(1), 256),
            ("the number of positions", positions, 1 << 20),
            ("the number of positions", design.max_positions.unwrap_or(1), 1 << 20),
            ("the distance of relative positions", reach, 4_096),
            ("the number of segments", design.segments.max(1), 1_024),
            ("the embeddings' width", design.embedding_width.unwrap_or(1), 16_384),
            ("each head's width", design.head_width.unwrap_or(1), Self::MAX_HEAD_WIDTH),
            ("width", self.width, 16_384),
            ("feed-forward", self.feed_forward, 65_536),
            ("heads", self.heads, 256),
        ];
        for (name, size, limit) in sizes {
            require!(
                (1..=limit).contains(&size),
                "{name} is {size}, but must be from 1 to {limit}"
            );
        }
        let (width, heads, limit) = (self.attention_width(), self.heads, Self::MAX_HEAD_WIDTH);
        let fits = |heads: &usize| width.is_multiple_of(*heads) && width / heads <= limit;
        let choices: Vec<_> =
            (1..=256).filter(fits).take(8).map(|heads| heads.to_string()).collect();
        let remedy = match choices.as_slice() {
            [] => "choose another width".into(),
            choices => format!("set heads to one of {}", choices.join(", ")),
        };
        require!(
            width.is_multiple_of(heads),
            "{heads} heads do not divide a width of {width}; {remedy}"
        );
        require!(
            fits(&heads),
            "each head would be {} wide, and the limit is {limit}; {remedy}",
            width / heads
        );
        Ok(())
    }
}
