//! What `evaluate` and `score` share: they read a corpus, and run a model on its pairs.

use wgformer::{Corpus, Error, TranslateOptions, Translator};

use crate::Failure;
use crate::terminal::log_note;
use crate::unknown_text::place_of_pair;

/// The language flags also choose the columns of a corpus. This withholds them from a model that
/// has no language to choose, and would refuse them.
pub fn keep_model_languages(options: &mut TranslateOptions, translator: &Translator) {
    let info = translator.model_info();
    // With T5, the user's own prefix already says what to do.
    let has_task_prefix = options.prefix.is_some()
        && info.input_prefixes.iter().any(|prefix| !prefix.starts_with(">>"));
    let flags = [
        ("--source-lang", &mut options.source_lang, info.source_languages),
        ("--target-lang", &mut options.target_lang, info.target_languages),
    ];
    for (flag, language, choices) in flags {
        if (choices.is_empty() || has_task_prefix) && language.take().is_some() {
            log_note!("{flag} only chooses from the test set; it does not reach this model");
        }
    }
}

/// Names the file and line of a pair that is too long, in place of its index.
pub fn name_line(error: Error, test_set: &Corpus) -> Failure {
    let Error::TooLong { index, tokens, limit, .. } = error else { return error.into() };
    Failure::BadInput(format!(
        "{}: a side of this pair has {tokens} tokens, and this model reads at most {limit}; split \
         it or remove it",
        place_of_pair(test_set, index)
    ))
}
