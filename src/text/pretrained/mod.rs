//! The tokenizers of pretrained models, which give the ids that `transformers` 5 gives.

mod bytes;
mod charsmap;
mod extend;
mod family;
mod files;
mod folder;
mod languages;
mod load;
mod pipeline;
mod sentencepiece;
mod special_tokens;
#[cfg(test)]
mod tests;
mod vocabulary;

pub(crate) use family::TokenizerFamily;
pub(crate) use files::{SMALL100_CODE, TOKENIZER_FILES, TokenizerFiles};
