//! Splits lines into cells, for TSV and CSV.
//!
//! The `csv` crate never refuses a row: it drops a stray quote, and lets an unclosed one swallow
//! the lines after it. In sentences both are common, so here they are errors.

use std::ops::Range;

use super::file::CorpusFile;
use crate::error::Result;
use crate::text::corpus::summary::trim;
use crate::text::lines::{Lines, MAX_LINE_BYTES};

/// The layout is detected from this many rows.
const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub separator: char,
    /// Whether a cell may be wrapped in quotes, with those inside it doubled. If not, they are text.
    pub has_quoting: bool,
}

#[derive(Clone, Default)]
pub(super) struct Row {
    /// The line that it starts on.
    pub line: usize,
    text: String,
    /// Each cell's range in `text`, and whether it was wrapped in quotes.
    cells: Vec<(Range<usize>, bool)>,
}

impl Row {
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The trimmed text of a cell, which is empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |(range, _)| trim(&self.text[range.clone()]))
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// Each cell untrimmed, and whether it was wrapped in quotes.
    pub fn raw_cells(&self) -> impl Iterator<Item = (&str, bool)> {
        self.cells.iter().map(|(range, is_wrapped)| (&self.text[range.clone()], *is_wrapped))
    }

    /// The number of cells that are not empty.
    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }
}

pub(super) struct Rows<'a> {
    file: &'a CorpusFile,
    lines: Lines,
    dialect: Dialect,
    row: Row,
}

impl<'a> Rows<'a> {
    pub fn new(file: &'a CorpusFile, dialect: Dialect) -> Self {
        Self { file, lines: file.lines(), dialect, row: Row::default() }
    }

    /// The first rows that are not empty, and the error that ended them early, if any.
    pub fn sample(mut self) -> (Vec<Row>, Result<()>) {
        let (mut sample, mut size) = (Vec::new(), 0);
        while sample.len() < SAMPLE_ROWS && size < MAX_LINE_BYTES {
            match self.advance() {
                Ok(Some(row)) if row.filled() == 0 => {}
                Ok(Some(row)) => {
                    size += row.text.len() + row.width();
                    sample.push(row.clone());
                }
                Ok(None) => break,
                Err(error) => return (sample, Err(error)),
            }
        }
        (sample, Ok(()))
    }

    pub fn advance(&mut self) -> Result<Option<&Row>> {
        let Some((line, mut rest)) = self.lines.advance()? else { return Ok(None) };
        let (Dialect { separator, has_quoting }, row) = (self.dialect, &mut self.row);
        let refuse = |fault| {
            let remedy = "wrap the whole cell in quotes, and double those inside it";
            self.file.error_at(line, format!("{fault}; {remedy}"))
        };
        let mut size = rest.len();
        row.line = line;
        row.text.clear();
        row.cells.clear();
        loop {
            let start = row.text.len();
            let opened = rest.trim_start_matches([' ', '\u{feff}']).strip_prefix('"');
            let Some(mut inside) = opened.filter(|_| has_quoting) else {
                let split = rest.split_once(separator);
                row.text.push_str(split.map_or(rest, |(cell, _)| cell));
                row.cells.push((start..row.text.len(), false));
                match split {
                    Some((_, after)) => rest = after,
                    None => return Ok(Some(row)),
                }
                continue;
            };
            let after = loop {
                if let Some((text, after)) = inside.split_once('"') {
                    row.text.push_str(text);
                    let Some(after) = after.strip_prefix('"') else { break after };
                    row.text.push('"');
                    inside = after;
                } else {
                    row.text.extend([inside, "\n"]);
                    (_, inside) =
                        self.lines.advance()?.ok_or_else(|| refuse("a quote is never closed"))?;
                    size += inside.len() + 1;
                    if size > MAX_LINE_BYTES {
                        return Err(refuse("a quote is not closed within a row's limit of 1 MiB"));
                    }
                }
            };
            row.cells.push((start..row.text.len(), true));
            match after.trim_start_matches(' ').strip_prefix(separator) {
                Some(after) => rest = after,
                None if after.trim().is_empty() => return Ok(Some(row)),
                None => return Err(refuse("a cell starts with a quote, but does not end with it")),
            }
        }
    }
}
