//! A [`ModelConfig`] as format 1 stores it, in `config.json` and in checkpoints.
//!
//! Saved models hold these names and rely on these defaults, so neither may change. The format is
//! narrower than the config: both stacks share most choices, and `biases` stands for three
//! choices. Serializing a config that does not fit it is an error.

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    HeadConfig, LearnedPositions, ModelConfig, NormKind, NormPlace, RelativePositions,
    SinusoidKind, StackConfig,
};
use crate::graph::Activation;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Architecture {
    vocab_size: usize,
    /// Zero in a decoder-only model.
    encoder_layers: usize,
    /// Zero in an encoder-only model.
    decoder_layers: usize,
    width: usize,
    feed_forward: usize,
    heads: usize,
    norm: NormPlace,
    #[serde(default, skip_serializing_if = "Design::is_default")]
    design: Design,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    head: Option<HeadConfig>,
}

/// The ways in which a model differs from the paper's. The defaults are the paper's.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Design {
    positions: Positions,
    /// A relative bias in addition to learned `positions` (MPNet).
    #[serde(skip_serializing_if = "Option::is_none")]
    relative_bias: Option<RelativePositions>,
    max_positions: Option<usize>,
    scales_embeddings: bool,
    segments: usize,
    embedding_norm: bool,
    embedding_width: Option<usize>,
    start_token: Option<u32>,
    head_width: Option<usize>,
    scales_scores: bool,
    activation: Activation,
    gated: bool,
    /// `false` describes T5: no biases, RMS norm, and activations that overflow f16.
    biases: bool,
    norm_epsilon: f32,
    distinct_layers: Option<usize>,
    /// With `None`, the decoder has [`Architecture::heads`].
    decoder_heads: Option<usize>,
    /// With `None`, the decoder has [`Architecture::feed_forward`].
    decoder_feed_forward: Option<usize>,
    ties_output: bool,
    scales_output: bool,
    output_bias: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_vocab_size: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    starts_from_last_label: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Positions {
    InterleavedSinusoids,
    SinesThenCosines,
    ShiftedSinusoids { offset: usize },
    Learned { offset: usize },
    RelativeBias { buckets: usize, max_distance: usize },
}

impl Default for Design {
    fn default() -> Self {
        Self {
            positions: Positions::InterleavedSinusoids,
            relative_bias: None,
            max_positions: None,
            scales_embeddings: true,
            segments: 0,
            embedding_norm: false,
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
            source_vocab_size: None,
            starts_from_last_label: false,
        }
    }
}

impl Design {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Positions {
    /// The first kind that the stack has.
    fn of(stack: &StackConfig) -> Option<Self> {
        let sinusoids = stack.sinusoids.map(|kind| match kind {
            SinusoidKind::Interleaved => Self::InterleavedSinusoids,
            SinusoidKind::SinesThenCosines => Self::SinesThenCosines,
            SinusoidKind::Shifted { offset } => Self::ShiftedSinusoids { offset },
        });
        let learned =
            stack.learned_positions.map(|learned| Self::Learned { offset: learned.offset });
        let relative =
            stack.relative_positions.map(|RelativePositions { buckets, max_distance }| {
                Self::RelativeBias { buckets, max_distance }
            });
        sinusoids.or(learned).or(relative)
    }

