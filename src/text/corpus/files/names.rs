//! Picks the source and the target among a header's names or a JSON object's keys.

use crate::text::corpus::options::CorpusOptions;
use crate::text::language;

const SOURCE_WORDS: &str = "source src input original question prompt quelle ausgangstext 原文";
const TARGET_WORDS: &str = "target tgt trg output translation translated reference answer response \
    completion summary ziel zieltext übersetzung traduction cible 译文";
const OTHER_WORDS: &str = "text sentence segment word pronunciation phonemes article document";
/// Languages' codes that are far more often something else, unless the user names them.
const NOT_LANGUAGES: &str = "id cat he";

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}

pub(super) fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// The column that the user gave by number, counted from 0.
pub(super) fn number(column: &str) -> Option<usize> {
    column.trim().parse::<usize>().ok()?.checked_sub(1)
}

/// Names from a file, fit for a message.
pub(super) fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let show =
        |name: &str| format!("`{}`", name.chars().take(40).collect::<String>().escape_debug());
    let mut names: Vec<_> = names.into_iter().take(31).map(|name| show(name.as_ref())).collect();
    if let Some(last) = names.get_mut(30) {
        *last = "and more".into();
    }
    names.join(", ")
}

/// A name's words in lower case, less a region or script at its end, as in `en-US` or `text (GB)`.
fn words(name: &str) -> Vec<String> {
    let name = name.trim().to_lowercase();
    let split = |name: &str| name.split([' ', '_', '-']).map(String::from).collect::<Vec<_>>();
    match name.split_once(['-', '_', '(']) {
        Some((language, region)) if is_language(language.trim()) && region.len() <= 4 => {
            vec![language.trim().into()]
        }
        _ => split(&name.replace(['(', ')'], "")),
    }
}

fn is_language(word: &str) -> bool {
    language::code(word).is_some() && !has(NOT_LANGUAGES, word)
}

/// The language that a name such as `German` or `text_de` holds.
fn language(name: &str) -> Option<&'static str> {
    let words = words(name);
    language::code(words.iter().find(|word| is_language(word)).filter(|_| is_usual(&words))?)
}

/// Short codes are words too, so two of them (`de it`) are a phrase and not a name.
fn is_usual(words: &[String]) -> bool {
    let is_plain = |word: &String| {
        let word = word.trim_end_matches(['1', '2']);
        [SOURCE_WORDS, TARGET_WORDS, OTHER_WORDS].iter().any(|list| has(list, word))
    };
    let mut others = words.iter().filter(|word| !is_plain(word));
    others.next().is_none_or(|word| is_language(word)) && others.next().is_none()
}

fn is_in_language(name: &str, wanted: &str) -> bool {
    let primary = language::primary(wanted);
    language(name).is_some_and(|code| code == primary)
        || [language::normalize(wanted), primary].contains(&language::normalize(name))
}

/// Whether people call a column of text so.
pub(super) fn is_column_name(name: &str, options: &CorpusOptions) -> bool {
    let mut wanted = [&options.source_lang, &options.target_lang].into_iter().flatten();
    (1..=40).contains(&name.len())
        && (is_usual(&words(name)) || wanted.any(|wanted| is_in_language(name, wanted)))
}

fn text_columns(names: &[&str], options: &CorpusOptions) -> Vec<usize> {
    (0..names.len()).filter(|&index| is_column_name(names[index], options)).collect()
}

/// Passes over columns such as `id`.
pub(super) fn first_two(names: &[&str], options: &CorpusOptions) -> Option<[usize; 2]> {
    text_columns(names, options).first_chunk().copied()
}

/// The same, where no third could be meant.
pub(super) fn only_two(names: &[&str], options: &CorpusOptions) -> Option<[usize; 2]> {
    if names.len() == 2 { Some([0, 1]) } else { text_columns(names, options).try_into().ok() }
}

pub(super) fn has_roles<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    by_role(&names.collect::<Vec<_>>()).is_some()
}

/// The columns that the options or the names themselves call source and target, if any do.
pub(super) fn choose(
    names: &[&str],
    options: &CorpusOptions,
) -> Result<Option<[usize; 2]>, String> {
    if let Some([source, target]) = &options.columns {
        return Ok(Some([by_column(names, source)?, by_column(names, target)?]));
    }
    Ok(by_language(names, options)?.or_else(|| by_role(names)))
}

fn by_column(names: &[&str], column: &str) -> Result<usize, String> {
    let found = match number(column) {
        Some(index) => Some(index).filter(|&index| index < names.len()),
        None => names.iter().position(|name| same(name, column)),
    };
    found.ok_or_else(|| match number(column) {
        Some(_) => format!("it has no column {column}, but only {}", names.len()),
        None if names.iter().all(|name| name.is_empty()) => {
            format!("no header row names a column `{column}`; give `columns` numbers from 1")
        }
        None => format!("it has no column `{column}`, but only {}", quoted(names)),
    })
}

fn by_role(names: &[&str]) -> Option<[usize; 2]> {
    // The earlier word in a list is the surer.
    let find = |list: &str| {
        list.split_whitespace().find_map(|role| {
            names.iter().position(|name| {
                let words = if (1..=40).contains(&name.len()) { words(name) } else { Vec::new() };
                words.iter().any(|word| word == role) && is_usual(&words)
            })
        })
    };
    Some([find(SOURCE_WORDS)?, find(TARGET_WORDS)?]).filter(|[source, target]| source != target)
}

fn by_language(names: &[&str], options: &CorpusOptions) -> Result<Option<[usize; 2]>, String> {
    let columns = text_columns(names, options);
    let listed = || quoted(columns.iter().map(|&index| names[index]));
    let is_by_language =
        columns.iter().filter(|&&index| language(names[index]).is_some()).count() > 1;
    let find = |wanted: &Option<String>| {
        let Some(wanted) = wanted else { return Ok(None) };
        let those = |is_meant: &dyn Fn(&str) -> bool| {
            columns.iter().copied().filter(|&index| is_meant(names[index])).collect::<Vec<_>>()
        };
        let exact = those(&|name| language::normalize(name) == language::normalize(wanted));
        match (&exact[..], &those(&|name| is_in_language(name, wanted))[..]) {
            ([index, ..], _) | (_, [index]) => Ok(Some(*index)),
            (_, []) if !is_by_language => Ok(None),
            _ => Err(format!(
                "it has {}, and no single one is `{wanted}`; name two with `columns`",
                listed()
            )),
        }
    };
    let other = |known| match columns[..] {
        [first, second] => Ok(if first == known { second } else { first }),
        _ => Err(format!("it has {}; choose with both `source_lang` and `target_lang`", listed())),
    };
    Ok(match (find(&options.source_lang)?, find(&options.target_lang)?) {
        (Some(source), Some(target)) => Some([source, target]).filter(|_| source != target),
        _ if columns.len() < 2 => None,
        (Some(source), None) => Some([source, other(source)?]),
        (None, Some(target)) => Some([other(target)?, target]),
        (None, None) => None,
    })
}
