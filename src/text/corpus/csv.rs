//! CSV, whose separator is a semicolon wherever numbers are written with a comma.

use std::collections::HashMap;

use super::file::CorpusFile;
use super::rows::{Dialect, Row, Rows};
use super::{CorpusOptions, table, tsv};
use crate::error::Result;

const SEPARATORS: [char; 4] = ['\t', ',', ';', '|'];

pub(super) fn survey(file: &CorpusFile, options: &CorpusOptions) -> Result<table::Layout> {
    let separator = match declared(&file.head()?) {
        Some(separator) => separator,
        None => likeliest(file, options)?,
    };
    let dialect = if separator == '\t' { tsv::dialect(file) } else { dialect(separator) };
    table::survey(file, dialect, options)
}

/// The dialect of a file without tabs that has a `sep=` line or a header row.
pub(super) fn announced(file: &CorpusFile, options: &CorpusOptions) -> Result<Option<Dialect>> {
    let head = file.head()?;
    if head.contains('\t') {
        return Ok(None);
    }
    let has_header = |&separator: &char| table::header(&sample(file, separator), options).is_some();
    Ok(declared(&head).or_else(|| SEPARATORS.into_iter().find(has_header)).map(dialect))
}

/// Excel's way to name the separator: a first line such as `sep=;`.
pub(super) fn declared(head: &str) -> Option<char> {
    let line = head.lines().next()?.trim_matches(['"', ' ']).to_lowercase();
    let mut rest = line.strip_prefix("sep=")?.chars();
    rest.next().filter(|&separator| rest.all(|padding| padding == separator))
}

fn dialect(separator: char) -> Dialect {
    Dialect { separator, has_quoting: true }
}

fn sample(file: &CorpusFile, separator: char) -> Vec<Row> {
    Rows::new(file, dialect(separator)).sample().0
}

/// The separator that reveals a header, or else gives the most rows of one width.
fn likeliest(file: &CorpusFile, options: &CorpusOptions) -> Result<char> {
    let mut fits = SEPARATORS.map(|separator| {
        let (rows, mut widths) = (sample(file, separator), HashMap::new());
        for row in rows.iter().filter(|row| row.width() > 1) {
            *widths.entry(row.width()).or_insert(0) += 1;
        }
        let even_rows: usize = widths.into_values().max().unwrap_or(0);
        ((table::header(&rows, options).is_some(), even_rows), separator)
    });
    fits.sort_by_key(|&(fit, _)| std::cmp::Reverse(fit));
    match fits {
        [((_, 0), _), ..] => Ok(','),
        // Sentences have commas by chance, but not tabs.
        [(best, one), (next, other), ..] if best == next && one != '\t' => Err(file.refuse(format!(
            "either `{one}` or `{other}` could part its columns; add a header row, or a first line such as sep={other}"
        ))),
        [(_, separator), ..] => Ok(separator),
    }
}