    fn add_to(self, stack: &mut StackConfig) {
        match self {
            Self::InterleavedSinusoids => stack.sinusoids = Some(SinusoidKind::Interleaved),
            Self::SinesThenCosines => stack.sinusoids = Some(SinusoidKind::SinesThenCosines),
            Self::ShiftedSinusoids { offset } => {
                stack.sinusoids = Some(SinusoidKind::Shifted { offset });
            }
            Self::Learned { offset } => stack.learned_positions = Some(LearnedPositions { offset }),
            Self::RelativeBias { buckets, max_distance } => {
                stack.relative_positions = Some(RelativePositions { buckets, max_distance });
            }
        }
    }
}

impl Architecture {
    /// Returns `None` if format 1 cannot hold the config exactly.
    fn from_config(config: &ModelConfig) -> Option<Self> {
        let first = config.stacks().next()?;
        // Release 0.1.0 wrote the decoder's sizes for all BART-like models, even if they equal the
        // encoder's. Those are the encoder-decoders with a limit on positions.
        let decoder = config.encoder.and(config.decoder).filter(|decoder| {
            decoder.max_positions.is_some()
                || (decoder.heads, decoder.feed_forward) != (first.heads, first.feed_forward)
        });
        let stored = Self {
            vocab_size: config.vocab_size,
            encoder_layers: config.encoder_layers(),
            decoder_layers: config.decoder_layers(),
            width: config.width,
            feed_forward: first.feed_forward,
            heads: first.heads,
            norm: first.norm_place,
            design: Design {
                positions: Positions::of(first)?,
                relative_bias: first.learned_positions.and(first.relative_positions),
                max_positions: first.max_positions,
                scales_embeddings: first.scales_embeddings,
                segments: first.segments,
                embedding_norm: first.embedding_norm,
                embedding_width: config.embedding_width,
                start_token: config.start_token,
                head_width: first.head_width,
                scales_scores: first.scales_scores,
                activation: first.activation,
                gated: first.gated,
                biases: first.biases,
                norm_epsilon: first.norm_epsilon,
                distinct_layers: first.distinct_layers,
                decoder_heads: decoder.map(|decoder| decoder.heads),
                decoder_feed_forward: decoder.map(|decoder| decoder.feed_forward),
                ties_output: config.ties_output,
                scales_output: config.scales_output,
                output_bias: config.output_bias,
                source_vocab_size: config.source_vocab_size,
                starts_from_last_label: config.starts_from_last_label,
            },
            head: config.head.clone(),
        };
        (stored.to_config() == *config).then_some(stored)
    }

