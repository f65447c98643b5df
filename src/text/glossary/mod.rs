//! Glossaries: terms and their required translations.

#[cfg(not(target_family = "wasm"))]
mod tbx;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Terms, each with the translation that it must get. A clone is cheap.
///
/// A term matches whole words, and the longest match wins. A capital in a term matches only a
/// capital, and a small letter matches either. A term that maps to itself is not translated.
///
/// ```
/// use wgformer::{Glossary, TranslateOptions};
///
/// let glossary: Glossary = [("pull request", "Änderungsvorschlag"), ("Rust", "Rust")].into_iter().collect();
/// let options = TranslateOptions::default().glossary(glossary);
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(String, String)>", into = "Vec<(String, String)>")]
pub struct Glossary(Arc<Index>);

#[derive(Default)]
struct Index {
    entries: Vec<Entry>,
    /// The entries that start with each word, in lower case.
    by_first_word: HashMap<String, Vec<usize>>,
}

struct Entry {
    source: String,
    target: String,
    words: Vec<String>,
}

/// One occurrence of a glossary's term in a text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GlossaryTerm {
    /// The term, as the glossary has it.
    pub source: String,
    /// Its required translation.
    pub target: String,
    /// Whether the translation has it.
    pub used: bool,
}

impl Glossary {
    /// Reads a TBX file, or any file of pairs that a [`Corpus`](crate::Corpus) reads, such as CSV or
    /// TSV. `options` choose the columns or the languages.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(
        path: impl AsRef<std::path::Path>,
        options: &crate::CorpusOptions,
    ) -> crate::Result<Self> {
        let path = path.as_ref();
        let is_xml = |name| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(name));
        if is_xml("tbx") || is_xml("xml") {
            return Ok(tbx::read(path, options)?.into());
        }
        let mut pairs = crate::Corpus::open_with(&[path], options)?.pairs();
        if let Err(crate::Error::File { problem, .. }) = &mut pairs
            && problem.contains("`columns`")
        {
            *problem += "; or head the two columns \"source\" and \"target\"";
        }
        Ok(pairs?.into())
    }

    /// The terms in a text, in order. They do not overlap, and none is marked as used.
    pub(crate) fn find(&self, text: &str) -> Vec<(Range<usize>, GlossaryTerm)> {
        let Index { entries, by_first_word } = &*self.0;
        let (ranges, words): (Vec<_>, Vec<_>) = words_of(text).unzip();
        let mut matches = Vec::new();
        for (start, word) in words.iter().enumerate() {
            for entry in by_first_word.get(&word.to_lowercase()).into_iter().flatten() {
                let entry = &entries[*entry];
                let span = start..start + entry.words.len();
                let fits = |found: &[String]| {
                    entry.words.iter().zip(found).all(|(a, b)| word_matches(a, b))
                };
                if words.get(span.clone()).is_some_and(fits) {
                    matches.push((span, entry));
                }
            }
        }
        // Of `Apple` and `apple`, the first is the more exact.
        let capitals = |entry: &Entry| entry.source.matches(char::is_uppercase).count();
        matches.sort_by_key(|(span, entry)| {
            std::cmp::Reverse((span.len(), entry.source.len(), capitals(entry)))
        });
        let mut is_taken = vec![false; words.len()];
        matches.retain(|(span, _)| {
            let is_free = !is_taken[span.clone()].contains(&true);
            if is_free {
                is_taken[span.clone()].fill(true);
            }
            is_free
        });
        matches.sort_by_key(|(span, _)| span.start);
        let term = |(span, entry): (Range<usize>, &Entry)| {
            let term = GlossaryTerm {
                source: entry.source.clone(),
                target: entry.target.clone(),
                used: false,
            };
            (ranges[span.start].start..ranges[span.end - 1].end, term)
        };
        matches.into_iter().map(term).collect()
    }
}

/// Runs of letters and digits, and single other characters. In a script without spaces, each
/// character is a word.
fn words_of(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let unspaced =
            r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー";
        Regex::new(&format!(r"[\w--[{unspaced}]]+|\S")).expect("the pattern is valid")
    });
    WORD.find_iter(text).map(|word| (word.range(), word.as_str().replace('’', "'").nfc().collect()))
}

fn word_matches(term: &str, found: &str) -> bool {
    let same = |(wanted, found): (char, char)| wanted == found || found.to_lowercase().eq([wanted]);
    term.chars().count() == found.chars().count() && term.chars().zip(found.chars()).all(same)
}

/// Leaves out a pair with an empty side, and any later translation of a term, with a warning.
impl<S: AsRef<str>, T: AsRef<str>> FromIterator<(S, T)> for Glossary {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(pairs: I) -> Self {
        let mut index = Index::default();
        let mut known = HashMap::new();
        let mut ignored = Vec::new();
        let tidy = |text: &str| {
            Vec::from_iter(text.split_whitespace()).join(" ").nfc().collect::<String>()
        };
        for (source, target) in pairs {
            let (source, target) = (tidy(source.as_ref()), tidy(target.as_ref()));
            let words = Vec::from_iter(words_of(&source).map(|(_, word)| word));
            match known.get(&words) {
                Some(first) if *first == target => {}
                None if !words.is_empty() && !target.is_empty() => {
                    known.insert(words.clone(), target.clone());
                    let list = index.by_first_word.entry(words[0].to_lowercase()).or_default();
                    list.push(index.entries.len());
                    index.entries.push(Entry { source, target, words });
                }
                _ => ignored.push((source, target)),
            }
        }
        if let Some((source, target)) = ignored.first() {
            log::warn!(
                "ignoring {} of the glossary's entries, which repeat an earlier term or have an empty \
                 side; the first gives {source:?} as {target:?}",
                ignored.len()
            );
        }
        Self(Arc::new(index))
    }
}

impl From<Vec<(String, String)>> for Glossary {
    fn from(pairs: Vec<(String, String)>) -> Self {
        pairs.into_iter().collect()
    }
}

impl From<Glossary> for Vec<(String, String)> {
    fn from(glossary: Glossary) -> Self {
        glossary
            .0
            .entries
            .iter()
            .map(|entry| (entry.source.clone(), entry.target.clone()))
            .collect()
    }
}

impl std::fmt::Debug for Glossary {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Glossary({} terms)", self.0.entries.len())
    }
}
