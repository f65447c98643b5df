//! The model families of `transformers`. Each maps its `config.json` to our one config, and has a
//! table of its names for our parameters. Defaults are those of its config class.

mod bart;
mod bert;
mod classifiers;
mod family;
mod gpt2;
mod names;
mod roberta;
mod t5;
mod whisper;

#[cfg(not(target_family = "wasm"))]
pub(super) use bart::{MARIAN, PEGASUS};
pub(super) use classifiers::CLASSIFIER_ENDING;
pub(super) use family::Family;

use super::settings::Settings;
use crate::error::Result;

const ALL: &[Family] = &[
    bart::MARIAN,
    bart::PEGASUS,
    bart::BART,
    bart::MBART,
    bart::M2M100,
    t5::T5,
    t5::MT5,
    bert::BERT,
    bert::ALBERT,
    bert::DISTILBERT,
    roberta::ROBERTA,
    roberta::XLM_ROBERTA,
    roberta::MPNET,
    gpt2::GPT2,
    whisper::WHISPER,
];

impl Family {
    pub fn of(config: &Settings) -> Result<&'static Self> {
        let Some(model_type) = config.optional::<String>("model_type")? else {
            return Err(
                config.unsupported("it has neither wgformer's format_version nor a model_type")
            );
        };
        ALL.iter().find(|family| family.model_type == model_type).ok_or_else(|| {
            let known = ALL.iter().map(|family| family.model_type).collect::<Vec<_>>().join(", ");
            config.unsupported(format!(
                "the architecture {model_type:?} is unknown; wgformer runs {known}"
            ))
        })
    }
}
