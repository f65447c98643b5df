//! BART, and the families that share its layers and names: Marian (OPUS-MT), Pegasus, and M2M100,
//! of which NLLB is one.

use super::{Family, Settings, activation_at};
use crate::error::Result;
use crate::model::{Design, ModelConfig, NormPlace, Positions};
use crate::text::TokenizerFamily;

pub(super) const BART: Family = Family {
    model_type: "bart",
    class: "BartForConditionalGeneration",
    config: |config| {
        let mut model = shared(
            config,
            Defaults { vocab_size: 50_265, start: 2, activation: "gelu", scale: false },
        )?;
        model.design.positions = Positions::Learned { offset: 2 };
        model.design.normalises_embeddings = true;
        Ok(model)
    },
    tokenizer: TokenizerFamily::Bart,
    end: Some(2),
    prefix: "model.",
    names: &[
        ("embedding", "shared|encoder.embed_tokens|decoder.embed_tokens|lm_head"),
        ("output", "lm_head"),
        ("output.bias", "final_logits_bias"),
        ("@.positions", "@.embed_positions"),
        ("@.embedding_norm", "@.layernorm_embedding"),
        ("@.layers.#.self_attention.query_key_value", "@.layers.#.self_attn.{q,k,v}_proj"),
        ("@.layers.#.self_attention.output", "@.layers.#.self_attn.out_proj"),
        ("@.layers.#.self_attention_norm", "@.layers.#.self_attn_layer_norm"),
        ("@.layers.#.cross_attention.query", "@.layers.#.encoder_attn.q_proj"),
        ("@.layers.#.cross_attention.key_value", "@.layers.#.encoder_attn.{k,v}_proj"),
        ("@.layers.#.cross_attention.output", "@.layers.#.encoder_attn.out_proj"),
        ("@.layers.#.cross_attention_norm", "@.layers.#.encoder_attn_layer_norm"),
        ("@.layers.#.feed_forward.inner", "@.layers.#.fc1"),
        ("@.layers.#.feed_forward.output", "@.layers.#.fc2"),
        ("@.layers.#.feed_forward_norm", "@.layers.#.final_layer_norm"),
        ("@.final_norm", "@.layer_norm"),
    ],
    transposed: false,
    starts_from_zero: false,
    unties_stacks: true,
};

pub(in crate::pretrained) const MARIAN: Family = Family {
    model_type: "marian",
    class: "MarianMTModel",
    config: |config| {
        config.only("share_encoder_decoder_embeddings", true)?;
        let mut model = shared(
            config,
            Defaults { vocab_size: 58_101, start: 58_100, activation: "gelu", scale: false },
        )?;
        model.design.positions = Positions::SinesThenCosines;
        Ok(model)
    },
    tokenizer: TokenizerFamily::Marian,
    end: Some(0),
    starts_from_zero: true,
    ..BART
};

pub(in crate::pretrained) const PEGASUS: Family = Family {
    model_type: "pegasus",
    class: "PegasusForConditionalGeneration",
    config: |config| {
        let mut model = shared(
            config,
            Defaults { vocab_size: 50_265, start: 0, activation: "gelu", scale: false },
        )?;
        model.norm = NormPlace::Pre;
        model.design.positions = Positions::SinesThenCosines;
        Ok(model)
    },
    tokenizer: TokenizerFamily::Generic,
    end: Some(1),
    ..BART
};

pub(super) const M2M100: Family = Family {
    model_type: "m2m_100",
    class: "M2M100ForConditionalGeneration",
    config: |config| {
        let mut model = shared(
            config,
            Defaults { vocab_size: 128_112, start: 2, activation: "relu", scale: true },
        )?;
        model.norm = NormPlace::Pre;
        model.design.positions = Positions::ShiftedSinusoids {
            offset: config.or::<u16>("pad_token_id", 1)? as usize + 1,
        };
        Ok(model)
    },
    tokenizer: TokenizerFamily::M2M100,
    ..BART
};

struct Defaults {
    vocab_size: usize,
    start: u32,
    activation: &'static str,
    scale: bool,
}

fn shared(config: &Settings, defaults: Defaults) -> Result<ModelConfig> {
    Ok(ModelConfig {
        vocab_size: config.or("vocab_size", defaults.vocab_size)?,
        encoder_layers: config.or("encoder_layers", 12)?,
        decoder_layers: config.or("decoder_layers", 12)?,
        width: config.or("d_model", 1_024)?,
        feed_forward: config.or("encoder_ffn_dim", 4_096)?,
        heads: config.or("encoder_attention_heads", 16)?,
        norm: NormPlace::Post,
        design: Design {
            max_positions: Some(config.or("max_position_embeddings", 1_024)?),
            scales_embeddings: config.or("scale_embedding", defaults.scale)?,
            start_token: Some(config.or("decoder_start_token_id", defaults.start)?),
            activation: activation_at(config, "activation_function", defaults.activation)?,
            decoder_heads: Some(config.or("decoder_attention_heads", 16)?),
            decoder_feed_forward: Some(config.or("decoder_ffn_dim", 4_096)?),
            ties_output: config.or("tie_word_embeddings", true)?,
            ..Design::default()
        },
    })
}
