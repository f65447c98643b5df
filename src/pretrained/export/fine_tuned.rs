//! A fine-tuned model goes back to the family, the config and the tokenizer files that it came with.

use serde_json::{Map, Value};

use super::target::{Target, language_keys};
use crate::error::Result;
use crate::model::ModelConfig;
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

pub(super) fn target(model: &SavedModel, origin: &Origin) -> Result<Target> {
    let family = Family::of(&origin.config)?;
    let stated = (family.config)(&origin.config)?;
    // Loading takes these three from other files than the config.
    let ModelConfig { start_token, ties_output, output_bias, .. } = model.architecture;
    let start = start_token.or(stated.start_token).filter(|&id| (id as usize) < stated.vocab_size);
    let stated = ModelConfig { start_token, ties_output, output_bias, ..stated };
    let Some(start) = start.filter(|_| stated == model.architecture) else {
        return Err(origin
            .config
            .refuse("its architecture and its origin are not of the same encoder-decoder"));
    };
    let mut config: Map<_, _> = origin.config.whole()?;
    config.retain(|key, _| !OUTDATED.contains(&key.as_str()));
    GenerationConfig::remove_from(&mut config);

    let mut files = origin.files.contents.clone();
    let languages = language_keys(model);
    if !languages.is_empty() {
        let mut settings: Map<String, Value> =
            origin.files.json_if_present(TOKENIZER_CONFIG)?.unwrap_or_default();
        settings.extend(languages);
        files.insert(TOKENIZER_CONFIG, to_pretty_json(&settings));
    }
    Ok(Target { family, config, tokenizer_files: files.into_iter().collect(), start })
}
