//! Tells text from metadata, such as ids, scores and labels, by a sample of a column's values.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::names;
use crate::text::language;

/// How much of each value is kept.
const KEPT_CHARACTERS: usize = 40;
const SENTENCE_ENDS: [char; 11] = ['.', '!', '?', '…', '。', '！', '？', '؟', '۔', '।', '։'];
const CLOSING_MARKS: [char; 11] = ['"', '\'', ')', '”', '“', '’', '»', '«', '」', '）', ' '];
/// What spreadsheets and data frames write in place of a number.
const MISSING_NUMBERS: [&str; 10] =
    ["NaN", "nan", "inf", "-inf", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];

/// What one value looks like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// A number, a date or a time.
    Number,
    /// An id, a key, a path or a URL, or a JSON value that is not a string.
    Identifier,
    /// One ASCII word, which may be text or a label.
    Word,
    /// Other text of a few words.
    Phrase,
    /// Text that ends as a sentence does, or has five words or more.
    Sentence,
}

impl Shape {
    pub fn of(value: &str) -> Self {
        let has_digit = value.contains(|each: char| each.is_ascii_digit());
        let is_numeric = |each: char| each.is_ascii_digit() || "+-.,:/% eETZ".contains(each);
        if (has_digit && value.chars().all(is_numeric)) || MISSING_NUMBERS.contains(&value) {
            Self::Number
        } else if value.trim_end_matches(CLOSING_MARKS).ends_with(SENTENCE_ENDS)
            || value.split_whitespace().nth(4).is_some()
        {
            Self::Sentence
        } else if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            Self::Phrase
        } else if has_digit || value.contains(['_', '/', '@', '.']) {
            Self::Identifier
        } else {
            Self::Word
        }
    }
}

/// A column of a table, or a key of JSON records.
#[derive(Default)]
pub(super) struct Column {
    /// Empty if there is no header.
    pub name: String,
    /// The start and the shape of each sampled value that is not empty.
    values: Vec<(String, Shape)>,
    /// The hash of each different value.
    distinct: HashSet<u64>,
}

impl Column {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn push(&mut self, value: &str) {
        self.push_as(value, Shape::of(value));
    }

    pub fn push_as(&mut self, value: &str, shape: Shape) {
        if !value.is_empty() {
            self.distinct.insert(xxh3_64(value.as_bytes()));
            self.values.push((value.chars().take(KEPT_CHARACTERS).collect(), shape));
        }
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn example(&self) -> &str {
        self.values.first().map_or("", |(value, _)| value)
    }

    /// Whether there are values, and at least `percent` of them pass the test.
    pub fn has_share(&self, percent: usize, test: impl Fn(&str, Shape) -> bool) -> bool {
        let passing = self.values.iter().filter(|(value, shape)| test(value, *shape)).count();
        passing > 0 && 100 * passing >= percent * self.len()
    }

    pub fn is_constant(&self) -> bool {
        self.len() > 1 && self.distinct.len() == 1
    }

    pub fn has_numbers(&self) -> bool {
        self.has_share(80, |_, shape| shape == Shape::Number)
    }

    /// Whether it holds numbers, identifiers, or phrases with a digit such as `3 May`.
    pub fn has_identifiers(&self) -> bool {
        self.has_share(80, |value, shape| match shape {
            Shape::Number | Shape::Identifier => true,
            Shape::Phrase => value.contains(|each: char| each.is_ascii_digit()),
            Shape::Word | Shape::Sentence => false,
        })
    }

    pub fn has_sentences(&self) -> bool {
        self.has_share(90, |_, shape| shape == Shape::Sentence)
    }

    pub fn has_no_sentence(&self) -> bool {
        self.has_share(100, |_, shape| shape != Shape::Sentence)
    }

    pub fn has_single_words(&self) -> bool {
        self.has_share(80, |_, shape| matches!(shape, Shape::Word | Shape::Identifier))
    }

    pub fn has_language_codes(&self) -> bool {
        self.has_share(100, |value, shape| {
            let first = value.split(['-', '_']).next().unwrap_or_default();
            matches!(shape, Shape::Word | Shape::Identifier)
                && first.len() <= 3
                && language::code(&first.to_lowercase()).is_some()
        })
    }

    /// Whether it has a few short values that repeat, as a domain or a category does.
    pub fn has_labels(&self) -> bool {
        let repeats = match self.distinct.len() {
            1 => self.len() >= 3,
            distinct => self.len() >= 5 * distinct,
        };
        repeats && self.has_no_sentence()
    }

    /// Whether it is clearly running text: mostly sentences, or phrases of several words.
    pub fn is_prose(&self) -> bool {
        let is_prose = |value: &str, shape| match shape {
            Shape::Sentence => true,
            // Chinese, Japanese and Thai have no spaces, and take three bytes a character.
            Shape::Phrase => value.contains(' ') || value.len() == 3 * value.chars().count(),
            _ => false,
        };
        self.has_share(50, is_prose) && !self.has_labels()
    }

    /// Whether its values, or its name where they leave a doubt, show that it is not text.
    pub fn is_metadata(&self) -> bool {
        self.has_identifiers()
            || self.has_language_codes()
            || (names::is_metadata_name(&self.name) && !self.is_prose())
    }
}
