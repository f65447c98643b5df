//! Writes one of our model folders as a folder that `transformers` loads.

mod fine_tuned;
mod from_scratch;
mod sentence_modules;
mod target;
#[cfg(test)]
mod tests;
mod weights;

use std::fs::{self, File, TryLockError};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::families::Family;
use super::file_names::{CONFIG, GENERATION_CONFIG, WEIGHTS};
use super::generation::Length;
use super::loading::read_config;
use super::saved_model::{ConfigFile, SavedModel};
use super::saving::{holds_model, replace_model};
use super::settings::to_pretty_json;
use super::weight_file::stage_tensors;
use crate::atomic::LOCK;
use crate::builders::builders;
use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;
use crate::model::NormPlace;
use target::Target;

/// The `max_length` of an export. `transformers` has no limit that follows the source's length, and
/// its default is 20 tokens.
const LONGEST_OUTPUT: usize = 512;

/// How to export.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Whether to replace a model that the folder already holds.
    pub overwrite: bool,
}

builders! { ExportOptions { overwrite: bool, } }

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

/// Writes a model that was trained or fine-tuned here into `out`, as a folder that `transformers`
/// loads with its `Auto` classes, or that sentence-transformers loads if the model is an embedder. It
/// needs no GPU.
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
/// [`Error::File`] if `out` is the model's own folder, if a training run is using it, or if it
/// holds a model and `overwrite` is not set.
pub fn export(
    model: impl AsRef<Path>,
    out: impl AsRef<Path>,
    options: &ExportOptions,
) -> Result<ExportSummary> {
    let folder = model.as_ref();
    let out = out.as_ref();
    if !folder.is_dir() {
        return Err(Error::file(
            ErrorKind::NotFound,
            folder,
            "there is no such folder; name the one that training wrote",
        ));
    }
    let model_files = ModelFiles::folder(folder);
    let settings = read_config(&model_files)?;
    if !ConfigFile::is_ours(&settings) {
        Family::of(&settings)?;
        return Err(Error::in_file(
            folder,
            "`transformers` already loads this model; there is nothing to export",
        ));
    }
    let mut model = SavedModel::open(&model_files, &settings)?;
    let head = model.architecture.head.clone();
    let sentence_head = head.as_ref().filter(|head| head.labels().is_none());
    let prefix = match &head {
        None => Some(model.prompt.apply(&mut model.tokenizers, &mut model.generation)?),
        // sentence-transformers adds an embedder's prefix by itself.
        Some(_) => model.prompt.prefix.clone().filter(|_| sentence_head.is_none()),
    };
    let prefix = prefix.filter(|prefix| !prefix.is_empty());
    let mut target = match &model.origin {
        Some(origin) => fine_tuned::target(&model, origin)?,
        None if head.is_some() => {
            let problem = "`transformers` has no class for this model's encoder alone";
            return Err(settings.unsupported(problem));
        }
        None => from_scratch::target(&model, &settings)?,
    };
    if model.tokenizers.starts_from_language() {
        target.start = model.generation.forced_bos_token.take().or(target.start);
    }
    let config = config(&model, &target, prefix.as_deref());
    let settings_files = match (&head, sentence_head) {
        (None, _) => vec![(GENERATION_CONFIG, generation_config(&model, &target))],
        (_, Some(head)) => sentence_modules::settings_files(&model, head),
        (_, None) => Vec::new(),
    };
    let files = settings_files.iter().chain(&target.tokenizer_files);
    let files = Vec::from_iter(files.map(|(name, bytes)| (*name, &bytes[..])));
    let tensors = weights::tensors(&model, &target);

    let _lock = claim_folder(folder, out, options)?;
    let weights = stage_tensors(out, WEIGHTS, Some(("format", "pt")), tensors)?;
    let mut modules = Vec::new();
    if let Some(head) = sentence_head {
        modules = sentence_modules::stage_module_folders(&model, head, out)?;
    }
    replace_model(out, weights, &files, &config)?;
    let mut files: Vec<_> =
        files.iter().map(|(name, _)| *name).chain([CONFIG, WEIGHTS]).map(String::from).collect();
    for (name, staged) in modules {
        staged.commit()?;
        files.push(name);
    }
    files.sort();
    Ok(ExportSummary { model_type: target.family.model_type.into(), files, prefix })
}

/// Creates `out`, and checks that it may be written. If it is a training run's folder, this returns
/// the run's lock, which keeps the run from resuming during the export.
fn claim_folder(model: &Path, out: &Path, options: &ExportOptions) -> Result<Option<File>> {
    if out.exists() && !out.is_dir() {
        return Err(Error::in_file(out, "it is a file; name a folder to export into"));
    }
    // A path can be canonicalised only if it exists.
    fs::create_dir_all(out).map_err(Error::writing(out))?;
    let real = |path: &Path| path.canonicalize().map_err(|error| Error::in_file(path, error));
    if real(out)? == real(model)? {
        return Err(Error::in_file(out, "it is the model's own folder; export into another"));
    }
    let lock = File::options().write(true).open(out.join(LOCK)).ok();
    if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
        let problem = "a run is training here; stop it, or choose another folder";
        return Err(Error::file(ErrorKind::AlreadyExists, out, problem));
    }
    if holds_model(out) && !options.overwrite {
        let problem = "it already holds a model; choose another folder, or set `overwrite`";
        return Err(Error::file(ErrorKind::AlreadyExists, out, problem));
    }
    Ok(lock)
}

fn config(model: &SavedModel, target: &Target, prefix: Option<&str>) -> Vec<u8> {
    let mut config = Value::from(target.config.clone());
    let ours = &model.architecture;
    config["architectures"] = json!([target.class]);
    config["dtype"] = "float32".into();
    if let Some(prefix) = prefix {
        config["prefix"] = prefix.into();
    }
    if ours.head.is_none() {
        config["tie_word_embeddings"] = ours.ties_output.into();
    }
    let Some(start) = target.start else { return to_pretty_json(&config) };
    config["decoder_start_token_id"] = start.into();
    if ours.stacks().any(|stack| stack.relative_positions.is_some()) {
        config["scale_decoder_outputs"] = ours.scales_output.into();
    } else {
        // `transformers` knows these from the family, and CTranslate2 reads them here.
        config["normalize_before"] =
            ours.stacks().any(|stack| stack.norm_place == NormPlace::Pre).into();
        config["normalize_embedding"] = ours.stacks().any(|stack| stack.embedding_norm).into();
    }
    to_pretty_json(&config)
}

fn generation_config(model: &SavedModel, target: &Target) -> Vec<u8> {
    let mut generation = model.generation.clone();
    let ours = &model.architecture;
    let longest = ours.max_positions().map_or(LONGEST_OUTPUT, |limit| limit.min(LONGEST_OUTPUT));
    generation.max_length.get_or_insert(Length::Total(longest));
    if let Some(start) = target.start.filter(|_| ours.start_token.is_none())
        && !generation.bad_words.contains(&vec![start])
    {
        generation.bad_words.push(vec![start]);
    }
    let mut json = generation.to_json();
    json.extend(target.start.map(|start| ("decoder_start_token_id".into(), start.into())));
    for key in ["bos_token_id", "pad_token_id"] {
        json.extend(target.config.get(key).map(|id| (key.into(), id.clone())));
    }
    to_pretty_json(&json)
}
