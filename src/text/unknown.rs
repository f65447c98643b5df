//! Finds the characters of a text that a vocabulary cannot spell, and adds them to our own.

use serde_json::Value;
use tokenizers::pre_tokenizers::PreTokenizerWrapper;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{Decoder, Model, ModelWrapper, OffsetReferential, OffsetType, PreTokenizer};

use super::backend::{catch_panic, tokenizer_error};
use super::tokenizer::{Conventions, Tokenizer, Tokenizers};
use crate::error::{Result, require};

impl Tokenizer {
    /// The characters that encoding turns into the unknown token or drops, in order and with
    /// repeats. They are given as the normalizer leaves them, so a lower-casing model reports `Œ`
    /// as `œ`. What the normalizer removes by design, such as BERT's accents, is not reported.
    pub fn unknown_characters(&self, text: &str) -> Vec<char> {
        self.unknown_spans(text).iter().flat_map(|span| span.chars()).collect()
    }

    /// The same as strings: single characters, or whole words for a word-level tokenizer.
    pub fn unknown_spans(&self, text: &str) -> Vec<String> {
        let is_bpe = matches!(self.backend.get_model(), ModelWrapper::BPE(_));
        if is_bpe && self.conventions == Conventions::Ours {
            // It has a token for every byte.
            return Vec::new();
        }
        // A text on which the tokenizer fails is reported when it is encoded.
        catch_panic(|| self.find_unknown(text)).unwrap_or_default()
    }

    /// What [`unknown_spans`](Self::unknown_spans) finds in any of `texts`, without repeats.
    pub fn distinct_unknown_spans(&self, texts: &[&str]) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let spans = texts.iter().flat_map(|text| self.unknown_spans(text));
        spans.filter(|span| seen.insert(span.clone())).collect()
    }

    /// How many of a model's generated tokens are the unknown token.
    pub fn count_unknown_tokens(&self, ids: &[u32]) -> usize {
        let unknown = self.backend.token_to_id("<unk>");
        ids.iter().filter(|&&id| Some(id) == unknown).count()
    }

    fn find_unknown(&self, text: &str) -> tokenizers::Result<Vec<String>> {
        let mut unknown = Vec::new();
        if let Some(model) = &self.sentencepiece {
            for piece in model.pieces(&self.backend, text)? {
                if !self.has_token(&piece) {
                    unknown.extend(piece.chars().filter(|&each| each != '▁').map(String::from));
                }
            }
            return Ok(unknown);
        }
        let added_tokens = self.backend.get_added_vocabulary();
        let mut words = added_tokens.extract_and_normalize(self.backend.get_normalizer(), text);
        if let Some(pre_tokenizer) = self.backend.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut words)?;
        }
        for (word, _, added) in words.get_splits(OffsetReferential::Normalized, OffsetType::Byte) {
            if added.is_none() {
                unknown.extend(self.unknown_in_word(word)?);
            }
        }
        Ok(unknown)
    }

    /// `word` is one split of the pre-tokenizer.
    fn unknown_in_word(&self, word: &str) -> tokenizers::Result<Vec<String>> {
        let model = self.backend.get_model();
        let lacks = |token: &str| model.token_to_id(token).is_none();
        let characters = || word.split_inclusive(|_| true);
        // Whether each character lacks a token, in a model that marks its position in the word.
        let missing = |prefix: &str, suffix: &str| -> Vec<bool> {
            let last = characters().count().saturating_sub(1);
            let is_missing = |(index, character)| {
                let prefix = if index == 0 { "" } else { prefix };
                let suffix = if index == last { suffix } else { "" };
                lacks(&[prefix, character, suffix].concat())
            };
            characters().enumerate().map(is_missing).collect()
        };
        let select = |missing: &[bool]| -> Vec<String> {
            let marked = characters().zip(missing).filter(|(_, is_missing)| **is_missing);
            marked.map(|(character, _)| character.into()).collect()
        };
        Ok(match model {
            ModelWrapper::WordLevel(_) => Vec::from_iter(lacks(word).then(|| word.into())),
            ModelWrapper::Unigram(_) if !characters().any(lacks) => Vec::new(),
            // A longer piece, or byte fallback, may still cover a character that has no token.
            ModelWrapper::Unigram(_) => {
                let tokens = model.tokenize(word)?;
                let unknown = tokens.iter().filter(|token| lacks(&token.value));
                unknown.flat_map(|token| token.value.chars()).map(String::from).collect()
            }
            // One unknown character turns the whole word into `[UNK]`, and so does a long word.
            ModelWrapper::WordPiece(pieces) => {
                if !model.tokenize(word)?.iter().any(|token| token.value == pieces.unk_token) {
                    return Ok(Vec::new());
                }
                let unknown = select(&missing(&pieces.continuing_subword_prefix, ""));
                if unknown.is_empty() { vec![word.into()] } else { unknown }
            }
            ModelWrapper::BPE(bpe) => {
                let prefix = bpe.continuing_subword_prefix.as_deref().unwrap_or("");
                let missing = missing(prefix, bpe.end_of_word_suffix.as_deref().unwrap_or(""));
                if bpe.byte_fallback || !missing.contains(&true) {
                    Vec::new()
                } else if self.backend.get_pre_tokenizer().is_some_and(is_byte_level) {
                    characters_of_bytes(word, &missing)?
                } else {
                    select(&missing)
                }
            }
        })
    }
}

