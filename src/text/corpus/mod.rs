//! Parallel corpora: pairs of texts, streamed from files or held in memory.

mod files;
mod options;
mod summary;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use self::files::{CorpusFile, Source};
pub use self::options::CorpusOptions;
pub use self::summary::CorpusSummary;
use self::summary::{RowCounter, trim};
use crate::error::{Error, Result};

/// Pairs of a source text and its target, in files or in memory.
///
/// Files are read again on each iteration, so a corpus of any size takes little memory. Each side is
/// trimmed and its accents composed (NFC), and a pair with an empty side is dropped. The first
/// visit logs how a file was understood, and warns of what was dropped.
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

impl Part {
    fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Files(source) => source.paths(),
            Self::Memory(_) => Vec::new(),
        }
    }
}

impl Corpus {
    /// Opens a TSV, CSV, JSON, JSON Lines, TMX, XLIFF or PO file, which may be compressed with gzip.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(&[path], &CorpusOptions::default())
    }

    /// Opens one such file, or two in which lines with the same number belong together. A pipe is
    /// copied to a temporary file. Most errors in a file show only when its pairs are read.
    #[cfg(not(target_family = "wasm"))]
    pub fn open_with(paths: &[impl AsRef<Path>], options: &CorpusOptions) -> Result<Self> {
        crate::error::require!(
            (1..=2).contains(&paths.len()),
            "a corpus is one file, or two line-aligned files with the source first"
        );
        let files = paths.iter().map(|path| CorpusFile::open(path.as_ref()));
        Self::of_files(files.collect::<Result<_>>()?, options)
    }

    /// Reads the contents of one such file from memory. `name` is for messages, and its extension
    /// tells the format.
    pub fn from_bytes(
        name: impl AsRef<Path>,
        bytes: Vec<u8>,
        options: &CorpusOptions,
    ) -> Result<Self> {
        Self::of_files(vec![CorpusFile::from_bytes(name.as_ref(), bytes)], options)
    }

    fn of_files(files: Vec<CorpusFile>, options: &CorpusOptions) -> Result<Self> {
        Ok(Self { parts: vec![Arc::new(Part::Files(Box::new(Source::new(files, options)?)))] })
    }

    /// Appends the pairs of `other`.
    pub fn append(&mut self, other: Corpus) {
        self.parts.extend(other.parts);
    }

    /// Calls `visit` with each source and target, always in the same order. Stops at an error.
    ///
    /// # Errors
    /// [`Error::File`] for a file that is malformed, is ambiguous or has no pair.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&str, &str) -> std::result::Result<(), E>,
    ) -> std::result::Result<CorpusSummary, E> {
        self.for_each_located(|_, _, source, target| visit(source, target))
    }

    /// Like [`Self::for_each`], and also passes each pair's part and line.
    fn for_each_located<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&Part, usize, &str, &str) -> std::result::Result<(), E>,
    ) -> std::result::Result<CorpusSummary, E> {
        let mut summary = CorpusSummary::default();
        for part in &self.parts {
            let mut counter = RowCounter::default();
            let mut on_row = |line, source: Option<&str>, target: Option<&str>| match counter.keep(
                line,
                source.map(trim),
                target.map(trim),
            ) {
                Some((source, target)) => visit(part, line, &to_nfc(source), &to_nfc(target)),
                None => Ok(()),
            };
            match &**part {
                Part::Memory(pairs) => {
                    for (source, target) in pairs {
                        on_row(0, Some(source), Some(target))?;
                    }
                }
                Part::Files(source) => {
                    source.read(&mut on_row)?;
                    source.finish(&counter)?;
                }
            }
            summary.pairs += counter.summary.pairs;
            summary.dropped += counter.summary.dropped;
            summary.blank += counter.summary.blank;
        }
        Ok(summary)
    }

    /// The file and line of the pair with this index, counted from 0 among the pairs that are kept.
    /// For two line-aligned files it names the first. It reads the corpus again, so it is meant for
    /// error messages. Returns `None` for a pair in memory, and past the last pair.
    pub fn locate(&self, index: usize) -> Result<Option<(PathBuf, usize)>> {
        let mut indices = 0..;
        let mut found = None;
        self.for_each_located::<Error>(|part, line, _, _| {
            if indices.next() == Some(index) {
                found = part.paths().first().map(|&path| (path.into(), line));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The files that it reads.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        self.parts.iter().flat_map(|part| part.paths()).collect()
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

fn to_nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}
