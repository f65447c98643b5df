//! From text to token ids and back, for our own models and for pretrained ones.

use std::sync::Arc;

use rayon::prelude::*;

use super::backend::{failure, guarded, parse_library};
use super::frame::Frame;
use super::language_tokens::Languages;
use super::segmenter::Segmenter;
use crate::error::{Error, Result, require};

/// The id that ends every sentence of our own models.
pub(crate) const END: u32 = 0;
/// The id of a character or word that the vocabulary lacks.
pub(super) const UNKNOWN: u32 = 1;
pub(crate) const SPECIAL_TOKENS: [&str; 2] = ["</s>", "<unk>"];

#[derive(Clone)]
pub(crate) struct Tokenizer {
    /// The vocabulary, and unless there is a `segmenter`, the rules that split text.
    pub(super) library: Arc<tokenizers::Tokenizer>,
    pub(super) segmenter: Option<Arc<Segmenter>>,
    pub(super) frame: Frame,
    pub(super) conventions: Conventions,
    pub(super) languages: Option<Languages>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conventions {
    /// Special tokens in a text are text, and `<unk>` shows in the output.
    Ours,
    /// Those of `transformers`: special tokens in a text are tokens, and none shows in the output.
    Transformers { joins_punctuation: bool },
}

/// One or two texts as an encoder reads them.
#[derive(Debug, PartialEq)]
pub(crate) struct Segments {
    pub ids: Vec<u32>,
    /// Which segment embedding each token takes.
    pub segment_ids: Vec<u32>,
    pub was_cut: bool,
}

/// How each side's text is split. Both use one vocabulary, except in a few Marian models.
#[derive(Clone)]
pub(crate) struct Tokenizers {
    pub source: Tokenizer,
    /// Present where the target side splits text differently.
    pub separate_target: Option<Tokenizer>,
}

impl Tokenizers {
    pub fn target(&self) -> &Tokenizer {
        self.separate_target.as_ref().unwrap_or(&self.source)
    }

    /// Our own tokenizers' `tokenizer.json` files: the source's, and any for the target.
    pub fn to_texts(&self) -> Result<Vec<String>> {
        let all = [&self.source].into_iter().chain(&self.separate_target);
        all.map(|tokenizer| tokenizer.library.to_string(false).map_err(failure)).collect()
    }

    pub fn from_texts(texts: &[String]) -> Result<Self> {
        let mut all =
            texts.iter().map(|text| Tokenizer::from_json(text.as_bytes()).map_err(failure));
        let source = all.next().ok_or_else(|| failure("it is missing"))??;
        Ok(Self { source, separate_target: all.next().transpose()? })
    }
}

impl Tokenizer {
    /// Reads one of our own.
    pub fn from_json(json: &[u8]) -> tokenizers::Result<Self> {
        let mut tokenizer = parse_library(&serde_json::from_slice(json)?)?;
        // "</s>" in someone's text is text.
        tokenizer.set_encode_special_tokens(true);
        Ok(Self {
            library: tokenizer.into(),
            segmenter: None,
            frame: Frame::around(&[], &[], &[END], 0),
            conventions: Conventions::Ours,
            languages: None,
        })
    }

    /// Writes one of our own. A pretrained tokenizer is kept by copying its files.
    pub fn to_json(&self) -> Result<String> {
        self.library.to_string(true).map_err(failure)
    }

    /// One more than the largest id.
    pub fn vocab_size(&self) -> usize {
        self.library.get_vocab(true).into_values().max().map_or(0, |largest| largest as usize + 1)
    }

    /// Each text's ids, with the model's special tokens. Our own have [`END`] last and nowhere else.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let mut encoded = Vec::with_capacity(texts.len());
        // The library's encodings are many times the size of their ids, so few are kept at once.
        for texts in texts.chunks(4096) {
            encoded.extend(self.split(texts)?.iter().map(|ids| self.frame.fill(ids, None).0));
        }
        Ok(encoded)
    }

