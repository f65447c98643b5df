//! The tokens by which M2M100 and NLLB are told which languages to translate between.

use std::collections::BTreeMap;

use super::folder::{CONFIG, Folder};
use super::special_tokens::Role;
use crate::error::{Error, Result};
use crate::text::frame::Frame;
use crate::text::tokenizer::Conventions;
use crate::text::{Tokenizer, Tokenizers};

/// In the order of their ids, which follow those in `vocab.json`.
const M2M100_CODES: &str = "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa \
    ff fi fr fy ga gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo \
    lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv \
    sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu";
const WMT21_CODES: &str = "en ha is ja cs ru zh de";

#[derive(Clone)]
pub(crate) struct Languages {
    ids: BTreeMap<String, u32>,
    end: u32,
    /// NLLB's `legacy_behaviour` puts the language after the end token instead of first.
    comes_last: bool,
    /// The id of this side's language, once it is set.
    chosen: Option<u32>,
}

impl Languages {
    pub(super) fn m2m100_tokens(folder: &Folder) -> Vec<String> {
        let is_wmt21 = folder.settings["language_codes"] == "wmt21";
        let codes = if is_wmt21 { WMT21_CODES } else { M2M100_CODES };
        codes.split(' ').map(|code| format!("__{code}__")).collect()
    }

    /// `de` is the token `__de__`.
    pub(super) fn of_m2m100(folder: &Folder, library: &tokenizers::Tokenizer) -> Result<Self> {
        Self::new(folder, library, |token| token.strip_prefix("__")?.strip_suffix("__"))
    }

    /// `deu_Latn` is its own token.
    pub(super) fn of_nllb(folder: &Folder, library: &tokenizers::Tokenizer) -> Result<Self> {
        Self::new(folder, library, |token| {
            let (language, script) = token.split_once('_')?;
            (language.len() == 3 && script.len() == 4).then_some(token)
        })
    }

    fn new(
        folder: &Folder,
        library: &tokenizers::Tokenizer,
        code_of: fn(&str) -> Option<&str>,
    ) -> Result<Self> {
        let added = library.get_added_vocabulary().get_vocab().iter();
        Ok(Self {
            ids: added.filter_map(|(token, &id)| Some((code_of(token)?.into(), id))).collect(),
            end: folder.special_id(library, Role::End)?,
            comes_last: folder.flag("legacy_behaviour", false),
            chosen: None,
        })
    }

    fn id(&self, setting: &str, code: &str) -> Result<u32> {
        self.ids.get(code).copied().ok_or_else(|| {
            let start = code.to_lowercase();
            let shared = |known: &str| known.bytes().zip(start.bytes()).take_while(|(a, b)| a == b).count();
            let mut codes: Vec<_> = self.ids.keys().map(String::as_str).collect();
            codes.sort_by_key(|known| std::cmp::Reverse(shared(known)));
            let (count, nearest) = (codes.len(), codes[..codes.len().min(8)].join(", "));
            Error::Setting(format!(
                "{setting} is {code:?}, but must be one of this model's {count} codes, such as {nearest}"
            ))
        })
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

    /// The source is English unless the folder says otherwise.
    pub(super) fn set_stored_languages(&mut self, folder: &Folder) -> Result<()> {
        let english = if folder.is_nllb() { "eng_Latn" } else { "en" };
        let source = folder.settings["src_lang"].as_str().unwrap_or(english);
        let chosen = self.set_languages(Some(source), folder.settings["tgt_lang"].as_str());
        chosen.map(drop).map_err(|error| folder.damaged(CONFIG, error))
    }
}
