//! Detects the separator of a TSV or CSV file, and whether its cells are quoted.

use std::collections::HashMap;

use super::file::CorpusFile;
use super::header::header;
use super::rows::{Dialect, Row, Rows};
use crate::error::Result;
use crate::text::corpus::options::CorpusOptions;

const SEPARATORS: [char; 4] = ['\t', ',', ';', '|'];

pub(super) fn of_csv(file: &CorpusFile, options: &CorpusOptions) -> Result<Dialect> {
    let separator = match declared_separator(&file.head()?) {
        Some(separator) => separator,
        None => detect_separator(file, options)?,
    };
    Ok(if separator == '\t' { tab_separated(file) } else { dialect(separator) })
}

pub(super) fn of_tsv(file: &CorpusFile, options: &CorpusOptions) -> Result<Dialect> {
    // CSV from a pipe has no extension, so it arrives here.
    Ok(csv_without_extension(file, options)?.unwrap_or_else(|| tab_separated(file)))
}

/// The dialect of a file without tabs that has a `sep=` line or a header row.
fn csv_without_extension(file: &CorpusFile, options: &CorpusOptions) -> Result<Option<Dialect>> {
    let head = file.head()?;
    if head.contains('\t') {
        return Ok(None);
    }
    let has_header = |&separator: &char| header(&sample(file, separator), options).is_some();
    Ok(declared_separator(&head).or_else(|| SEPARATORS.into_iter().find(has_header)).map(dialect))
}

/// Excel's way to name the separator: a first line such as `sep=;`.
pub(super) fn declared_separator(head: &str) -> Option<char> {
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

/// Prefers a separator that gives a header row, and then the one with most rows of equal width.
fn detect_separator(file: &CorpusFile, options: &CorpusOptions) -> Result<char> {
    let mut fits = SEPARATORS.map(|separator| {
        let (rows, mut widths) = (sample(file, separator), HashMap::new());
        for row in rows.iter().filter(|row| row.width() > 1) {
            *widths.entry(row.width()).or_insert(0) += 1;
        }
        let even_rows: usize = widths.into_values().max().unwrap_or(0);
        ((header(&rows, options).is_some(), even_rows), separator)
    });
    fits.sort_by_key(|&(fit, _)| std::cmp::Reverse(fit));
    match fits {
        [((_, 0), _), ..] => Ok(','),
        // Sentences have commas by chance, but not tabs.
        [(best, one), (next, other), ..] if best == next && one != '\t' => Err(file.error(format!(
            "either `{one}` or `{other}` could separate its columns; add a header row, or a first line such as sep={other}"
        ))),
        [(_, separator), ..] => Ok(separator),
    }
}

fn tab_separated(file: &CorpusFile) -> Dialect {
    Dialect { separator: '\t', has_quoting: is_from_spreadsheet(file) }
}

/// In plain TSV a quote is text. A spreadsheet instead wraps cells in quotes and doubles those
/// inside, and it does so throughout, so the whole file tells which it is.
fn is_from_spreadsheet(file: &CorpusFile) -> bool {
    let mut rows = Rows::new(file, Dialect { separator: '\t', has_quoting: true });
    let mut wrapped = 0;
    let mut doubles_quotes = false;
    let mut wraps_breaks = false;
    let mut wraps_all = true;
    let mut wraps_commas = true;
    let mut width = None;
    let mut full_rows = 0;
    let mut is_even = true;
    loop {
        let row = match rows.advance() {
            Ok(Some(row)) => row,
            Ok(None) => break,
            // Plain TSV has no quoting errors, and any other error is reported when it is read.
            Err(_) => return false,
        };
        for (cell, is_wrapped) in row.raw_cells().filter(|(cell, _)| !cell.is_empty()) {
            let (has_quote, has_tab) = (cell.contains('"'), is_wrapped && cell.contains('\t'));
            let has_break = is_wrapped && cell.contains('\n');
            // Quotation marks of two different sentences were taken for one quoted cell.
            let swallows = has_tab && (has_break || row.width() == 1);
            if swallows || (has_quote && !is_wrapped) {
                return false;
            }
            wrapped += usize::from(is_wrapped);
            doubles_quotes |= has_quote;
            wraps_breaks |= has_tab || has_break;
            wraps_all &= is_wrapped;
            wraps_commas = wraps_commas && is_wrapped == cell.contains(',');
        }
        if row.width() > 1 {
            is_even &= *width.get_or_insert(row.width()) == row.width();
            full_rows += 1;
        }
    }
    let is_from_spreadsheet = match wraps_breaks {
        true => doubles_quotes || (is_even && full_rows > 1),
        false => wrapped > 0 && (doubles_quotes || wraps_all || wraps_commas),
    };
    if is_from_spreadsheet {
        file.note("removing the quotes that a spreadsheet put around cells");
    } else if wrapped > 0 {
        file.warn(format!(
            "keeping the quotes around {wrapped} cells as text; if a spreadsheet added them, save the file as CSV"
        ));
    }
    is_from_spreadsheet
}
