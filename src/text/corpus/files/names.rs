//! What the name of a column or a JSON key says about its contents.

use crate::text::corpus::options::CorpusOptions;
use crate::text::language::{self, same_language};

/// In these two lists, an earlier word is a surer sign than a later one.
pub(super) const SOURCE_WORDS: &str = "source src input original question prompt instruction term \
    quelle ausgangstext origen fuente источник оригинал 原文 원문";
pub(super) const TARGET_WORDS: &str = "target tgt trg output translation translated reference \
    answer response completion summary ziel zieltext übersetzung traduction cible traducción \
    destino tradução traduzione vertaling tłumaczenie перевод 译文 翻译 訳文 翻訳 번역";
const TEXT_WORDS: &str = "text sentence segment word pronunciation phonemes article document";
const ID_WORDS: &str = "id idx index key no nr # uuid url score date";
const LABEL_WORDS: &str = "label category class domain split lang language";
/// The names of a column that a classifier learns, the surest first.
pub(super) const CLASS_WORDS: &str = "label labels class category intent sentiment topic target";
/// Language codes that are far more often something else, unless the user asks for that language.
const NOT_LANGUAGES: &str = "id cat he no to is an as be my or so am run sun";
const MAX_NAME_BYTES: usize = 40;

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each == word)
}

pub(super) fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// The index, from 0, of a column that the user gave as a number from 1.
pub(super) fn number(column: &str) -> Option<usize> {
    column.trim().parse::<usize>().ok()?.checked_sub(1)
}

/// Lists names from a file for a message: quoted, escaped and cut to a readable length.
pub(super) fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |name: &str| format!("{:?}", name.chars().take(40).collect::<String>());
    let mut names: Vec<_> = names.into_iter().take(31).map(|name| quote(name.as_ref())).collect();
    if let Some(last) = names.get_mut(30) {
        *last = "and more".into();
    }
    names.join(", ")
}

/// The words of a name, in lower case. A tag such as `en-US` is one word, and so is a language name
/// such as `Scottish Gaelic`. A long text has none, since it is not a name.
fn words(name: &str) -> Vec<String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Vec::new();
    }
    let name = name.trim().to_lowercase().replace(" (", "-").replace(['(', ')'], "");
    let mut parts = name.split(['-', '_']);
    let is_subtag = |part: &str| part.len() <= 4 && !has(TEXT_WORDS, part) && !is_role(part);
    if parts.next().is_some_and(is_language) && parts.all(is_subtag) {
        return vec![name];
    }
    name.split([' ', '_', '-']).map(String::from).collect()
}

fn is_role(word: &str) -> bool {
    has(SOURCE_WORDS, word) || has(TARGET_WORDS, word)
}

fn is_language(word: &str) -> bool {
    let first = word.split(['-', '_']).next().unwrap_or_default();
    language::code(first).is_some() && (first != word || !has(NOT_LANGUAGES, word))
}

/// The words of a name that is made of known words and at most one language, as `source_text` and
/// `text_de` are. Short codes are words too, so two of them (`de it`) are a phrase and not a name.
fn known_words(name: &str) -> Option<Vec<String>> {
    let mut words = words(name);
    for word in &mut words {
        word.truncate(word.trim_end_matches(['1', '2']).len());
    }
    let mut others = words.iter().filter(|word| !is_role(word) && !has(TEXT_WORDS, word));
    let is_known = others.next().is_none_or(|word| is_language(word)) && others.next().is_none();
    (is_known && !words.is_empty()).then_some(words)
}

/// Whether a name is made of known words, one of which is in `list`.
pub(super) fn has_word(name: &str, list: &str) -> bool {
    known_words(name).is_some_and(|words| words.iter().any(|word| has(list, word)))
}

/// The language in a name such as `German`, `zh-TW` or `text_de`.
pub(super) fn language(name: &str) -> Option<String> {
    known_words(name)?.into_iter().find(|word| is_language(word))
}

pub(super) fn is_in_language(name: &str, wanted: &str) -> bool {
    let is_tag = name.len() <= MAX_NAME_BYTES && !name.contains(' ');
    match language(name) {
        Some(language) => same_language(&language, wanted),
        None => is_tag && same_language(name, wanted),
    }
}

/// Whether this is a usual name for a column of text, or a language that the user asked for.
pub(super) fn is_text_name(name: &str, options: &CorpusOptions) -> bool {
    let mut wanted = [&options.source_lang, &options.target_lang].into_iter().flatten();
    known_words(name).is_some() || wanted.any(|wanted| is_in_language(name, wanted))
}

fn ends_with_word(name: &str, list: &str) -> bool {
    let name = name.trim().trim_end_matches('.').to_lowercase();
    let last = name.rsplit([' ', '_', '-']).next().unwrap_or_default();
    name.split([' ', '_', '-']).count() <= 2 && has(list, last)
}

/// Whether this is a name such as `id`, `doc_id` or `score`.
pub(super) fn is_id_name(name: &str) -> bool {
    ends_with_word(name, ID_WORDS)
}

/// Whether this is the name of an id, or of a label such as `domain` or `source_lang`.
pub(super) fn is_metadata_name(name: &str) -> bool {
    is_id_name(name) || ends_with_word(name, LABEL_WORDS)
}
