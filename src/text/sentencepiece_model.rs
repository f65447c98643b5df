//! Splits text with a SentencePiece model, and takes the ids from a separate vocabulary.

use sentencepiece_rust::SentencePieceProcessor;
use tokenizers::{OffsetReferential, OffsetType};

use super::backend::tokenizer_error;
use crate::error::Result;

pub(super) struct SentencePieceModel {
    pub model: SentencePieceProcessor,
    /// The `<unk>` id in the vocabulary.
    pub unknown: u32,
    /// Whether a leading `>>fr<<` is one token.
    pub reads_language_tag: bool,
}

impl SentencePieceModel {
    pub fn encode(&self, vocabulary: &tokenizers::Tokenizer, text: &str) -> Result<Vec<u32>> {
        let id = |piece: &str| vocabulary.token_to_id(piece).unwrap_or(self.unknown);
        let parts = vocabulary
            .get_added_vocabulary()
            .extract_and_normalize(vocabulary.get_normalizer(), text);
        let mut ids = Vec::new();
        for (part, _, added) in parts.get_splits(OffsetReferential::Original, OffsetType::Byte) {
            if let Some(added) = added {
                ids.extend(added.iter().map(|token| token.id));
                continue;
            }
            let may_be_tagged = self.reads_language_tag && part.starts_with(">>");
            let tag_end =
                may_be_tagged.then(|| part.find("<<")).flatten().map(|at| at + "<<".len());
            ids.extend(tag_end.map(|end| id(&part[..end])));
            let pieces =
                self.model.encode_pieces(&part[tag_end.unwrap_or(0)..]).map_err(tokenizer_error)?;
            ids.extend(pieces.iter().map(|piece| id(piece)));
        }
        Ok(ids)
    }
}
