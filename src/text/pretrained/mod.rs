//! The tokenizers of pretrained models, which give the ids that `transformers` 5 gives.

mod character_map;
mod files;
mod folder;
mod languages;
mod pipeline;
mod sentencepiece;
mod special_tokens;
#[cfg(test)]
mod tests;
mod vocabulary;

use serde_json::Value;

use super::Tokenizers;
use crate::error::Result;
pub(crate) use files::{TokenizerFiles, check_model_file};
use folder::Folder;
pub(super) use languages::Languages;
pub(super) use sentencepiece::Segmenter;

/// Every file that a pretrained tokenizer may be read from.
pub(crate) const TOKENIZER_FILES: [&str; 12] = [
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "target_vocab.json",
    "merges.txt",
    "source.spm",
    "target.spm",
    "spiece.model",
    "sentencepiece.bpe.model",
];

/// Whose way of splitting text a folder follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) enum TokenizerFamily {
    Marian,
    Bart,
    T5,
    /// Also NLLB.
    M2M100,
    Bert,
    Albert,
    Gpt2,
    /// Whatever its `tokenizer.json` says.
    Generic,
}

impl Tokenizers {
    /// `class` is the `tokenizer_class` of the model's config, where some name it instead.
    pub fn from_pretrained(
        files: &TokenizerFiles,
        family: TokenizerFamily,
        class: &Value,
    ) -> Result<Self> {
        let folder = Folder::open(files, family, class)?;
        let source = match family {
            _ if folder.is_generic() => pipeline::tokenizer(&folder)?,
            TokenizerFamily::Marian => return sentencepiece::marian(&folder),
            TokenizerFamily::M2M100 if !folder.is_nllb() => sentencepiece::m2m100(&folder)?,
            _ => pipeline::tokenizer(&folder)?,
        };
        let mut tokenizers = Self { source, separate_target: None };
        tokenizers.set_stored_languages(&folder)?;
        Ok(tokenizers)
    }
}
