//! One file or two line-aligned ones, and their detected layout.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::file::CorpusFile;
use super::format::{Format, check_plain_lines};
use super::{aligned, bilingual, dialect, json, table, tmx};
use crate::error::{Error, Result, require};
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::{CorpusSummary, OnRow, RowCounter};

#[derive(Debug)]
pub(in crate::text::corpus) struct Source {
    files: Vec<CorpusFile>,
    /// `None` for two line-aligned files.
    format: Option<Format>,
    options: CorpusOptions,
    layout: Mutex<Option<Layout>>,
    has_been_read: AtomicBool,
}

#[derive(Clone, Debug)]
enum Layout {
    Aligned(aligned::Layout),
    Table(table::Layout),
    Json(json::Layout),
    Tmx(tmx::Layout),
    Bilingual(bilingual::Layout),
}

impl Source {
    /// `files` are one file, or two line-aligned ones.
    pub fn new(files: Vec<CorpusFile>, options: &CorpusOptions) -> Result<Self> {
        for column in options.columns.iter().flatten() {
            require!(
                !column.trim().is_empty() && column.trim().parse() != Ok(0),
                "a column is a name, or a number from 1"
            );
        }
        let format = if let [file] = &files[..] {
            Some(Format::of(file)?)
        } else {
            files.iter().try_for_each(|file| check_plain_lines(file, &file.head()?))?;
            None
        };
        let (layout, has_been_read) = Default::default();
        Ok(Self { files, format, options: options.clone(), layout, has_been_read })
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.files.iter().map(|file| file.path.as_path()).collect()
    }

    fn layout(&self) -> Result<Layout> {
        let mut known = self.layout.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layout) = &*known {
            return Ok(layout.clone());
        }
        let (file, options) = (&self.files[0], &self.options);
        let layout = match self.format {
            None => Layout::Aligned(aligned::detect_layout(&self.files, options)),
            Some(Format::Tsv) => {
                Layout::Table(table::detect_layout(file, dialect::of_tsv(file, options)?, options)?)
            }
            Some(Format::Csv) => {
                Layout::Table(table::detect_layout(file, dialect::of_csv(file, options)?, options)?)
            }
            Some(Format::Json) => Layout::Json(json::detect_layout(file, options)?),
            Some(Format::Bilingual) => Layout::Bilingual(bilingual::detect_layout(file, options)?),
            Some(Format::Tmx) => Layout::Tmx(tmx::detect_layout(file, options)?),
        };
        Ok(known.insert(layout).clone())
    }

    pub fn read<E: From<Error>>(&self, on_row: OnRow<E>) -> std::result::Result<(), E> {
        let (file, is_first) = (&self.files[0], !self.has_been_read.load(Ordering::Relaxed));
        match self.layout()? {
            Layout::Aligned(layout) => layout.read(&self.files, on_row),
            Layout::Table(layout) => layout.read(file, is_first, on_row),
            Layout::Json(layout) => layout.read(file, on_row),
            Layout::Bilingual(layout) => layout.read(on_row),
            Layout::Tmx(layout) => layout.read(file, on_row),
        }
    }

    /// Ends a pass: fails if there was no pair, and warns of dropped pairs after the first pass.
    pub fn finish(&self, counter: &RowCounter) -> Result<()> {
        let (file, CorpusSummary { pairs, dropped, .. }) = (&self.files[0], counter.summary);
        match (pairs, counter.first_dropped_line) {
            (0, None) => {
                Err(file.error("it is empty; a corpus needs at least one pair of sentences"))
            }
            (0, _) => Err(file.error("every pair has an empty side; a corpus needs both")),
            (_, first) => {
                if let (false, Some(line)) =
                    (self.has_been_read.swap(true, Ordering::Relaxed), first)
                {
                    file.warn(format!(
                        "dropped {dropped} of {} pairs, which have an empty side; the first is on line {line}",
                        pairs + dropped
                    ));
                }
                Ok(())
            }
        }
    }
}
