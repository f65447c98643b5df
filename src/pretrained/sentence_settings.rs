//! What a sentence-transformers folder says about turning a text into one vector.

use std::path::{Component, Path};

use serde::Deserialize;

use super::settings::Settings;
use crate::error::Result;
use crate::kernels::Pooling;

/// The default is for a plain model, which says nothing.
#[derive(Default)]
pub(crate) struct SentenceSettings {
    pub pooling: Pooling,
    pub normalises: bool,
    pub max_tokens: Option<usize>,
    pub lowercases: bool,
    /// Put before every text.
    pub prompt: String,
    pub skips_prompt: bool,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

/// Each rule's name in new folders, and its flag in old ones.
const POOLINGS: [(Pooling, &str, &str); 6] = [
    (Pooling::Cls, "cls", "pooling_mode_cls_token"),
    (Pooling::Max, "max", "pooling_mode_max_tokens"),
    (Pooling::Mean, "mean", "pooling_mode_mean_tokens"),
    (Pooling::MeanSqrt, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    (Pooling::WeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"),
    (Pooling::Last, "lasttoken", "pooling_mode_lasttoken"),
];

impl SentenceSettings {
    pub fn read(folder: &Path) -> Result<Self> {
        let (mut settings, file) =
            (Self::default(), |name: &str| Settings::read_if_present(folder.join(name)));
        if let Some(tokenizer) = file("tokenizer_config.json")? {
            // "No limit" is written as 1e30.
            settings.max_tokens =
                tokenizer.optional::<f64>("model_max_length")?.map(|limit| limit as usize);
        }
        if let Some(own) = file("sentence_bert_config.json")? {
            settings.max_tokens = own.optional("max_seq_length")?.or(settings.max_tokens);
            settings.lowercases = own.or("do_lower_case", false)?;
        }
        if let Some(general) = file("config_sentence_transformers.json")? {
            let name = general.or("default_prompt_name", String::new())?;
            settings.prompt = general.json["prompts"][name].as_str().unwrap_or_default().into();
        }
        let Some(modules) = file("modules.json")? else { return Ok(settings) };
        for Module { path, class } in modules.whole::<Vec<_>>()? {
            let is_inside =
                Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
            match class.rsplit('.').next() {
                _ if !is_inside => {
                    return Err(modules.refuse(format!("`{path}` is outside the model's folder")));
                }
                Some("Transformer") => {}
                Some("Normalize") => settings.normalises = true,
                Some("Pooling") => {
                    let file = Settings::read(folder.join(path).join("config.json"))?;
                    settings.skips_prompt = !file.or("include_prompt", true)?;
                    settings.pooling = read_pooling(&file)?;
                }
                _ => {
                    return Err(modules.refuse(format!("wgformer does not run the module {class}")));
                }
            }
        }
        Ok(settings)
    }
}

fn read_pooling(file: &Settings) -> Result<Pooling> {
    let mode = &file.json["pooling_mode"];
    let is_chosen = |(_, name, flag): &&(Pooling, &str, &str)| match mode {
        serde_json::Value::Null => file.json[flag] == true,
        _ => mode == name || *mode == serde_json::json!([name]),
    };
    match POOLINGS.iter().filter(is_chosen).collect::<Vec<_>>()[..] {
        [(pooling, ..)] => Ok(*pooling),
        [] if mode.is_null() => Ok(Pooling::Mean),
        _ => Err(file
            .refuse("wgformer pools in exactly one of the standard ways, and this asks for more")),
    }
}
