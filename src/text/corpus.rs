//! Pairs of sentences.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::{Lines, tsv};
use crate::error::{Error, Result};

/// Pairs of a source text and its target.
///
/// Each side is trimmed and its accents composed (NFC). A pair with an empty side is dropped, and
/// the readers say how many were through [`log::warn!`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Corpus {
    pairs: Vec<(String, String)>,
    dropped: usize,
}

impl Corpus {
    /// Reads a file with a source, a tab and a target on each line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_file(path, tsv::pairs(path, Lines::open(path)?)?)
    }

    /// Reads two files in which lines with the same number belong together.
    pub fn read_aligned(sources: impl AsRef<Path>, targets: impl AsRef<Path>) -> Result<Self> {
        let paths = [sources.as_ref(), targets.as_ref()];
        let read = |path| Lines::open(path)?.collect::<Result<Vec<_>>>();
        let (sources, targets) = (read(paths[0])?, read(paths[1])?);
        // Blank lines at the end of one file shift nothing.
        let shared = sources.len().min(targets.len());
        if sources[shared..].iter().chain(&targets[shared..]).any(|line| !line.trim().is_empty()) {
            let (count, other, other_count) = (sources.len(), paths[1].display(), targets.len());
            let problem = format!(
                "it has {count} lines, but {other} has {other_count}; each line needs its partner in the other file"
            );
            return Err(Error::in_file(paths[0], problem));
        }
        Self::from_file(paths[0], sources.into_iter().zip(targets).collect())
    }

    fn from_file(path: &Path, mut pairs: Vec<(String, String)>) -> Result<Self> {
        pairs.retain(|(source, target)| !source.trim().is_empty() || !target.trim().is_empty());
        let found = pairs.len();
        let corpus: Self = pairs.into_iter().collect();
        match (corpus.len(), corpus.dropped) {
            (0, 0) => {
                return Err(Error::in_file(
                    path,
                    "it is empty; a corpus needs at least one pair of sentences",
                ));
            }
            (0, _) => {
                return Err(Error::in_file(
                    path,
                    "every pair has an empty side; a corpus needs both",
                ));
            }
            (_, 0) => {}
            (_, dropped) => log::warn!(
                "{}: dropped {dropped} of {found} pairs, which have an empty side",
                path.display()
            ),
        }
        Ok(corpus)
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    /// The number of pairs that were dropped for an empty side.
    pub fn dropped(&self) -> usize {
        self.dropped
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Each source with its target, in order.
    pub fn pairs(&self) -> impl ExactSizeIterator<Item = (&str, &str)> + Clone {
        self.pairs.iter().map(|(source, target)| (source.as_str(), target.as_str()))
    }
}

impl<S: AsRef<str>, T: AsRef<str>> Extend<(S, T)> for Corpus {
    fn extend<I: IntoIterator<Item = (S, T)>>(&mut self, pairs: I) {
        let tidy = |text: &str| text.trim().nfc().collect::<String>();
        for (source, target) in pairs {
            match (tidy(source.as_ref()), tidy(target.as_ref())) {
                (source, target) if source.is_empty() || target.is_empty() => self.dropped += 1,
                pair => self.pairs.push(pair),
            }
        }
    }
}

impl<S: AsRef<str>, T: AsRef<str>> FromIterator<(S, T)> for Corpus {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(pairs: I) -> Self {
        let mut corpus = Self::default();
        corpus.extend(pairs);
        corpus
    }
}
