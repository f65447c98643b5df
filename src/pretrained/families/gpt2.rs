//! GPT-2, a decoder alone.

use super::family::{Family, activation_at};
use crate::error::Result;
use crate::model::{LearnedPositions, ModelConfig, NormPlace, StackConfig};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const GPT2: Family = Family {
    model_type: "gpt2",
    class: "GPT2LMHeadModel",
    config,
    tokenizer: TokenizerFamily::Gpt2,
    end: Some(50_256),
    prefix: "transformer.",
    names: &[
        ("embedding", "wte|lm_head"),
        ("output", "lm_head"),
        ("@.positions", "wpe"),
        ("@.layers.#.self_attention.query_key_value", "h.#.attn.c_attn"),
        ("@.layers.#.self_attention.output", "h.#.attn.c_proj"),
        ("@.layers.#.self_attention_norm", "h.#.ln_1"),
        ("@.layers.#.feed_forward.inner", "h.#.mlp.c_fc"),
        ("@.layers.#.feed_forward.output", "h.#.mlp.c_proj"),
        ("@.layers.#.feed_forward_norm", "h.#.ln_2"),
        ("@.final_norm", "ln_f"),
    ],
    transposed: true,
    starts_from_zero: false,
    unties_stacks: false,
};

fn config(config: &Settings) -> Result<ModelConfig> {
    config.only("scale_attn_by_inverse_layer_idx", false)?;
    config.only("add_cross_attention", false)?;
    let width: usize = config.or("n_embd", 768)?;
    let decoder = StackConfig {
        sinusoids: None,
        learned_positions: Some(LearnedPositions { offset: 0 }),
        max_positions: Some(config.or("n_positions", 1_024)?),
        scales_embeddings: false,
        scales_scores: config.or("scale_attn_weights", true)?,
        activation: activation_at(config, "activation_function", "gelu_new")?,
        norm_place: NormPlace::Pre,
        norm_epsilon: config.or("layer_norm_epsilon", 1e-5)?,
        ..StackConfig::new(
            config.or("n_layer", 12)?,
            config.or("n_head", 12)?,
            config.or("n_inner", width.saturating_mul(4))?,
        )
    };
    Ok(ModelConfig {
        ties_output: config.or("tie_word_embeddings", true)?,
        ..ModelConfig::new(config.or("vocab_size", 50_257)?, width, None, Some(decoder))
    })
}
