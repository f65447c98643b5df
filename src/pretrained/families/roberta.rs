//! The encoders whose positions start after the padding token's id: RoBERTa, XLM-R and MPNet.

use super::bert::{BERT, shared};
use super::family::Family;
use crate::error::Result;
use crate::model::{LearnedPositions, ModelConfig, RelativePositions};
use crate::pretrained::settings::Settings;
use crate::text::TokenizerFamily;

pub(super) const ROBERTA: Family = Family {
    model_type: "roberta",
    class: "RobertaModel",
    config: |config| after_padding(config, 50_265, config.or("pad_token_id", 1)?),
    // BART took over RoBERTa's tokenizer.
    tokenizer: TokenizerFamily::Bart,
    prefix: "roberta.",
    ..BERT
};

pub(super) const XLM_ROBERTA: Family = Family {
    model_type: "xlm-roberta",
    class: "XLMRobertaModel",
    config: |config| after_padding(config, 30_522, config.or("pad_token_id", 1)?),
    tokenizer: TokenizerFamily::XlmRoberta,
    ..ROBERTA
};

pub(super) const MPNET: Family = Family {
    model_type: "mpnet",
    class: "MPNetModel",
    config: |config| {
        // `transformers` uses these buckets and this padding id, whatever the config says.
        config.only("relative_attention_num_buckets", 32)?;
        let mut model = after_padding(config, 30_527, 1)?;
        for stack in model.stacks_mut() {
            stack.relative_positions = Some(RelativePositions { buckets: 32, max_distance: 128 });
            stack.segments = 0;
        }
        Ok(model)
    },
    tokenizer: TokenizerFamily::MpNet,
    prefix: "mpnet.",
    names: &[
        BERT.names[0],
        BERT.names[1],
        BERT.names[3],
        ("@.relative_bias", "@.relative_attention_bias"),
        ("@.layers.#.self_attention.query_key_value", "@.layer.#.attention.attn.{q,k,v}"),
        ("@.layers.#.self_attention.output", "@.layer.#.attention.attn.o"),
        ("@.layers.#.self_attention_norm", "@.layer.#.attention.LayerNorm"),
        BERT.names[7],
        BERT.names[8],
        BERT.names[9],
    ],
    ..BERT
};

/// BERT, with the first position in row `padding_id + 1`. `max_position_embeddings` counts the
/// unused rows before it.
fn after_padding(config: &Settings, vocab_size: usize, padding_id: u16) -> Result<ModelConfig> {
    let mut model = shared(config, [vocab_size, 768, 3_072, 12], "gelu")?;
    let offset = usize::from(padding_id) + 1;
    for stack in model.stacks_mut() {
        stack.learned_positions = Some(LearnedPositions { offset });
        stack.max_positions = stack.max_positions.map(|rows| rows.saturating_sub(offset));
    }
    Ok(model)
}
