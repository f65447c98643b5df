//! Warns once when a model that expects a task prefix or a language tag is given neither.

use wgformer::{TranslateOptions, Translator};

/// The most languages that the warning lists.
const MAX_LANGUAGES: usize = 8;

#[derive(Default)]
pub struct PrefixHint {
    /// Each input should start with one of these. It is empty once there is nothing to warn of.
    prefixes: Vec<String>,
    languages: Vec<String>,
}

impl PrefixHint {
    pub fn new(translator: &Translator, options: &TranslateOptions) -> Self {
        let info = translator.model_info();
        let given = [&options.prefix, &options.target_lang, &info.prefix, &info.target_lang];
        if given.iter().any(|setting| setting.is_some()) || info.input_prefixes.len() < 2 {
            return Self::default();
        }
        Self { prefixes: info.input_prefixes, languages: info.target_languages }
    }

    /// `place` names the text's file and line.
    pub fn check(&mut self, text: &str, place: impl FnOnce() -> String) {
        let text = text.trim();
        let has_prefix = self.prefixes.iter().any(|prefix| text.starts_with(prefix.trim()));
        let Some(example) = self.prefixes.last().filter(|_| !has_prefix && !text.is_empty()) else {
            return;
        };
        let mut remedy = format!("--prefix, such as {example:?}");
        if !self.languages.is_empty() {
            let listed = self.languages[..self.languages.len().min(MAX_LANGUAGES)].join(", ");
            let more = if self.languages.len() > MAX_LANGUAGES { " and others" } else { "" };
            remedy = format!("--target-lang ({listed}{more}) or {remedy}");
        }
        log::warn!(
            "{}: this model chooses its task or language by the start of the text; unless the \
             text says what to do, pass {remedy}",
            place()
        );
        self.prefixes.clear();
    }
}
