//! The paper's Transformer is Marian if it is post-norm, and Pegasus if it is pre-norm. Both want a
//! padding token, which comes after all of ours, since CTranslate2 drops Marian's last token.

use serde_json::{Map, Value, json};

use super::target::{Target, language_keys};
use crate::error::Result;
use crate::model::NormPlace;
use crate::pretrained::families::{MARIAN, PEGASUS};
use crate::pretrained::file_names::{TARGET_TOKENIZER, TOKENIZER, TOKENIZER_CONFIG};
use crate::pretrained::saved_model::SavedModel;
use crate::pretrained::settings::{Settings, to_pretty_json};
use crate::text::{END, SPECIAL_TOKENS};

/// We compute positions as they come. These families tabulate them, slowly, whenever they load.
pub(super) const POSITIONS: usize = 1_024;

pub(super) fn target(model: &SavedModel, settings: &Settings) -> Result<Target> {
    let (sizes, sides) = (&model.architecture, &model.tokenizers);
    let Some(stack) = sizes.encoder.filter(|_| sizes.is_original_transformer()) else {
        return Err(settings.refuse("it has no origin and is not the paper's design, so no family of `transformers` fits it"));
    };
    let family = if stack.norm_place == NormPlace::Post { &MARIAN } else { &PEGASUS };
    let pad = sizes.vocab_size as u32;
    let config = json!({
        "model_type": family.model_type,
        "is_encoder_decoder": true,
        "vocab_size": pad + 1,
        "d_model": sizes.width,
        "encoder_layers": sizes.encoder_layers(),
        "decoder_layers": sizes.decoder_layers(),
        "encoder_attention_heads": stack.heads,
        "decoder_attention_heads": stack.heads,
        "encoder_ffn_dim": stack.feed_forward,
        "decoder_ffn_dim": stack.feed_forward,
        "activation_function": "relu",
        "scale_embedding": true,
        "max_position_embeddings": POSITIONS,
        "pad_token_id": pad,
        "eos_token_id": END,
        "forced_eos_token_id": Value::Null,
    });

    // A word-level vocabulary may already contain `<pad>`.
    let mut padding = "<pad>".to_owned();
    while sides.source.has_token(&padding) {
        padding.insert(1, '_');
    }
    let [end, unknown] = SPECIAL_TOKENS;
    let mut tokenizer_config = json!({
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": end,
        "unk_token": unknown,
        "pad_token": padding,
        "split_special_tokens": true,
        "clean_up_tokenization_spaces": false,
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": POSITIONS,
    });
    language_keys(model).into_iter().for_each(|(key, code)| tokenizer_config[key] = code);
    // `transformers` has one tokenizer for both sides. It splits sources, and joins outputs.
    let mut tokenizer_files = vec![
        (TOKENIZER_CONFIG, to_pretty_json(&tokenizer_config)),
        (TOKENIZER, to_pretty_json(&sides.source.for_export(sides.target(), (&padding, pad))?)),
    ];
    if let Some(side) = &sides.separate_target {
        tokenizer_files
            .push((TARGET_TOKENIZER, to_pretty_json(&side.for_export(side, (&padding, pad))?)));
    }
    let config: Map<_, _> = config.as_object().cloned().unwrap_or_default();
    Ok(Target { family, config, tokenizer_files, class: family.class.into(), start: Some(pad) })
}
