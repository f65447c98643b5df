//! Puts one model's files in the place of another's.

use std::path::Path;

use super::folder::{CONFIG, TARGET_TOKENIZER, WEIGHTS};
use super::generation::GENERATION_CONFIG;
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::text::TOKENIZER_FILES;

/// Every file that saving or exporting may write or remove. `vocab.txt` is only an encoder's, and
/// may well be the user's own.
fn model_files() -> impl Iterator<Item = &'static str> {
    let tokenizers = TOKENIZER_FILES.into_iter().filter(|&name| name != "vocab.txt");
    [CONFIG, WEIGHTS, GENERATION_CONFIG, TARGET_TOKENIZER].into_iter().chain(tokenizers)
}

/// Whether saving a model here would replace something.
pub(crate) fn holds_model(folder: &Path) -> bool {
    model_files().any(|name| folder.join(name).exists())
}

/// Writes every file before it renames any, so that a full disk leaves an earlier model whole.
/// `config.json` comes last, and then what is left of the earlier model goes.
pub(super) fn replace_model(
    folder: &Path,
    weights: StagedFile,
    others: &[(&str, &[u8])],
    config: &[u8],
) -> Result<()> {
    let files = [others, &[(CONFIG, config)]].concat();
    let staged = files.iter().map(|(name, bytes)| StagedFile::with_bytes(folder, name, bytes));
    let staged = staged.collect::<Result<Vec<_>>>()?;
    std::iter::once(weights).chain(staged).try_for_each(StagedFile::commit)?;
    let is_new = |name| name == WEIGHTS || files.iter().any(|(new, _)| *new == name);
    let stale = model_files().filter(|&name| !is_new(name)).map(|name| folder.join(name));
    stale
        .filter(|path| path.is_file())
        .try_for_each(|path| std::fs::remove_file(&path).map_err(Error::writing(&path)))
}

/// A JSON file's bytes.
pub(super) fn pretty(value: &impl serde::Serialize) -> Vec<u8> {
    let text = serde_json::to_string_pretty(value).expect("every key is text");
    (text + "\n").into()
}
