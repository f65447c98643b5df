//! What a sentence-transformers folder says about turning a text into one vector.

use std::path::{Component, Path};

use serde::Deserialize;

use super::file_names::{
    CONFIG, MODULES, SENTENCE_BERT_CONFIG, SENTENCE_TRANSFORMERS_CONFIG, TOKENIZER_CONFIG,
};
use super::other_formats;
use super::settings::Settings;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::kernels::Pooling;

/// The default is for a model that has no sentence-transformers files.
#[derive(Default)]
pub(crate) struct SentenceSettings {
    pub pooling: Pooling,
    pub normalises: bool,
    /// Each vector is cut to this many numbers, after the model's own normalisation.
    pub truncate_dim: Option<usize>,
    pub max_tokens: Option<usize>,
    pub lowercases: bool,
    /// Put before every text.
    pub prompt: String,
    /// Whether pooling leaves out the prompt's tokens.
    pub skips_prompt: bool,
}

/// One entry of `modules.json`.
#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

/// Each pooling, with its name in new folders and its key in old ones.
const POOLINGS: [(Pooling, &str, &str); 6] = [
    (Pooling::Cls, "cls", "pooling_mode_cls_token"),
    (Pooling::Max, "max", "pooling_mode_max_tokens"),
    (Pooling::Mean, "mean", "pooling_mode_mean_tokens"),
    (Pooling::MeanSqrt, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"),
    (Pooling::WeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"),
    (Pooling::Last, "lasttoken", "pooling_mode_lasttoken"),
];

impl SentenceSettings {
    pub fn read(files: &ModelFiles) -> Result<Self> {
        other_formats::refuse(files.location(), &files.names())?;
        let mut settings = Self::default();
        if let Some(file) = Settings::read_if_present(files, TOKENIZER_CONFIG)? {
            // "No limit" is written as 1e30.
            settings.max_tokens =
                file.optional::<f64>("model_max_length")?.map(|limit| limit as usize);
        }
        if let Some(file) = Settings::read_if_present(files, SENTENCE_TRANSFORMERS_CONFIG)? {
            settings.read_general(&file)?;
        }
        if let Some(file) = Settings::read_if_present(files, SENTENCE_BERT_CONFIG)? {
            file.only("transformer_task", "feature-extraction")?;
            settings.max_tokens = file.optional("max_seq_length")?.or(settings.max_tokens);
            settings.lowercases = file.or("do_lower_case", false)?;
        }
        if let Some(file) = Settings::read_if_present(files, MODULES)? {
            settings.read_modules(files, &file)?;
        }
        Ok(settings)
    }

    fn read_general(&mut self, file: &Settings) -> Result<()> {
        if file.json["model_type"] == "CrossEncoder" {
            let problem = "this is a reranker (CrossEncoder), which scores pairs and has no \
                embeddings; wgformer does not run its head";
            return Err(file.unsupported(problem));
        }
        file.only("model_type", "SentenceTransformer")?;
        let name = file.or("default_prompt_name", String::new())?;
        self.prompt = file.json["prompts"][name].as_str().unwrap_or_default().into();
        self.truncate_dim = file.optional("truncate_dim")?;
        if self.truncate_dim == Some(0) {
            return Err(file.refuse("truncate_dim is 0"));
        }
        Ok(())
    }

    fn read_modules(&mut self, files: &ModelFiles, modules: &Settings) -> Result<()> {
        let mut pools = false;
        for Module { path, class } in modules.whole::<Vec<_>>()? {
            if !Path::new(&path).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(modules.refuse(format!("{path:?} is outside the model's folder")));
            }
            // A class of the same name from another package may compute anything.
            match class.rsplit('.').next().filter(|_| class.starts_with("sentence_transformers.")) {
                Some("Transformer") if path.is_empty() => {}
                Some("Transformer") => {
                    let problem =
                        format!("wgformer does not load a model from the subfolder {path:?}");
                    return Err(modules.unsupported(problem));
                }
                Some("Pooling") if !pools => {
                    let file = Settings::read(files, &format!("{path}/{CONFIG}"))?;
                    self.skips_prompt = !file.or("include_prompt", true)?;
                    self.pooling = read_pooling(&file)?;
                    pools = true;
                }
                Some("Normalize") if pools => self.normalises = true,
                _ => {
                    let problem = format!("wgformer does not run the module {class}");
                    return Err(modules.unsupported(problem));
                }
            }
        }
        if !pools {
            return Err(modules.unsupported("it has no Pooling module, so it gives no embeddings"));
        }
        Ok(())
    }
}

fn read_pooling(file: &Settings) -> Result<Pooling> {
    let mode = &file.json["pooling_mode"];
    let is_chosen = |(_, name, key): &&(Pooling, &str, &str)| match mode {
        serde_json::Value::Null => file.json[key] == true,
        _ => mode == name || *mode == serde_json::json!([name]),
    };
    match POOLINGS.iter().filter(is_chosen).collect::<Vec<_>>()[..] {
        [(pooling, ..)] => Ok(*pooling),
        [] if mode.is_null() => Ok(Pooling::Mean),
        _ => Err(file.unsupported(
            "it asks for several poolings or an unknown one, and wgformer runs one standard pooling",
        )),
    }
}
