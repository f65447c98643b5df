//! Splits text with a SentencePiece model, and takes the ids from a separate vocabulary.
//!
//! The `tokenizers` crate cannot stand in for SentencePiece here. It normalises one grapheme at a
//! time, which loses combining marks and leaves Hangul decomposed, and it sums Unigram scores in
//! `f64`, which breaks ties in runs such as `0000000` the other way.

use sentencepiece_rust::SentencePieceProcessor;
use tokenizers::{OffsetReferential, OffsetType};

pub(super) struct SentencePieceModel {
    pub model: SentencePieceProcessor,
    /// The `<unk>` id in the vocabulary.
    pub unknown: u32,
    /// Whether a leading `>>fr<<` is one token.
    pub reads_language_tag: bool,
}

impl SentencePieceModel {
    pub fn encode(
        &self,
        vocabulary: &tokenizers::Tokenizer,
        text: &str,
    ) -> tokenizers::Result<Vec<u32>> {
        let id = |piece: &String| vocabulary.token_to_id(piece).unwrap_or(self.unknown);
        Ok(self.pieces(vocabulary, text)?.iter().map(id).collect())
    }

    /// The added tokens and the pieces of a text. A run of unknown characters is one piece.
    pub fn pieces(
        &self,
        vocabulary: &tokenizers::Tokenizer,
        text: &str,
    ) -> tokenizers::Result<Vec<String>> {
        let parts = vocabulary
            .get_added_vocabulary()
            .extract_and_normalize(vocabulary.get_normalizer(), text);
        let mut pieces = Vec::new();
        for (part, _, added) in parts.get_splits(OffsetReferential::Original, OffsetType::Byte) {
            if let Some(added) = added {
                pieces.extend(added.iter().filter_map(|token| vocabulary.id_to_token(token.id)));
                continue;
            }
            let mut rest = part;
            if self.reads_language_tag
                && part.starts_with(">>")
                && let Some(end) = part.find("<<")
            {
                let (tag, after) = part.split_at(end + "<<".len());
                pieces.push(tag.into());
                rest = after;
            }
            pieces.extend(self.model.encode_pieces(rest)?);
        }
        Ok(pieces)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::*;

    /// From `scripts/fixtures/sentencepiece_cases.py`.
    #[derive(serde::Deserialize)]
    struct Cases {
        texts: Vec<String>,
        /// For each model file, the pieces of each text, joined by spaces.
        pieces: BTreeMap<String, Vec<String>>,
    }

    #[test]
    fn pieces_equal_those_of_googles_library_on_hard_text() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/sentencepiece");
        let root = std::env::var_os("WGFORMER_SENTENCEPIECE_CASES").map_or(fixtures, PathBuf::from);
        let cases: Cases =
            serde_json::from_slice(&fs::read(root.join("cases.json")).unwrap()).unwrap();
        assert!(cases.texts.len() > 100 && cases.pieces.len() >= 5);
        let mut differences = Vec::new();
        for (name, expected) in &cases.pieces {
            let model = SentencePieceProcessor::open(root.join(name)).unwrap();
            for (text, expected) in cases.texts.iter().zip(expected) {
                let found = model.encode_pieces(text).unwrap().join(" ");
                if found != *expected {
                    differences.push(format!("{name}: {text:?} gives {found:?}, not {expected:?}"));
                }
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n"));
    }
}
