//! The sizes and choices that make one Transformer differ from another.

use serde::{Deserialize, Serialize};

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
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    /// The paper's d_model.
    pub width: usize,
    /// The paper's d_ff.
    pub feed_forward: usize,
    pub heads: usize,
    pub norm: NormPlace,
}

impl ModelConfig {
    pub const MAX_VOCAB_SIZE: usize = 1_000_000;
    const MAX_HEAD_WIDTH: usize = 256;

    pub fn validate(&self) -> Result<()> {
        let sizes = [
            ("vocab-size", self.vocab_size, Self::MAX_VOCAB_SIZE),
            ("encoder-layers", self.encoder_layers, 256),
            ("decoder-layers", self.decoder_layers, 256),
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
        let (width, heads, limit) = (self.width, self.heads, Self::MAX_HEAD_WIDTH);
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
