//! Encodes text as token ids and decodes it again, for pretrained models and for those that
//! wgformer trained from scratch ("our own").

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::backend::{catch_panic, parse_tokenizer_json, tokenizer_error};
use super::language_tokens::LanguageTokens;
use super::sentencepiece_model::SentencePieceModel;
use super::template::Template;
use crate::error::{Error, Result, require};

/// The end-of-sequence (EOS) id of our own models.
pub(crate) const END: u32 = 0;
/// The `<unk>` id of our own models, for a character or word that the vocabulary lacks.
pub(super) const UNKNOWN: u32 = 1;
/// ByT5's id for the byte 0.
pub(super) const FIRST_BYTE_ID: u32 = 3;
pub(crate) const SPECIAL_TOKENS: [&str; 2] = ["</s>", "<unk>"];

#[derive(Clone)]
pub(crate) struct Tokenizer {
    /// Holds the vocabulary. It also splits text into tokens, unless `sentencepiece` does.
    pub(super) backend: Arc<tokenizers::Tokenizer>,
    pub(super) sentencepiece: Option<Arc<SentencePieceModel>>,
    pub(super) template: Template,
    pub(super) conventions: Conventions,
    pub(super) languages: Option<LanguageTokens>,
    /// Finding them reads the whole vocabulary, and every call to translate asks for them.
    pub(super) language_tags: Arc<OnceLock<Vec<String>>>,
}

/// How special tokens are treated in input and output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conventions {
    /// A `</s>` in the input is ordinary text, and decoding keeps `<unk>`.
    Ours,
    /// A `</s>` in the input is that token, and decoding skips special tokens. `clean_up_spaces`
    /// is `clean_up_tokenization_spaces`.
    Transformers { clean_up_spaces: bool },
    /// ByT5's: the same, and decoding also skips bytes that are not valid UTF-8.
    Bytes,
}

/// The input of an encoder such as BERT, for one text or a pair of texts.
#[derive(Debug, PartialEq)]
pub(crate) struct Segments {
    pub ids: Vec<u32>,
    /// The `token_type_ids`: which segment embedding each token takes.
    pub segment_ids: Vec<u32>,
    /// Whether a text was truncated.
    pub was_cut: bool,
}

/// The source and target tokenizers. They share a vocabulary, except in a few Marian models.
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

    /// Serialises our own tokenizers as `tokenizer.json` texts: the source's, then any target's.
    pub fn to_texts(&self) -> Result<Vec<String>> {
        let all = [&self.source].into_iter().chain(&self.separate_target);
        all.map(|tokenizer| tokenizer.backend.to_string(false).map_err(tokenizer_error)).collect()
    }

    /// The inverse of [`Self::to_texts`].
    pub fn from_texts(texts: &[String]) -> Result<Self> {
        let mut all =
            texts.iter().map(|text| Tokenizer::from_json(text.as_bytes()).map_err(tokenizer_error));
        let source = all.next().ok_or_else(|| tokenizer_error("it is missing"))??;
        Ok(Self { source, separate_target: all.next().transpose()? })
    }
}

impl Tokenizer {
    /// Reads the `tokenizer.json` of one of our own models.
    pub fn from_json(json: &[u8]) -> tokenizers::Result<Self> {
        let mut tokenizer = parse_tokenizer_json(&serde_json::from_slice(json)?)?;
        // Treat a "</s>" in the input as ordinary text.
        tokenizer.set_encode_special_tokens(true);
        Ok(Self {
            backend: tokenizer.into(),
            sentencepiece: None,
            template: Template::new(&[], &[], &[END], 0),
            conventions: Conventions::Ours,
            languages: None,
            language_tags: Arc::default(),
        })
    }

    /// Serialises one of our own. A pretrained tokenizer is saved by copying its files instead.
    pub fn to_json(&self) -> Result<String> {
        self.backend.to_string(true).map_err(tokenizer_error)
    }

    /// One more than the largest id.
    pub fn vocab_size(&self) -> usize {
        self.backend.get_vocab(true).into_values().max().map_or(0, |largest| largest as usize + 1)
    }

