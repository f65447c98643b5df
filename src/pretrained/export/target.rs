//! The family that a model is exported as.

use serde_json::{Map, Value};

use crate::pretrained::families::Family;
use crate::pretrained::saved_model::SavedModel;

/// Everything of an exported model except its weights.
pub(super) struct Target {
    pub family: &'static Family,
    pub config: Map<String, Value>,
    pub tokenizer_files: Vec<(&'static str, Vec<u8>)>,
    /// The class that `transformers` loads it as.
    pub class: String,
    /// An encoder-decoder's start token. If our model starts from a zero embedding, so does this token.
    pub start: Option<u32>,
}

/// The model's languages, under the keys that its `tokenizer_config.json` has for them.
pub(super) fn language_keys(model: &SavedModel) -> Map<String, Value> {
    let keys = match model.tokenizers.source.has_languages() {
        true => ["src_lang", "tgt_lang"],
        false => ["source_lang", "target_lang"],
    };
    let codes = keys.into_iter().zip([&model.prompt.source_lang, &model.prompt.target_lang]);
    codes.filter_map(|(key, code)| Some((key.into(), code.as_deref()?.into()))).collect()
}
