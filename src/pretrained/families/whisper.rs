//! Whisper: BART's layers under pre-norm, with an encoder that reads audio.

use super::family::{Family, activation_at};
use crate::error::Result;
use crate::model::{LearnedPositions, ModelConfig, NormPlace, StackConfig};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const WHISPER: Family = Family {
    model_type: "whisper",
    class: "WhisperForConditionalGeneration",
    config,
    tokenizer: TokenizerFamily::Gpt2,
    end: Some(50_256),
    names: &[
        ("embedding", "decoder.embed_tokens|proj_out"),
        ("output", "proj_out"),
        ("encoder.convolution_1", "encoder.conv1"),
        ("encoder.convolution_2", "encoder.conv2"),
        ("@.positions", "@.embed_positions"),
        ("@.layers.#.self_attention.query_key_value", "@.layers.#.self_attn.{q,k,v}_proj"),
        // Keys have no bias, which softmax would cancel.
        (
            "@.layers.#.self_attention.query_key_value.bias",
            "@.layers.#.self_attn.{q_proj.bias,zeros,v_proj.bias}",
        ),
        ("@.layers.#.self_attention.output", "@.layers.#.self_attn.out_proj"),
        ("@.layers.#.self_attention_norm", "@.layers.#.self_attn_layer_norm"),
        ("@.layers.#.cross_attention.query", "@.layers.#.encoder_attn.q_proj"),
        ("@.layers.#.cross_attention.key_value", "@.layers.#.encoder_attn.{k,v}_proj"),
        (
            "@.layers.#.cross_attention.key_value.bias",
            "@.layers.#.encoder_attn.{zeros,v_proj.bias}",
        ),
        ("@.layers.#.cross_attention.output", "@.layers.#.encoder_attn.out_proj"),
        ("@.layers.#.cross_attention_norm", "@.layers.#.encoder_attn_layer_norm"),
        ("@.layers.#.feed_forward.inner", "@.layers.#.fc1"),
        ("@.layers.#.feed_forward.output", "@.layers.#.fc2"),
        ("@.layers.#.feed_forward_norm", "@.layers.#.final_layer_norm"),
        ("@.final_norm", "@.layer_norm"),
    ],
    unties_stacks: false,
    ..super::bart::BART
};

fn config(config: &Settings) -> Result<ModelConfig> {
    let stack = |name: &str, positions_key, positions| -> Result<_> {
        Ok(Some(StackConfig {
            sinusoids: None,
            learned_positions: Some(LearnedPositions { offset: 0 }),
            max_positions: Some(config.or(positions_key, positions)?),
            // `transformers` reads `scale_embedding`, and never applies it.
            scales_embeddings: false,
            activation: activation_at(config, "activation_function", "gelu")?,
            norm_place: NormPlace::Pre,
            ..StackConfig::new(
                config.or(&format!("{name}_layers"), 4)?,
                config.or(&format!("{name}_attention_heads"), 6)?,
                config.or(&format!("{name}_ffn_dim"), 1_536)?,
            )
        }))
    };
    Ok(ModelConfig {
        mel_bins: Some(config.or("num_mel_bins", 80)?),
        start_token: Some(config.or("decoder_start_token_id", 50_257)?),
        ties_output: config.or("tie_word_embeddings", true)?,
        ..ModelConfig::new(
            config.or("vocab_size", 51_865)?,
            config.or("d_model", 384)?,
            stack("encoder", "max_source_positions", 1_500)?,
            stack("decoder", "max_target_positions", 448)?,
        )
    })
}
