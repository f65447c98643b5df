//! Writes a model's files into a folder, in place of any earlier model's.

use std::path::Path;

use super::file_names::{
    CONFIG, GENERATION_CONFIG, MODULES, SENTENCE_BERT_CONFIGS, SENTENCE_TRANSFORMERS_CONFIG,
    TARGET_TOKENIZER, WEIGHTS,
};
use super::model::Model;
use crate::atomic::StagedFile;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::block_on;
use crate::text::TOKENIZER_FILES;

/// Only some encoders have this file, so one in a folder without a model is likely the user's own.
const WORD_LIST: &str = "vocab.txt";

impl Model {
    /// Saves the current weights, the tokenizers, the prompt and the generation config. The folder
    /// must exist.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let files = self.settings_and_tokenizers()?;
        let others = files.iter().filter(|(name, _)| **name != CONFIG);
        let others: Vec<_> = others.map(|(&name, bytes)| (name, &bytes[..])).collect();
        let weights = StagedFile::new(folder, WEIGHTS, |file| block_on(self.write_weights(file)))?;
        replace_model(folder, weights, &others, &files[CONFIG])
    }
}

/// Every file that saving or exporting may write or remove. [`WORD_LIST`] is left out.
pub(crate) fn model_files() -> impl Iterator<Item = &'static str> {
    let tokenizers = TOKENIZER_FILES.into_iter().filter(|&name| name != WORD_LIST);
    let sentence = [MODULES, SENTENCE_BERT_CONFIGS[0], SENTENCE_TRANSFORMERS_CONFIG];
    [CONFIG, WEIGHTS, GENERATION_CONFIG, TARGET_TOKENIZER]
        .into_iter()
        .chain(tokenizers)
        .chain(sentence)
}

/// Whether saving a model here would replace something.
pub(crate) fn holds_model(folder: &Path) -> bool {
    model_files().any(|name| folder.join(name).exists())
}

/// Writes every file before it renames any, so that a full disk leaves an earlier model intact.
/// `config.json` is renamed last, and then the earlier model's remaining files are removed.
pub(super) fn replace_model(
    folder: &Path,
    weights: StagedFile,
    others: &[(&str, &[u8])],
    config: &[u8],
) -> Result<()> {
    let word_list = folder.join(WORD_LIST);
    if others.iter().any(|(name, _)| *name == WORD_LIST)
        && word_list.exists()
        && !holds_model(folder)
    {
        let problem = "the model has a file of this name, and would replace this one; move it";
        return Err(Error::file(ErrorKind::AlreadyExists, &word_list, problem));
    }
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