fn is_byte_level(pre_tokenizer: &PreTokenizerWrapper) -> bool {
    match pre_tokenizer {
        PreTokenizerWrapper::Sequence(steps) => steps.as_ref().iter().any(is_byte_level),
        step => matches!(step, PreTokenizerWrapper::ByteLevel(_)),
    }
}

/// The characters of a byte-level word that contain one of the `missing` bytes.
fn characters_of_bytes(word: &str, missing: &[bool]) -> tokenizers::Result<Vec<String>> {
    let text = ByteLevel::default().decode(vec![word.into()])?;
    let is_missing = |&(start, character): &(usize, char)| {
        missing.iter().skip(start).take(character.len_utf8()).any(|&is_missing| is_missing)
    };
    Ok(text.char_indices().filter(is_missing).map(|(_, character)| character.into()).collect())
}

impl Tokenizers {
    /// Our own tokenizers, with a token for each of `characters` after the existing ones.
    /// For a pretrained model, see [`TokenizerFiles::with_characters`](super::TokenizerFiles).
    pub fn with_characters(&self, characters: &[char]) -> Result<Self> {
        let mut files = Vec::new();
        for text in self.to_texts()? {
            files.push(serde_json::from_str::<Value>(&text).map_err(tokenizer_error)?);
        }
        let splits_characters = |file: &Value| file["decoder"]["type"] == "Fuse";
        require!(
            characters.is_empty() || files.iter().any(splits_characters),
            "this model's tokenizer knows whole words, so adding characters would not help it; \
             leave out `extend_vocabulary`, or train a new model"
        );
        // The two sides share a vocabulary, so both get the same new ids.
        for file in &mut files {
            let mut next_id = self.source.vocab_size();
            for character in characters {
                let id = &mut file["model"]["vocab"][character.to_string()];
                if id.is_null() {
                    *id = next_id.into();
                    next_id += 1;
                }
            }
        }
        Self::from_texts(&files.iter().map(Value::to_string).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use crate::text::TokenizerKind::{self, Bpe, Chars, Words};
    use crate::text::{Tokenizers, learn_tokenizers};

    const NONE: [char; 0] = [];

    fn learn(kinds: [TokenizerKind; 2]) -> Tokenizers {
        learn_tokenizers([&["the cat"], &["die Katze"]], kinds, |_| 280).unwrap()
    }

    #[test]
    fn each_kind_reports_what_it_cannot_spell() {
        assert_eq!(learn([Bpe; 2]).source.unknown_characters("the cœur 😀"), NONE);
        assert_eq!(learn([Chars; 2]).source.unknown_characters("œ cat e\u{301}œ"), ['œ', 'é', 'œ']);
        assert_eq!(learn([Words; 2]).source.unknown_spans("the dog, die Katze"), ["dog,"]);
    }

    #[test]
    fn added_characters_take_the_next_ids_on_both_sides() {
        let old = learn([Words, Chars]);
        let new = old.with_characters(&['œ', 'a', 'À', 'œ']).unwrap();
        let size = old.source.vocab_size();
        assert_eq!([new.source.vocab_size(), new.target().vocab_size()], [size + 2; 2]);
        let ids = new.target().encode_plain("Àœ Katze").unwrap();
        assert_eq!(ids[..2], [size as u32 + 1, size as u32]);
        assert_eq!(ids[2..], old.target().encode_plain("Àœ Katze").unwrap()[2..]);
        assert_eq!(new.target().decode(&ids).unwrap(), "Àœ Katze");
        let refused = learn([Words; 2]).with_characters(&['œ']).err().unwrap();
        assert!(refused.to_string().contains("whole words"), "{refused}");
    }
}
