//! Translates a document in place.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use super::{TranslateOptions, Translation, Translator};
use crate::error::{Error, Result, note, require};
use crate::text::{Document, language_tag, same_language};

/// Progress is reported after this many texts.
const TEXTS_AT_ONCE: usize = 256;

/// How far [`Translator::translate_document`] has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DocumentProgress<'a> {
    /// The number of texts that are done.
    pub done: usize,
    /// The number of texts that lacked a translation.
    pub total: usize,
    /// The texts that are new since the last report.
    pub texts: &'a [DocumentText],
}

/// One translated text of a document.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DocumentText {
    /// The line at which it starts, counted from 1.
    pub line: usize,
    /// The source, with its markup. An XLIFF file's inline codes are numbered tags.
    pub source: String,
    /// Its translation.
    pub translation: Translation,
}

impl Translator {
    /// Translates each text of a document that has no translation yet, and returns the new document,
    /// to be saved as UTF-8. The new text is marked for review, where the format has such a mark.
    ///
    /// `keep_markup` and `split_sentences` are always on. If the model has languages to choose from,
    /// they default to those that the document states.
    ///
    /// ```no_run
    /// use std::ops::ControlFlow;
    /// use wgformer::{Document, TranslateOptions, Translator};
    ///
    /// let translator = Translator::load("Helsinki-NLP/opus-mt-en-de")?;
    /// let document = Document::open("app.po")?;
    /// let options = TranslateOptions::default();
    /// let translated = translator.translate_document(&document, &options, |_| ControlFlow::Continue(()))?;
    /// std::fs::write("de.po", translated)?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Cancelled`] if `on_progress` breaks.
    pub fn translate_document(
        &self,
        document: &Document,
        options: &TranslateOptions,
        mut on_progress: impl FnMut(DocumentProgress) -> ControlFlow<()>,
    ) -> Result<String> {
        require!(
            options.n_best.unwrap_or(1) == 1,
            "a document has room for one translation; drop `n_best`"
        );
        let texts = document.texts();
        let (options, language) = self.options_for(document, options);
        // Each text is translated once, so that its repeats agree.
        let mut known = HashMap::<&str, Translation>::new();
        let mut seen = HashSet::new();
        let mut done = 0;
        for texts_now in texts.chunks(TEXTS_AT_ONCE) {
            let new = Vec::from_iter(texts_now.iter().filter(|(_, text)| seen.insert(text)));
            let sources = Vec::from_iter(new.iter().map(|(_, text)| *text));
            let translations = self.translate(&sources, &options).map_err(|error| match error {
                Error::TooLong { index, tokens, limit } => {
                    let problem =
                        format!("a text has {tokens} tokens, and the model reads at most {limit}");
                    Error::at_line(document.name(), new[index].0, problem)
                }
                other => other,
            })?;
            known.extend(sources.into_iter().zip(translations));
            done += texts_now.len();
            let report = |&(line, text): &(usize, &str)| DocumentText {
                line,
                source: text.into(),
                translation: known[text].clone(),
            };
            let reports = Vec::from_iter(texts_now.iter().map(report));
            if on_progress(DocumentProgress { done, total: texts.len(), texts: &reports })
                .is_break()
            {
                return Err(Error::Cancelled);
            }
        }
        if document.was_converted() {
            note!(
                "{}: its translation is in UTF-8 with line feeds, which it was not",
                document.name().display()
            );
        }
        let translations = Vec::from_iter(texts.iter().map(|(_, text)| known[text].text.as_str()));
        Ok(document.with_translations(&translations, language.as_deref()))
    }

    /// The options with the document's languages, and the tag of the target language if it is known.
    fn options_for(
        &self,
        document: &Document,
        options: &TranslateOptions,
    ) -> (TranslateOptions, Option<String>) {
        let info = self.model_info();
        let name = document.name().display();
        let mut options =
            options.clone().keep_markup(true).split_sentences(info.encoder_layers > 0);
        // With T5, a prefix already says what to do.
        let has_task = options.prefix.is_some() && !info.input_prefixes.is_empty();
        let [source, target] = document.languages();
        let sides = [
            ("source", source, &mut options.source_lang, info.source_lang, info.source_languages),
            ("target", target, &mut options.target_lang, info.target_lang, info.target_languages),
        ];
        let mut language = None;
        for (side, stated, given, stored, choices) in sides {
            let only_choice = choices.first().filter(|_| choices.len() == 1).cloned();
            language = given.clone().or(stored).or(only_choice);
            match (stated, &language) {
                (Some(stated), Some(used)) if !same_language(stated, used) => {
                    log::warn!(
                        "{name}: it states the {side} language {stated:?}, and the model's is {used:?}"
                    );
                }
                (Some(stated), None) if !choices.is_empty() && !has_task => {
                    note!("{name}: taking the {side} language {stated:?} from it");
                    let choice = choices.iter().find(|choice| same_language(choice, stated));
                    *given = Some(choice.map_or(stated, String::as_str).into());
                }
                _ => {}
            }
        }
        (options, language.as_deref().map(language_tag))
    }
}
