//! A fine-tuned model goes back to the family, the config and the tokenizer files that it came with.

use serde_json::{Map, Value, json};

use super::target::{Target, language_keys};
use crate::error::Result;
use crate::model::{HeadOutput, ModelConfig};
use crate::pretrained::families::Family;
use crate::pretrained::file_names::TOKENIZER_CONFIG;
use crate::pretrained::generation::GenerationConfig;
use crate::pretrained::origin::Origin;
use crate::pretrained::saved_model::SavedModel;
use crate::pretrained::settings::to_pretty_json;

/// The keys of `config.json` that no longer apply after fine-tuning.
const OUTDATED: [&str; 7] = [
    "_name_or_path",
    "auto_map",
    "prefix",
    "quantization_config",
    "task_specific_params",
    "torch_dtype",
    "transformers_weights",
];

/// The keys that describe the head that a base model had.
const OF_ANOTHER_HEAD: [&str; 4] =
    ["num_labels", "_num_labels", "sbert_ce_default_activation_function", "sentence_transformers"];

pub(super) fn target(model: &SavedModel, origin: &Origin) -> Result<Target> {
    let family = Family::of(&origin.config)?;
    let ours = &model.architecture;
    let mut stated = (family.config)(&origin.config)?;
    let mut config: Map<_, _> = origin.config.whole()?;
    config.retain(|key, _| !OUTDATED.contains(&key.as_str()));
    GenerationConfig::remove_from(&mut config);
    let class = match ours.head.as_ref().map(|head| &head.output) {
        None => Some(family.class.into()),
        Some(HeadOutput::Logits { labels, problem_type }) => {
            config.retain(|key, _| !OF_ANOTHER_HEAD.contains(&key.as_str()));
            let ids = || labels.iter().enumerate();
            let id2label = ids().map(|(id, label)| (id.to_string(), label.as_str())).collect();
            config.insert("id2label".into(), id2label);
            config.insert("label2id".into(), ids().map(|(id, label)| (label, id)).collect());
            config.insert("problem_type".into(), json!(problem_type));
            family.classifier_class()
        }
        Some(HeadOutput::Vectors { .. }) => encoder_class(family, stated.decoder.take().is_some()),
    };
    let Some(class) = class else {
        let model_type = family.model_type;
        let problem = format!("`transformers` has no class for the encoder of {model_type} alone");
        return Err(origin.config.unsupported(problem));
    };

    // Loading takes these from other files than the config.
    let ModelConfig { start_token, ties_output, output_bias, .. } = *ours;
    let start = start_token.or(stated.start_token).filter(|&id| (id as usize) < stated.vocab_size);
    let head = ours.head.clone();
    let stated = ModelConfig { start_token, ties_output, output_bias, head, ..stated };
    let is_encoder_decoder = ours.stacks().count() == 2;
    if stated != *ours || (is_encoder_decoder && start.is_none()) {
        return Err(origin
            .config
            .refuse("its architecture and its origin are not of the same model"));
    }
    let start = start.filter(|_| is_encoder_decoder);

    let mut files = origin.files.contents.clone();
    let mut changes = language_keys(model);
    // `transformers` takes a classifier's length limit from its tokenizer.
    let max_tokens = model.sentence.as_ref().and_then(|settings| settings.max_tokens);
    if let Some(limit) = max_tokens.filter(|_| ours.labels().is_some()) {
        let limit = ours.max_positions().map_or(limit, |positions| positions.min(limit));
        changes.insert("model_max_length".into(), limit.into());
    }
    if !changes.is_empty() {
        let mut settings: Map<String, Value> =
            origin.files.json_if_present(TOKENIZER_CONFIG)?.unwrap_or_default();
        settings.extend(changes);
        files.insert(TOKENIZER_CONFIG, to_pretty_json(&settings));
    }
    Ok(Target { family, config, tokenizer_files: files.into_iter().collect(), class, start })
}

/// The class that runs a family's encoder, and nothing else.
fn encoder_class(family: &Family, has_decoder: bool) -> Option<String> {
    match family.model_type {
        _ if !has_decoder => Some(family.class.into()),
        "t5" | "mt5" => Some(family.class.replace("ForConditionalGeneration", "EncoderModel")),
        _ => None,
    }
}