    fn to_config(&self) -> ModelConfig {
        let design = &self.design;
        let mut encoder = StackConfig {
            layers: self.encoder_layers,
            distinct_layers: design.distinct_layers,
            scales_embeddings: design.scales_embeddings,
            max_positions: design.max_positions,
            sinusoids: None,
            learned_positions: None,
            relative_positions: design.relative_bias,
            segments: design.segments,
            embedding_norm: design.embedding_norm,
            heads: self.heads,
            head_width: design.head_width,
            scales_scores: design.scales_scores,
            feed_forward: self.feed_forward,
            activation: design.activation,
            gated: design.gated,
            biases: design.biases,
            norm_kind: if design.biases { NormKind::LayerNorm } else { NormKind::RmsNorm },
            norm_place: self.norm,
            norm_epsilon: design.norm_epsilon,
        };
        design.positions.add_to(&mut encoder);
        let decoder = StackConfig {
            layers: self.decoder_layers,
            heads: design.decoder_heads.unwrap_or(self.heads),
            feed_forward: design.decoder_feed_forward.unwrap_or(self.feed_forward),
            ..encoder
        };
        ModelConfig {
            vocab_size: self.vocab_size,
            width: self.width,
            embedding_width: design.embedding_width,
            mel_bins: None,
            encoder: (encoder.layers > 0).then_some(encoder),
            decoder: (decoder.layers > 0).then_some(decoder),
            start_token: design.start_token,
            ties_output: design.ties_output,
            scales_output: design.scales_output,
            output_bias: design.output_bias,
            source_vocab_size: design.source_vocab_size,
            starts_from_last_label: design.starts_from_last_label,
            f16_safe: design.biases,
            head: self.head.clone(),
        }
    }
}

impl ModelConfig {
    /// Whether this is the paper's encoder-decoder, apart from its sizes and the place of its norms.
    pub fn is_original_transformer(&self) -> bool {
        self.stacks().count() == 2
            && Architecture::from_config(self).is_some_and(|stored| stored.design.is_default())
    }
}

impl Serialize for ModelConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Architecture::from_config(self)
            .ok_or_else(|| S::Error::custom("format 1 cannot describe this architecture"))?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ModelConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Architecture::deserialize(deserializer)?.to_config())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_names_and_defaults_of_format_1_stay() {
        let design = json!({
            "positions": {"kind": "interleaved_sinusoids"}, "max_positions": null,
            "scales_embeddings": true, "segments": 0, "embedding_norm": false,
            "embedding_width": null, "start_token": null, "head_width": null, "scales_scores": true,
            "activation": "relu", "gated": false, "biases": true, "norm_epsilon": 1e-5f32,
            "distinct_layers": null, "decoder_heads": null, "decoder_feed_forward": null,
            "ties_output": true, "scales_output": false, "output_bias": false,
        });
        assert_eq!(json!(Design::default()), design);
        let positions = [
            Positions::SinesThenCosines,
            Positions::ShiftedSinusoids { offset: 2 },
            Positions::Learned { offset: 2 },
            Positions::RelativeBias { buckets: 32, max_distance: 128 },
        ];
        let names = json!([
            {"kind": "sines_then_cosines"},
            {"kind": "shifted_sinusoids", "offset": 2},
            {"kind": "learned", "offset": 2},
            {"kind": "relative_bias", "buckets": 32, "max_distance": 128},
        ]);
        assert_eq!(json!(positions), names);
        let activations =
            [Activation::None, Activation::Gelu, Activation::GeluTanh, Activation::Silu];
        assert_eq!(json!(activations), json!(["none", "gelu", "gelu_tanh", "silu"]));
    }

    #[test]
    fn the_names_of_a_head_and_of_a_second_kind_of_positions_stay() {
        let dense = json!([{"width": 4, "bias": false, "activation": "tanh"}]);
        let outputs = [
            json!({"kind": "vectors", "normalize": true}),
            json!({"kind": "logits", "labels": ["no", "yes"], "problem_type": "regression"}),
        ];
        let relative_bias = json!({"buckets": 32, "max_distance": 128});
        for output in outputs {
            let head = json!({"poolings": ["cls", "mean-sqrt"], "dense": dense, "output": output});
            let stored = json!({
                "vocab_size": 9, "encoder_layers": 1, "decoder_layers": 0, "width": 8,
                "feed_forward": 16, "heads": 2, "norm": "post", "head": head,
                "design": {
                    "positions": {"kind": "learned", "offset": 2}, "relative_bias": relative_bias,
                },
            });
            let saved = json!(ModelConfig::deserialize(stored).unwrap());
            assert_eq!(
                [&saved["head"], &saved["design"]["relative_bias"]],
                [&head, &relative_bias]
            );
        }
    }

    #[test]
    fn no_biases_in_format_1_also_means_rms_norm_and_f32() {
        let stored = json!({
            "vocab_size": 9, "encoder_layers": 1, "decoder_layers": 2, "width": 8,
            "feed_forward": 16, "heads": 2, "norm": "pre",
            "design": {"biases": false, "decoder_heads": 4},
        });
        let config = ModelConfig::deserialize(stored).unwrap();
        assert!(!config.f16_safe);
        assert!(config.stacks().all(|each| !each.biases && each.norm_kind == NormKind::RmsNorm));
        assert_eq!(Vec::from_iter(config.stacks().map(|each| each.heads)), [2, 4]);
        assert_eq!(ModelConfig::deserialize(json!(config)).unwrap(), config);
    }

    #[test]
    fn a_config_that_format_1_cannot_hold_is_not_saved_as_another() {
        let stack = StackConfig::new(1, 2, 16);
        let relative_positions = Some(RelativePositions { buckets: 8, max_distance: 16 });
        let saves = |decoder| {
            serde_json::to_string(&ModelConfig::new(9, 8, Some(stack), Some(decoder))).is_ok()
        };
        assert!(saves(stack));
        assert!(!saves(StackConfig { norm_kind: NormKind::RmsNorm, ..stack }));
        assert!(!saves(StackConfig { relative_positions, ..stack }));
    }
}