    /// Encodes each text, and adds the model's special tokens. For our own models that is a final
    /// [`END`], which appears nowhere else.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let mut encoded = Vec::with_capacity(texts.len());
        // An `Encoding` is many times the size of its ids, so work in chunks to bound memory.
        for texts in texts.chunks(4096) {
            encoded.extend(self.split(texts)?.iter().map(|ids| self.template.apply(ids, None).0));
        }
        Ok(encoded)
    }

    /// Encodes a text as with `add_special_tokens=False`.
    pub fn encode_plain(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.split(&[text])?.concat())
    }

    /// The id of a token, by its spelling in the vocabulary or by its text.
    pub fn single_token(&self, text: &str) -> Result<u32> {
        match (self.backend.token_to_id(text), &self.encode_plain(text)?[..]) {
            (Some(id), _) | (None, &[id]) => Ok(id),
            (None, ids) => {
                Err(Error::Setting(format!("`{text}` is {} tokens, and must be one", ids.len())))
            }
        }
    }

    pub fn has_token(&self, spelling: &str) -> bool {
        self.backend.token_to_id(spelling).is_some()
    }

    /// Encodes one text or a pair in at most `limit` tokens, with `longest_first` truncation.
    pub fn encode_segments(
        &self,
        first: &str,
        second: Option<&str>,
        limit: usize,
    ) -> Result<Segments> {
        let special = self.template.special_token_count(second.is_some());
        require!(limit >= special, "the length limit is {limit}, and must be at least {special}");
        let budget = limit - special;
        let mut first = self.encode_plain(first)?;
        let mut second = match second {
            Some(text) => Some(self.encode_plain(text)?),
            None => None,
        };
        let second_length = second.as_ref().map_or(0, Vec::len);
        let was_cut = first.len() + second_length > budget;
        // If the budget is odd, `transformers` gives the spare token to the longer text. Its
        // tokenizers that are written in Python always give it to the first.
        let is_in_python = self.sentencepiece.is_some() || self.conventions == Conventions::Bytes;
        let gets_spare = first.len() > second_length || is_in_python;
        let share = (budget + usize::from(gets_spare)) / 2;
        first.truncate(share.max(budget.saturating_sub(second_length)));
        if let Some(second) = &mut second {
            second.truncate(budget - first.len());
        }
        let (ids, segment_ids) = self.template.apply(&first, second.as_deref());
        Ok(Segments { ids, segment_ids, was_cut })
    }

    fn split(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        if let Some(sentencepiece) = &self.sentencepiece {
            let encode = |text: &&str| sentencepiece.encode(&self.backend, text);
            return texts.par_iter().map(|text| encode(text).map_err(tokenizer_error)).collect();
        }
        let is_ours = self.conventions == Conventions::Ours;
        let keep = |&id: &u32| if is_ours && id == END { UNKNOWN } else { id };
        let encodings = catch_panic(|| self.backend.encode_batch_fast(texts.to_vec(), false))
            .map_err(tokenizer_error)?;
        Ok(encodings.iter().map(|encoding| encoding.get_ids().iter().map(keep).collect()).collect())
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        if self.conventions == Conventions::Bytes {
            let byte = |&id: &u32| u8::try_from(id.checked_sub(FIRST_BYTE_ID)?).ok();
            let bytes: Vec<_> = ids.iter().filter_map(byte).collect();
            return Ok(bytes.utf8_chunks().map(|chunk| chunk.valid()).collect());
        }
        let Conventions::Transformers { clean_up_spaces } = self.conventions else {
            let ids = ids.strip_suffix(&[END]).unwrap_or(ids);
            return catch_panic(|| self.backend.decode(ids, false)).map_err(tokenizer_error);
        };
        let mut text = catch_panic(|| self.backend.decode(ids, true)).map_err(tokenizer_error)?;
        if self.sentencepiece.is_some() {
            text = text.trim().to_owned();
        }
        if clean_up_spaces {
            for spaced in [" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"] {
                text = text.replace(spaced, spaced.trim());
            }
        }
        Ok(text)
    }

    /// A label for one token: its text, or its spelling in the vocabulary where that text is blank
    /// or only part of a character.
    pub fn token_text(&self, id: u32) -> String {
        let text = catch_panic(|| self.backend.decode(&[id], false)).unwrap_or_default();
        if text.trim().is_empty() || text.contains(char::REPLACEMENT_CHARACTER) {
            return self.backend.id_to_token(id).unwrap_or_else(|| format!("<{id}>"));
        }
        text.trim().to_owned()
    }
}