    /// A text's ids, with no special token added.
    pub fn encode_plain(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.split(&[text])?.concat())
    }

    /// The id of a token, by its spelling in the vocabulary or by its text.
    pub fn single_token(&self, text: &str) -> Result<u32> {
        match (self.library.token_to_id(text), &self.encode_plain(text)?[..]) {
            (Some(id), _) | (None, &[id]) => Ok(id),
            (None, ids) => {
                Err(Error::Setting(format!("`{text}` is {} tokens, and must be one", ids.len())))
            }
        }
    }

    pub fn has_token(&self, spelling: &str) -> bool {
        self.library.token_to_id(spelling).is_some()
    }

    /// One or two texts in at most `limit` tokens. The longer text loses its end first.
    pub fn encode_segments(
        &self,
        first: &str,
        second: Option<&str>,
        limit: usize,
    ) -> Result<Segments> {
        let special = self.frame.special_tokens(second.is_some());
        require!(limit >= special, "the length limit is {limit}, and must be at least {special}");
        let room = limit - special;
        let mut first = self.encode_plain(first)?;
        let mut second = second.map(|text| self.encode_plain(text)).transpose()?;
        let second_length = second.as_ref().map_or(0, Vec::len);
        let was_cut = first.len() + second_length > room;
        // Of an odd room, `transformers` gives the spare token to the longer text, except in the
        // families that it splits with SentencePiece itself.
        let gets_spare = first.len() > second_length || self.segmenter.is_some();
        let share = (room + usize::from(gets_spare)) / 2;
        first.truncate(share.max(room.saturating_sub(second_length)));
        if let Some(second) = &mut second {
            second.truncate(room - first.len());
        }
        let (ids, segment_ids) = self.frame.fill(&first, second.as_deref());
        Ok(Segments { ids, segment_ids, was_cut })
    }

    fn split(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        if let Some(segmenter) = &self.segmenter {
            return texts.par_iter().map(|text| segmenter.encode(&self.library, text)).collect();
        }
        let is_ours = self.conventions == Conventions::Ours;
        let keep = |&id: &u32| if is_ours && id == END { UNKNOWN } else { id };
        let encodings =
            guarded(|| self.library.encode_batch_fast(texts.to_vec(), false)).map_err(failure)?;
        Ok(encodings.iter().map(|encoding| encoding.get_ids().iter().map(keep).collect()).collect())
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let Conventions::Transformers { joins_punctuation } = self.conventions else {
            let ids = ids.strip_suffix(&[END]).unwrap_or(ids);
            return guarded(|| self.library.decode(ids, false)).map_err(failure);
        };
        let mut text = guarded(|| self.library.decode(ids, true)).map_err(failure)?;
        if self.segmenter.is_some() {
            text = text.trim().to_owned();
        }
        if joins_punctuation {
            for spaced in [" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"] {
                text = text.replace(spaced, spaced.trim());
            }
        }
        Ok(text)
    }

    /// A label for one token: its text, or its spelling in the vocabulary where that text is blank
    /// or only part of a character.
    pub fn token_text(&self, id: u32) -> String {
        let text = guarded(|| self.library.decode(&[id], false)).unwrap_or_default();
        if text.trim().is_empty() || text.contains(char::REPLACEMENT_CHARACTER) {
            return self.library.id_to_token(id).unwrap_or_else(|| format!("<{id}>"));
        }
        text.trim().to_owned()
    }
}

impl Tokenizer {
    /// Whether the model is told its languages by [`Tokenizers::set_languages`].
    pub fn has_languages(&self) -> bool {
        self.languages.is_some()
    }

    /// Whether the vocabulary has tokens such as `>>de<<`, as a multilingual Marian model's does.
    pub fn has_language_marks(&self) -> bool {
        let is_mark = |token: &String| {
            let code = token.strip_prefix(">>").and_then(|rest| rest.strip_suffix("<<"));
            code.is_some_and(|code| code.starts_with(char::is_alphabetic))
        };
        self.conventions != Conventions::Ours && self.library.get_vocab(true).keys().any(is_mark)
    }

    fn choose_language(&mut self, id: Option<u32>) -> Option<u32> {
        let languages = self.languages.as_mut()?;
        let id = id.or(languages.chosen)?;
        languages.chosen = Some(id);
        self.frame = if languages.comes_last {
            Frame::around(&[], &[], &[languages.end, id], 0)
        } else {
            Frame::around(&[id], &[], &[languages.end], 0)
        };
        Some(id)
    }
}

impl Tokenizers {
    /// Marks each side's texts with its language; `None` keeps the one that is set. Returns the
    /// token that every output must start with, if the target's language is known.
    /// Does nothing for a model without language tokens.
    pub fn set_languages(
        &mut self,
        source: Option<&str>,
        target: Option<&str>,
    ) -> Result<Option<u32>> {
        let Some(languages) = &self.source.languages else { return Ok(None) };
        let source = source.map(|code| languages.id("source-lang", code)).transpose()?;
        let target = target.map(|code| languages.id("target-lang", code)).transpose()?;
        self.source.choose_language(source);
        self.set_target_language_token(target);
        Ok(self.separate_target.as_mut().and_then(|side| side.choose_language(None)))
    }

    /// Marks targets with this token, if it is a language's.
    pub fn set_target_language_token(&mut self, token: Option<u32>) {
        let mut ids = self.source.languages.iter().flat_map(|languages| languages.ids.values());
        if ids.any(|&id| Some(id) == token) {
            self.separate_target.insert(self.source.clone()).choose_language(token);
        }
    }
}
