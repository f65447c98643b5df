//! T5, and its gated forms: Flan-T5, ByT5 and mT5.

use super::family::{Family, activation};
use crate::error::Result;
use crate::model::{ModelConfig, NormKind, NormPlace, RelativePositions, StackConfig};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const T5: Family = Family {
    model_type: "t5",
    class: "T5ForConditionalGeneration",
    config: |config| shared(config, &T5_DEFAULTS),
    tokenizer: TokenizerFamily::T5,
    end: Some(1),
    prefix: "",
    names: &[
        ("embedding", "shared|encoder.embed_tokens|decoder.embed_tokens|lm_head"),
        ("output", "lm_head"),
        ("@.relative_bias", "@.block.0.layer.0.SelfAttention.relative_attention_bias"),
        ("@.layers.#.self_attention.query_key_value", "@.block.#.layer.0.SelfAttention.{q,k,v}"),
        ("@.layers.#.self_attention.output", "@.block.#.layer.0.SelfAttention.o"),
        ("@.layers.#.self_attention_norm", "@.block.#.layer.0.layer_norm"),
        ("@.layers.#.cross_attention.query", "@.block.#.layer.1.EncDecAttention.q"),
        ("@.layers.#.cross_attention.key_value", "@.block.#.layer.1.EncDecAttention.{k,v}"),
        ("@.layers.#.cross_attention.output", "@.block.#.layer.1.EncDecAttention.o"),
        ("@.layers.#.cross_attention_norm", "@.block.#.layer.1.layer_norm"),
        (
            "encoder.layers.#.feed_forward.inner",
            "@.block.#.layer.1.DenseReluDense.wi|@.block.#.layer.1.DenseReluDense.wi_{0,1}",
        ),
        ("encoder.layers.#.feed_forward.output", "@.block.#.layer.1.DenseReluDense.wo"),
        ("encoder.layers.#.feed_forward_norm", "@.block.#.layer.1.layer_norm"),
        (
            "decoder.layers.#.feed_forward.inner",
            "@.block.#.layer.2.DenseReluDense.wi|@.block.#.layer.2.DenseReluDense.wi_{0,1}",
        ),
        ("decoder.layers.#.feed_forward.output", "@.block.#.layer.2.DenseReluDense.wo"),
        ("decoder.layers.#.feed_forward_norm", "@.block.#.layer.2.layer_norm"),
        ("@.final_norm", "@.final_layer_norm"),
    ],
    transposed: false,
    starts_from_zero: false,
    unties_stacks: false,
};

pub(super) const MT5: Family = Family {
    model_type: "mt5",
    class: "MT5ForConditionalGeneration",
    // Unlike T5, it never scales the decoder's output, even with a tied output projection.
    config: |config| Ok(ModelConfig { scales_output: false, ..shared(config, &MT5_DEFAULTS)? }),
    ..T5
};

struct Defaults {
    vocab_size: usize,
    layers: usize,
    heads: usize,
    feed_forward: usize,
    projection: &'static str,
}

const T5_DEFAULTS: Defaults =
    Defaults { vocab_size: 32_128, layers: 6, heads: 8, feed_forward: 2_048, projection: "relu" };
const MT5_DEFAULTS: Defaults = Defaults {
    vocab_size: 250_112,
    layers: 8,
    heads: 6,
    feed_forward: 1_024,
    projection: "gated-gelu",
};

fn shared(config: &Settings, defaults: &Defaults) -> Result<ModelConfig> {
    let projection = config.or("feed_forward_proj", defaults.projection.to_owned())?;
    let (gated, name) = match projection.strip_prefix("gated-") {
        Some("gelu") => (true, "gelu_new"),
        Some(name) => (true, name),
        None => (false, projection.as_str()),
    };
    let encoder = StackConfig {
        sinusoids: None,
        relative_positions: Some(RelativePositions {
            buckets: config.or("relative_attention_num_buckets", 32)?,
            max_distance: config.or("relative_attention_max_distance", 128)?,
        }),
        scales_embeddings: false,
        head_width: Some(config.or("d_kv", 64)?),
        scales_scores: false,
        activation: activation(config, name)?,
        gated,
        biases: false,
        norm_kind: NormKind::RmsNorm,
        norm_place: NormPlace::Pre,
        norm_epsilon: config.or("layer_norm_epsilon", 1e-6)?,
        ..StackConfig::new(
            config.or("num_layers", defaults.layers)?,
            config.or("num_heads", defaults.heads)?,
            config.or("d_ff", defaults.feed_forward)?,
        )
    };
    let decoder =
        StackConfig { layers: config.or("num_decoder_layers", encoder.layers)?, ..encoder };
    let vocab_size = config.or("vocab_size", defaults.vocab_size)?;
    let ties_output = config.or("tie_word_embeddings", true)?;
    Ok(ModelConfig {
        start_token: Some(config.or("decoder_start_token_id", 0)?),
        ties_output,
        scales_output: config.or("scale_decoder_outputs", ties_output)?,
        f16_safe: false,
        ..ModelConfig::new(vocab_size, config.or("d_model", 512)?, Some(encoder), Some(decoder))
    })
}
