//! The names of a model's files. Those of pretrained tokenizers are in `text::TOKENIZER_FILES`.

use crate::text::TOKENIZER_FILES;

pub(super) const CONFIG: &str = "config.json";
pub(super) const GENERATION_CONFIG: &str = "generation_config.json";
/// How a model that reads audio makes its spectrogram.
pub(super) const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";

pub(super) const WEIGHTS: &str = "model.safetensors";
/// The names that a model's weights may have, in order of preference.
pub(super) const WEIGHT_FILES: [&str; 4] =
    [WEIGHTS, "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];

// The files of a PEFT adapter.
pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";
pub(super) const ADAPTER_WEIGHT_FILES: [&str; 2] =
    ["adapter_model.safetensors", "adapter_model.bin"];

pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// Only in a model trained here whose targets are tokenized differently from its sources.
pub(super) const TARGET_TOKENIZER: &str = "target_tokenizer.json";

// The files that sentence-transformers adds.
pub(super) const MODULES: &str = "modules.json";
/// The settings of its Transformer module. Early releases named the file after the model's family.
pub(super) const SENTENCE_BERT_CONFIGS: [&str; 5] = [
    "sentence_bert_config.json",
    "sentence_roberta_config.json",
    "sentence_distilbert_config.json",
    "sentence_albert_config.json",
    "sentence_xlm-roberta_config.json",
];
pub(super) const SENTENCE_TRANSFORMERS_CONFIG: &str = "config_sentence_transformers.json";

/// Every file beside the weights that loading may read.
pub(super) fn settings_and_tokenizers() -> impl Iterator<Item = &'static str> {
    [CONFIG, GENERATION_CONFIG, PREPROCESSOR_CONFIG, MODULES, SENTENCE_TRANSFORMERS_CONFIG]
        .into_iter()
        .chain(SENTENCE_BERT_CONFIGS)
        .chain(TOKENIZER_FILES)
        .chain([TARGET_TOKENIZER])
}
