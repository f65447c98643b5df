//! What `translate` says of its inputs and outputs besides the results.

use wgformer::{TranslateOptions, Translation, Translator};

use crate::prefix_hint::PrefixHint;
use crate::unknown_text::UnknownText;

pub struct TranslationWarnings<'a> {
    translator: &'a Translator,
    options: &'a TranslateOptions,
    prefix_hint: PrefixHint,
    has_suggested_splitting: bool,
    has_suggested_markup: bool,
    unknown: UnknownText,
}

impl<'a> TranslationWarnings<'a> {
    pub fn new(translator: &'a Translator, options: &'a TranslateOptions) -> Self {
        Self {
            translator,
            options,
            prefix_hint: PrefixHint::new(translator, options),
            has_suggested_splitting: false,
            has_suggested_markup: false,
            unknown: UnknownText::default(),
        }
    }

    /// Suggests each flag at most once. `place` names the text's file and line.
    pub fn suggest_flags(&mut self, text: &str, place: impl Fn() -> String) {
        self.prefix_hint.check(text, &place);
        if !self.has_suggested_splitting && self.translator.suggests_splitting(text, self.options) {
            self.has_suggested_splitting = true;
            log::warn!(
                "{}: it has several sentences; if this model was trained on single ones, pass --split-sentences",
                place()
            );
        }
        if !self.has_suggested_markup && self.translator.suggests_keeping_markup(text, self.options)
        {
            self.has_suggested_markup = true;
            log::warn!(
                "{}: it has tags, placeholders or addresses; to keep them intact, pass --keep-markup",
                place()
            );
        }
    }

    pub fn check(&mut self, translation: &Translation, place: impl Fn() -> String) {
        self.unknown.check_translation(translation, &place);
        if translation.cut_off {
            log::warn!(
                "{}: the output was cut off at its length limit; --max-length sets another",
                place()
            );
        }
        for term in translation.terms.iter().filter(|term| !term.used) {
            log::warn!(
                "{}: the output lacks {:?}, the glossary's term for {:?}",
                place(),
                term.target,
                term.source
            );
        }
    }

    pub fn finish(self) {
        self.unknown.finish();
    }
}
