//! Rejects configs that cannot be built, or that are too large to be real, before anything is
//! allocated for them.

use super::{HeadConfig, ModelConfig, RelativePositions, SinusoidKind, StackConfig, Transformer};
use crate::error::{Result, require};

const MAX_AUDIO_POSITIONS: usize = 4_096;
const MAX_BILLIONS_OF_PARAMETERS: u64 = 100;
const MAX_HEAD_WIDTH: usize = 256;
const MAX_HEADS: usize = 256;
const MAX_POSITIONS: usize = 1 << 20;
const MAX_WIDTH: usize = 16_384;

impl ModelConfig {
    pub const MAX_LAYERS: usize = 256;
    pub const MAX_VOCAB_SIZE: usize = 1_000_000;

    pub fn validate(&self) -> Result<()> {
        require_size("`vocab_size`", self.vocab_size, Self::MAX_VOCAB_SIZE)?;
        require_size(
            "the source vocabulary's size",
            self.source_vocab_size.unwrap_or(1),
            Self::MAX_VOCAB_SIZE,
        )?;
        require_size("`width`", self.width, MAX_WIDTH)?;
        require_size("the embeddings' width", self.embedding_width.unwrap_or(1), MAX_WIDTH)?;
        let layers = self.encoder_layers().max(self.decoder_layers());
        require_size("the number of layers", layers, ModelConfig::MAX_LAYERS)?;
        require!(
            self.start_token.is_none_or(|id| (id as usize) < self.vocab_size),
            "the decoder's start token is outside the vocabulary"
        );
        let has_encoder_only_parts = self.embedding_width.is_some()
            || self.stacks().any(|stack| stack.distinct_layers.is_some() || stack.segments > 0);
        require!(
            self.decoder.is_none() || !has_encoder_only_parts,
            "narrow embeddings, shared layers and segments are only for a model without a decoder"
        );
        if let Some(mel_bins) = self.mel_bins {
            require_size("the number of mel bins", mel_bins, 512)?;
            let positions = self.audio_positions().unwrap_or(0);
            require_size("the number of the encoder's positions", positions, MAX_AUDIO_POSITIONS)?;
            require!(
                mel_bins.is_multiple_of(4) && self.width.is_multiple_of(4),
                "the number of mel bins and the width must be multiples of 4"
            );
            require!(
                positions > 1 && self.decoder.and_then(|stack| stack.max_positions) > Some(3),
                "there are too few positions for a window of audio and its text"
            );
        }
        for stack in self.stacks() {
            stack.validate_positions()?;
            stack.validate_layers()?;
            stack.validate_heads(self.width)?;
        }
        if let Some(head) = &self.head {
            require!(self.encoder.is_some(), "a head needs a model with an encoder");
            head.validate(self.width)?;
        }
        // Sizes that are each allowed can still multiply to terabytes.
        let count = Transformer::new(self.clone()).parameters.count();
        require!(
            count as u64 <= MAX_BILLIONS_OF_PARAMETERS * 1_000_000_000,
            "the model would have {count} parameters, and the limit is \
             {MAX_BILLIONS_OF_PARAMETERS} billion"
        );
        Ok(())
    }
}

impl HeadConfig {
    pub const MAX_LABELS: usize = 65_535;

    fn validate(&self, model_width: usize) -> Result<()> {
        require_size("the number of poolings", self.poolings.len(), 8)?;
        require!(
            self.poolings.len() == 1 || model_width.is_multiple_of(4),
            "several poolings need a width that is a multiple of 4"
        );
        require_size("the number of dense layers", self.dense.len().max(1), 16)?;
        for dense in &self.dense {
            require_size("a dense layer's width", dense.width, MAX_WIDTH)?;
        }
        require_size("the number of labels", self.labels().map_or(1, <[_]>::len), Self::MAX_LABELS)
    }
}

impl StackConfig {
    fn validate_positions(&self) -> Result<()> {
        let name = "the number of positions";
        require_size(name, self.max_positions.unwrap_or(1), MAX_POSITIONS)?;
        if let Some(SinusoidKind::Shifted { offset }) = self.sinusoids {
            require_size(name, offset.saturating_add(1), MAX_POSITIONS)?;
        }
        if let Some(learned) = self.learned_positions {
            require!(self.max_positions.is_some(), "learned positions need a max_positions");
            let rows = learned.offset.saturating_add(self.max_positions.unwrap_or(0));
            require_size(name, rows, MAX_POSITIONS)?;
        }
        if let Some(RelativePositions { buckets, max_distance }) = self.relative_positions {
            require!(
                buckets >= 4 && max_distance > buckets / 2,
                "{buckets} position buckets do not suit a distance of {max_distance}"
            );
            require_size("the distance of relative positions", max_distance, 4_096)?;
        }
        require_size("the number of segments", self.segments.max(1), 1_024)
    }

    fn validate_layers(&self) -> Result<()> {
        require_size("the number of layers", self.layers, ModelConfig::MAX_LAYERS)?;
        let distinct_layers = self.distinct_layers.unwrap_or(1);
        require_size("the number of distinct layers", distinct_layers, ModelConfig::MAX_LAYERS)?;
        require_size("`feed_forward`", self.feed_forward, 65_536)?;
        require!(
            !self.gated || self.feed_forward.is_multiple_of(4),
            "a gated feed-forward's width must be a multiple of 4"
        );
        require!(
            (0.0..1.0).contains(&self.norm_epsilon),
            "a norm's epsilon must be at least 0 and below 1"
        );
        Ok(())
    }

    fn validate_heads(&self, model_width: usize) -> Result<()> {
        let heads = self.heads;
        require_size("`heads`", heads, MAX_HEADS)?;
        require_size("each head's width", self.head_width.unwrap_or(1), MAX_HEAD_WIDTH)?;
        let width = self.attention_width(model_width);
        let fits = |heads: &usize| width.is_multiple_of(*heads) && width / heads <= MAX_HEAD_WIDTH;
        let choices: Vec<_> =
            (1..=MAX_HEADS).filter(fits).take(8).map(|heads| heads.to_string()).collect();
        let remedy = match choices.as_slice() {
            [] => "choose another width".into(),
            choices => format!("set `heads` to one of {}", choices.join(", ")),
        };
        require!(
            width.is_multiple_of(heads),
            "{heads} heads do not divide a width of {width}; {remedy}"
        );
        require!(
            fits(&heads),
            "each head would be {} wide, and the limit is {MAX_HEAD_WIDTH}; {remedy}",
            width / heads
        );
        Ok(())
    }
}

fn require_size(name: &str, size: usize, limit: usize) -> Result<()> {
    require!((1..=limit).contains(&size), "{name} is {size}, but must be from 1 to {limit}");
    Ok(())
}
