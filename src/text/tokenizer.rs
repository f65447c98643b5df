//! From text to token ids and back, by a `tokenizer.json`.

use crate::error::{Error, Result};

/// The id that ends every sentence.
pub(crate) const END: u32 = 0;
/// The id of a character or word that the vocabulary lacks.
pub(super) const UNKNOWN: u32 = 1;
pub(super) const SPECIAL_TOKENS: [&str; 2] = ["</s>", "<unk>"];

#[derive(Clone)]
pub(crate) struct Tokenizer(tokenizers::Tokenizer);

/// How each side's text is split. Both use one vocabulary, since they share one embedding.
pub(crate) struct Tokenizers {
    pub source: Tokenizer,
    /// Present where the target side splits text differently.
    pub separate_target: Option<Tokenizer>,
}

impl Tokenizers {
    pub fn target(&self) -> &Tokenizer {
        self.separate_target.as_ref().unwrap_or(&self.source)
    }
}

pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::Setting(format!("the tokenizer failed: {error}"))
}

impl Tokenizer {
    pub fn from_json(json: &[u8]) -> tokenizers::Result<Self> {
        let mut tokenizer = tokenizers::Tokenizer::from_bytes(json)?;
        // "</s>" in someone's text is text.
        tokenizer.set_encode_special_tokens(true);
        Ok(Self(tokenizer))
    }

    pub fn to_json(&self) -> Result<String> {
        self.0.to_string(true).map_err(failure)
    }

    /// One more than the largest id.
    pub fn vocab_size(&self) -> usize {
        self.0.get_vocab(true).into_values().max().map_or(0, |largest| largest as usize + 1)
    }

    /// Each text's ids, with [`END`] last and nowhere else.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let mut encoded = Vec::with_capacity(texts.len());
        // The library's encodings are many times the size of their ids, so few are kept at once.
        for texts in texts.chunks(4096) {
            encoded.extend(
                self.0.encode_batch_fast(texts.to_vec(), false).map_err(failure)?.iter().map(
                    |encoding| {
                        let ids = encoding
                            .get_ids()
                            .iter()
                            .map(|&id| if id == END { UNKNOWN } else { id });
                        ids.chain([END]).collect()
                    },
                ),
            );
        }
        Ok(encoded)
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.0.decode(ids.strip_suffix(&[END]).unwrap_or(ids), false).map_err(failure)
    }
}
