//! Pairs of sentences, streamed from the files in which people keep them.
//!
//! Each format is read in two steps. A *survey* settles what the file leaves open, such as its
//! separator or languages, and says what it chose. It runs once, and gives a layout. *Reading* then
//! follows that layout in silence, as often as the corpus is visited.

mod aligned;
mod csv;
mod file;
mod format;
mod json_lines;
mod languages;
mod names;
mod rows;
mod source;
mod table;
mod tmx;
mod tmx_units;
mod tsv;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use self::source::Source;
use crate::error::{Error, Result};

/// Which texts of a file are the source and the target.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CorpusOptions {
    /// The source's column and the target's: numbers from 1, names in a header row, JSON keys or
    /// TMX languages. They beat the languages below.
    pub columns: Option<[String; 2]>,
    /// The source's language, for a file that labels its texts by language.
    pub source_lang: Option<String>,
    /// The target's language, likewise.
    pub target_lang: Option<String>,
}

/// What a visit to a [`Corpus`] found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CorpusSummary {
    /// The pairs that were visited.
    pub pairs: usize,
    /// The pairs that were dropped, because one side is empty or missing.
    pub dropped: usize,
    /// The rows among the pairs that were passed over, because both sides are empty.
    pub blank: usize,
}

/// Pairs of a source text and its target, in files or in memory.
///
/// Files are read afresh on each visit, so a corpus of any size takes little memory. Each side is
/// trimmed and its accents composed (NFC), and a pair with an empty side is dropped. The first
/// visit tells through [`log::warn!`] how a file was understood, and what was dropped.
///
/// ```no_run
/// let corpus = wgformer::Corpus::open("memory.tmx")?;
/// for (source, target) in corpus.pairs()? {
///     println!("{source} => {target}");
/// }
/// # Ok::<(), wgformer::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Corpus {
    parts: Vec<Arc<Part>>,
}

#[derive(Debug)]
enum Part {
    Files(Box<Source>),
    Memory(Vec<(String, String)>),
}

impl Corpus {
    /// Opens a TSV, CSV, JSON Lines or TMX file, which may be packed with gzip.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(&[path], &CorpusOptions::default())
    }

    /// Opens one such file, or two in which lines with the same number belong together. A pipe is
    /// copied to a temporary file. Most faults in a file show only when it is visited.
    pub fn open_with(paths: &[impl AsRef<Path>], options: &CorpusOptions) -> Result<Self> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        Ok(Self { parts: vec![Arc::new(Part::Files(Box::new(Source::open(&paths, options)?)))] })
    }

    /// Puts the pairs of `other` after these.
    pub fn append(&mut self, other: Corpus) {
        self.parts.extend(other.parts);
    }

    /// Hands `visit` each source with its target, always in the same order, until it fails.
    ///
    /// # Errors
    /// [`Error::File`] for a file that is malformed, is ambiguous or has no pair.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&str, &str) -> std::result::Result<(), E>,
    ) -> std::result::Result<CorpusSummary, E> {
        let mut summary = CorpusSummary::default();
        for part in &self.parts {
            let mut tally = Tally::default();
            let mut take = |line, source: Option<&str>, target: Option<&str>| {
                let kept = tally.keep(line, source.map(trim), target.map(trim));
                kept.map_or(Ok(()), |(source, target)| visit(&composed(source), &composed(target)))
            };
            match &**part {
                Part::Memory(pairs) => {
                    pairs
                        .iter()
                        .try_for_each(|(source, target)| take(0, Some(source), Some(target)))?;
                }
                Part::Files(source) => {
                    source.read(&mut take)?;
                    source.conclude(&tally)?;
                }
            }
            summary.pairs += tally.summary.pairs;
            summary.dropped += tally.summary.dropped;
            summary.blank += tally.summary.blank;
        }
        Ok(summary)
    }

    /// Reads every pair into memory.
    pub fn pairs(&self) -> Result<Vec<(String, String)>> {
        let mut pairs = Vec::new();
        self.for_each::<Error>(|source, target| {
            pairs.push((source.into(), target.into()));
            Ok(())
        })?;
        Ok(pairs)
    }
}

impl<S: AsRef<str>, T: AsRef<str>> FromIterator<(S, T)> for Corpus {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(pairs: I) -> Self {
        let own = |(source, target): (S, T)| (source.as_ref().into(), target.as_ref().into());
        Self { parts: vec![Arc::new(Part::Memory(pairs.into_iter().map(own).collect()))] }
    }
}

/// What a reader hands each row to: its line, its source and its target. A row that lacks a side
/// counts as dropped, and one with two empty sides as blank.
type Take<'a, E> =
    &'a mut dyn FnMut(usize, Option<&str>, Option<&str>) -> std::result::Result<(), E>;

#[derive(Default)]
struct Tally {
    summary: CorpusSummary,
    first_dropped_line: Option<usize>,
    /// Those at the end of a file are not among the pairs, so they wait here for the next one.
    blank_since_last_pair: usize,
}

impl Tally {
    fn keep<'a>(
        &mut self,
        line: usize,
        source: Option<&'a str>,
        target: Option<&'a str>,
    ) -> Option<(&'a str, &'a str)> {
        match source.zip(target) {
            Some(("", "")) => self.blank_since_last_pair += 1,
            Some((source, target)) if !source.is_empty() && !target.is_empty() => {
                self.summary.pairs += 1;
                self.summary.blank += std::mem::take(&mut self.blank_since_last_pair);
                return Some((source, target));
            }
            _ => {
                self.summary.dropped += 1;
                self.first_dropped_line.get_or_insert(line);
            }
        }
        None
    }
}

/// Joining files with `cat` leaves their byte-order marks at the start of lines.
fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}
