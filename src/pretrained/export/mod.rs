//! Writes one of our model folders as a folder that `transformers` loads.

mod fine_tuned;
mod from_scratch;
#[cfg(test)]
mod tests;
mod weights;

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::families::Family;
use super::folder::{CONFIG, SavedModel, WEIGHTS};
use super::generation::GENERATION_CONFIG;
use super::loading::is_ours;
use super::replace::{holds_model, pretty, replace_model};
use super::settings::Settings;
use super::{Length, stage_tensors};
use crate::error::{Error, ErrorKind, Result};
use crate::model::NormPlace;

const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

/// `transformers` cannot follow a source's length as we do, and by itself stops at 20 tokens.
const LONGEST_OUTPUT: usize = 512;

/// How to export.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Whether to replace a model that the folder already holds.
    pub overwrite: bool,
}

/// What [`export`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExportSummary {
    /// The family, as `transformers` calls it: `marian`, `pegasus`, `t5` and so on.
    pub model_type: String,
    /// The names of the files, in alphabetical order.
    pub files: Vec<String>,
    /// Text that the caller must put before each source, since `transformers` will not.
    pub prefix: Option<String>,
}

/// All of an exported model but its weights.
struct Target {
    family: &'static Family,
    config: Map<String, Value>,
    tokenizer_files: Vec<(&'static str, Vec<u8>)>,
    /// What the decoder reads first. Where ours reads nothing, this token's embedding is zero.
    start: u32,
}

/// Writes a model that was trained or fine-tuned here into `out`, as a folder that `transformers`
/// loads with `AutoModelForSeq2SeqLM` and `AutoTokenizer`. It needs no GPU.
///
/// A fine-tuned model goes back to its own family. One that was trained from scratch becomes Marian
/// if it is post-norm, and Pegasus if it is pre-norm.
///
/// ```no_run
/// wgformer::export("my-model", "my-model-hf", &Default::default())?;
/// # Ok::<(), wgformer::Error>(())
/// ```
///
/// # Errors
/// [`Error::File`] if `out` is the model's own folder, or holds a model and `overwrite` is not set.
pub fn export(
    model: impl AsRef<Path>,
    out: impl AsRef<Path>,
    options: &ExportOptions,
) -> Result<ExportSummary> {
    let (folder, out) = (model.as_ref(), out.as_ref());
    if !folder.is_dir() {
        return Err(Error::file(
            ErrorKind::NotFound,
            folder,
            "there is no such folder; name the one that training wrote",
        ));
    }
    let settings = Settings::read(folder.join(CONFIG))?;
    if !is_ours(&settings) {
        Family::of(&settings)?;
        return Err(Error::in_file(
            folder,
            "`transformers` already loads this model; there is nothing to export",
        ));
    }
    let mut model = SavedModel::open(&settings)?;
    let prefix = model.prompt.apply(&mut model.tokenizers, &mut model.generation)?;
    let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
    let target = match &model.origin {
        Some(origin) => fine_tuned::target(&model, origin)?,
        None => from_scratch::target(&model, &settings)?,
    };
    let (config, generation) =
        (config(&model, &target, prefix.as_deref()), generation_config(&model, &target));
    let mut files = vec![(GENERATION_CONFIG, &generation[..])];
    files.extend(target.tokenizer_files.iter().map(|(name, bytes)| (*name, &bytes[..])));
    let tensors = weights::tensors(&model, &target);

    make_room(folder, out, options)?;
    let weights = stage_tensors(out, WEIGHTS, Some(("format", "pt")), tensors)?;
    replace_model(out, weights, &files, &config)?;
    let mut files: Vec<_> =
        files.iter().map(|(name, _)| *name).chain([CONFIG, WEIGHTS]).map(String::from).collect();
    files.sort();
    Ok(ExportSummary { model_type: target.family.model_type.into(), files, prefix })
}

fn make_room(model: &Path, out: &Path, options: &ExportOptions) -> Result<()> {
    if out.exists() && !out.is_dir() {
        return Err(Error::in_file(out, "it is a file; name a folder to export into"));
    }
    // Only a path that exists shows where it leads.
    fs::create_dir_all(out).map_err(Error::writing(out))?;
    let real = |path: &Path| path.canonicalize().map_err(|error| Error::in_file(path, error));
    if real(out)? == real(model)? {
        return Err(Error::in_file(out, "it is the model's own folder; export into another"));
    }
    if holds_model(out) && !options.overwrite {
        return Err(Error::in_file(
            out,
            "it already holds a model; choose another folder, or set `overwrite`",
        ));
    }
    Ok(())
}

fn config(model: &SavedModel, target: &Target, prefix: Option<&str>) -> Vec<u8> {
    let mut config = Value::from(target.config.clone());
    let ours = &model.architecture;
    config["architectures"] = json!([target.family.class]);
    config["dtype"] = "float32".into();
    config["decoder_start_token_id"] = target.start.into();
    config["tie_word_embeddings"] = ours.ties_output.into();
    if ours.stacks().any(|stack| stack.relative_positions.is_some()) {
        config["scale_decoder_outputs"] = ours.scales_output.into();
    } else {
        // `transformers` knows these from the family, and CTranslate2 reads them here.
        config["normalize_before"] =
            ours.stacks().any(|stack| stack.norm_place == NormPlace::Pre).into();
        config["normalize_embedding"] = ours.stacks().any(|stack| stack.embedding_norm).into();
    }
    if let Some(prefix) = prefix {
        config["prefix"] = prefix.into();
    }
    pretty(&config)
}

fn generation_config(model: &SavedModel, target: &Target) -> Vec<u8> {
    let mut generation = model.generation.clone();
    let ours = &model.architecture;
    let longest = ours.max_positions().map_or(LONGEST_OUTPUT, |limit| limit.min(LONGEST_OUTPUT));
    generation.max_length.get_or_insert(Length::Total(longest));
    if ours.start_token.is_none() && !generation.bad_words.contains(&vec![target.start]) {
        generation.bad_words.push(vec![target.start]);
    }
    let mut json = generation.to_json();
    json.insert("decoder_start_token_id".into(), target.start.into());
    for key in ["bos_token_id", "pad_token_id"] {
        json.extend(target.config.get(key).map(|id| (key.into(), id.clone())));
    }
    pretty(&json)
}
