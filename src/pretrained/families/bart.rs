//! BART, and the families that share its layers and names: mBART, Marian (OPUS-MT), Pegasus, and M2M100,
//! of which NLLB is one.

use super::family::{Family, activation_at};
use crate::error::Result;
use crate::model::{LearnedPositions, ModelConfig, NormPlace, SinusoidKind, StackConfig};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const BART: Family = Family {
    model_type: "bart",
    class: "BartForConditionalGeneration",
    config: |config| {
        let mut model = shared(
            config,
            Defaults { vocab_size: 50_265, start: 2, activation: "gelu", scale: false },
        )?;
        for stack in model.stacks_mut() {
            stack.sinusoids = None;
            stack.learned_positions = Some(LearnedPositions { offset: 2 });
            stack.embedding_norm = true;
        }
        Ok(model)
    },
    tokenizer: TokenizerFamily::Bart,
    end: Some(2),
    prefix: "model.",
    names: &[
        ("embedding", "shared|encoder.embed_tokens|decoder.embed_tokens|lm_head"),
        ("encoder.embedding", "encoder.embed_tokens"),
        ("decoder.embedding", "decoder.embed_tokens|lm_head"),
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

pub(super) const MBART: Family = Family {
    model_type: "mbart",
    class: "MBartForConditionalGeneration",
    config: |config| {
        let mut model = (BART.config)(config)?;
        model.stacks_mut().for_each(|stack| stack.norm_place = NormPlace::Pre);
        Ok(ModelConfig { starts_from_last_label: true, ..model })
    },
    tokenizer: TokenizerFamily::MBart,
    ..BART
};

pub(in crate::pretrained) const MARIAN: Family = Family {
    model_type: "marian",
    class: "MarianMTModel",
    config: |config| {
        let defaults =
            Defaults { vocab_size: 58_101, start: 58_100, activation: "gelu", scale: false };
        let mut model = shared(config, defaults)?;
        if !config.or("share_encoder_decoder_embeddings", true)? {
            model.source_vocab_size = Some(model.vocab_size);
            model.vocab_size = config.or("decoder_vocab_size", model.vocab_size)?;
        }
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
        model.stacks_mut().for_each(|stack| stack.norm_place = NormPlace::Pre);
        Ok(model)
    },
    tokenizer: TokenizerFamily::Pegasus,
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
        let offset = config.or::<u16>("pad_token_id", 1)? as usize + 1;
        for stack in model.stacks_mut() {
            stack.norm_place = NormPlace::Pre;
            stack.sinusoids = Some(SinusoidKind::Shifted { offset });
        }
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
    let stack = |name: &str| -> Result<_> {
        Ok(Some(StackConfig {
            sinusoids: Some(SinusoidKind::SinesThenCosines),
            max_positions: Some(config.or("max_position_embeddings", 1_024)?),
            scales_embeddings: config.or("scale_embedding", defaults.scale)?,
            activation: activation_at(config, "activation_function", defaults.activation)?,
            ..StackConfig::new(
                config.or(&format!("{name}_layers"), 12)?,
                config.or(&format!("{name}_attention_heads"), 16)?,
                config.or(&format!("{name}_ffn_dim"), 4_096)?,
            )
        }))
    };
    let vocab_size = config.or("vocab_size", defaults.vocab_size)?;
    let width = config.or("d_model", 1_024)?;
    Ok(ModelConfig {
        start_token: Some(config.or("decoder_start_token_id", defaults.start)?),
        ties_output: config.or("tie_word_embeddings", true)?,
        ..ModelConfig::new(vocab_size, width, stack("encoder")?, stack("decoder")?)
    })
}