impl Tokenizer {
    /// Whether the model takes language tokens, as M2M100 and NLLB do.
    pub fn has_languages(&self) -> bool {
        self.languages.is_some()
    }

    /// The codes that [`Tokenizers::set_languages`] takes, in alphabetical order.
    pub fn language_codes(&self) -> Vec<String> {
        self.languages.iter().flat_map(|languages| languages.ids.keys()).cloned().collect()
    }

    /// The `de` of each token such as `>>de<<`, in alphabetical order. A multilingual Marian model
    /// takes its target language from such a token at the start of the source.
    pub fn language_tags(&self) -> Vec<String> {
        self.language_tags.get_or_init(|| self.codes_between(">>", "<<")).clone()
    }

    /// The codes in all tokens that consist of `prefix`, a code and `suffix`, in alphabetical order.
    pub fn codes_between(&self, prefix: &str, suffix: &str) -> Vec<String> {
        if self.conventions == Conventions::Ours {
            return Vec::new();
        }
        let code = |token: &String| {
            let code = token.strip_prefix(prefix)?.strip_suffix(suffix)?;
            code.starts_with(char::is_alphabetic).then(|| code.to_owned())
        };
        let mut codes: Vec<_> = self.backend.get_vocab(true).keys().filter_map(code).collect();
        codes.sort();
        codes
    }

    /// Whether there are any [`language_tags`](Self::language_tags).
    pub fn has_language_marks(&self) -> bool {
        !self.language_tags().is_empty()
    }

    /// Puts a language token in the template, and returns it. `None` keeps the current one.
    fn choose_language(&mut self, id: Option<u32>) -> Option<u32> {
        let languages = self.languages.as_mut()?;
        let id = id.or(languages.chosen)?;
        languages.chosen = Some(id);
        self.template = if languages.comes_last {
            Template::new(&[], &[], &[languages.end, id], 0)
        } else {
            Template::new(&[id], &[], &[languages.end], 0)
        };
        Some(id)
    }
}

impl Tokenizers {
    /// Sets the language token of each side; `None` keeps the current one. Returns the
    /// `forced_bos_token_id`, if the target language is known.
    /// Does nothing for a model without language tokens.
    pub fn set_languages(
        &mut self,
        source: Option<&str>,
        target: Option<&str>,
    ) -> Result<Option<u32>> {
        let Some(languages) = &self.source.languages else { return Ok(None) };
        let source = source.map(|code| languages.id("source_lang", code)).transpose()?;
        let target = target.map(|code| languages.id("target_lang", code)).transpose()?;
        self.source.choose_language(source);
        self.set_target_language_token(target);
        Ok(self.separate_target.as_mut().and_then(|side| side.choose_language(None)))
    }

    /// Whether the decoder starts from the target language's token, as in the first mBART.
    pub fn starts_from_language(&self) -> bool {
        self.source.languages.as_ref().is_some_and(|languages| languages.starts_decoder)
    }

    pub fn is_language(&self, token: u32) -> bool {
        self.source.languages.iter().any(|languages| languages.ids.values().any(|&id| id == token))
    }

    /// Sets the target language by its token. Does nothing if that is not a language token.
    pub fn set_target_language_token(&mut self, token: Option<u32>) {
        if token.is_some_and(|token| self.is_language(token)) {
            self.separate_target.insert(self.source.clone()).choose_language(token);
        }
    }
}
