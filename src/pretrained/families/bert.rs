//! The encoders BERT, ALBERT and DistilBERT.

use super::family::{Family, activation_at};
use crate::error::Result;
use crate::model::{LearnedPositions, ModelConfig, StackConfig};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const BERT: Family = Family {
    model_type: "bert",
    class: "BertModel",
    config: |config| shared(config, [30_522, 768, 3_072, 12], "gelu"),
    tokenizer: TokenizerFamily::Bert,
    end: None,
    prefix: "bert.",
    names: &[
        ("embedding", "embeddings.word_embeddings"),
        ("@.positions", "embeddings.position_embeddings"),
        ("@.segments", "embeddings.token_type_embeddings"),
        ("@.embedding_norm", "embeddings.LayerNorm"),
        ("@.layers.#.self_attention.query_key_value", "@.layer.#.attention.self.{query,key,value}"),
        ("@.layers.#.self_attention.output", "@.layer.#.attention.output.dense"),
        ("@.layers.#.self_attention_norm", "@.layer.#.attention.output.LayerNorm"),
        ("@.layers.#.feed_forward.inner", "@.layer.#.intermediate.dense"),
        ("@.layers.#.feed_forward.output", "@.layer.#.output.dense"),
        ("@.layers.#.feed_forward_norm", "@.layer.#.output.LayerNorm"),
    ],
    transposed: false,
    starts_from_zero: false,
    unties_stacks: false,
};

pub(super) const ALBERT: Family = Family {
    model_type: "albert",
    class: "AlbertModel",
    config: |config| {
        config.only("inner_group_num", 1)?;
        let mut model = shared(config, [30_000, 4_096, 16_384, 64], "gelu_new")?;
        model.embedding_width = Some(config.or("embedding_size", 128)?);
        let groups = config.or("num_hidden_groups", 1)?;
        model.stacks_mut().for_each(|stack| stack.distinct_layers = Some(groups));
        Ok(model)
    },
    tokenizer: TokenizerFamily::Albert,
    end: None,
    prefix: "albert.",
    names: &[
        BERT.names[0],
        BERT.names[1],
        BERT.names[2],
        BERT.names[3],
        ("@.embedding_projection", "@.embedding_hidden_mapping_in"),
        (
            "@.layers.#.self_attention.query_key_value",
            "@.albert_layer_groups.#.albert_layers.0.attention.{query,key,value}",
        ),
        (
            "@.layers.#.self_attention.output",
            "@.albert_layer_groups.#.albert_layers.0.attention.dense",
        ),
        (
            "@.layers.#.self_attention_norm",
            "@.albert_layer_groups.#.albert_layers.0.attention.LayerNorm",
        ),
        ("@.layers.#.feed_forward.inner", "@.albert_layer_groups.#.albert_layers.0.ffn"),
        ("@.layers.#.feed_forward.output", "@.albert_layer_groups.#.albert_layers.0.ffn_output"),
        (
            "@.layers.#.feed_forward_norm",
            "@.albert_layer_groups.#.albert_layers.0.full_layer_layer_norm",
        ),
    ],
    transposed: false,
    starts_from_zero: false,
    unties_stacks: false,
};

pub(super) const DISTILBERT: Family = Family {
    model_type: "distilbert",
    class: "DistilBertModel",
    // With `sinusoidal_pos_embds`, the weights still hold the table of positions.
    config: |config| {
        let encoder = StackConfig {
            max_positions: Some(config.or("max_position_embeddings", 512)?),
            activation: activation_at(config, "activation", "gelu")?,
            ..stack(
                config.or("n_layers", 6)?,
                config.or("n_heads", 12)?,
                config.or("hidden_dim", 3_072)?,
            )
        };
        let vocab_size = config.or("vocab_size", 30_522)?;
        Ok(ModelConfig::new(vocab_size, config.or("dim", 768)?, Some(encoder), None))
    },
    prefix: "distilbert.",
    names: &[
        BERT.names[0],
        BERT.names[1],
        BERT.names[3],
        ("@.layers.#.self_attention.query_key_value", "transformer.layer.#.attention.{q,k,v}_lin"),
        ("@.layers.#.self_attention.output", "transformer.layer.#.attention.out_lin"),
        ("@.layers.#.self_attention_norm", "transformer.layer.#.sa_layer_norm"),
        ("@.layers.#.feed_forward.inner", "transformer.layer.#.ffn.lin1"),
        ("@.layers.#.feed_forward.output", "transformer.layer.#.ffn.lin2"),
        ("@.layers.#.feed_forward_norm", "transformer.layer.#.output_layer_norm"),
    ],
    ..BERT
};

/// The choices that all these encoders share.
fn stack(layers: usize, heads: usize, feed_forward: usize) -> StackConfig {
    StackConfig {
        sinusoids: None,
        learned_positions: Some(LearnedPositions { offset: 0 }),
        scales_embeddings: false,
        embedding_norm: true,
        norm_epsilon: 1e-12,
        ..StackConfig::new(layers, heads, feed_forward)
    }
}

/// Reads a config with BERT's keys, given the family's defaults.
pub(super) fn shared(
    config: &Settings,
    [vocab_size, width, feed_forward, heads]: [usize; 4],
    activation: &str,
) -> Result<ModelConfig> {
    config.only("position_embedding_type", "absolute")?;
    config.only("is_decoder", false)?;
    let encoder = StackConfig {
        max_positions: Some(config.or("max_position_embeddings", 512)?),
        segments: config.or("type_vocab_size", 2)?,
        activation: activation_at(config, "hidden_act", activation)?,
        norm_epsilon: config.or("layer_norm_eps", 1e-12)?,
        ..stack(
            config.or("num_hidden_layers", 12)?,
            config.or("num_attention_heads", heads)?,
            config.or("intermediate_size", feed_forward)?,
        )
    };
    let vocab_size = config.or("vocab_size", vocab_size)?;
    Ok(ModelConfig::new(vocab_size, config.or("hidden_size", width)?, Some(encoder), None))
}
