//! Tab-separated corpora, as programs write them and as spreadsheets save them.

use super::file::CorpusFile;
use super::rows::{Dialect, Rows};
use super::{CorpusOptions, csv, table};
use crate::error::Result;

pub(super) fn survey(file: &CorpusFile, options: &CorpusOptions) -> Result<table::Layout> {
    // CSV in a pipe has no name to be known by, but it may announce itself.
    let dialect = match csv::announced(file, options)? {
        Some(dialect) => dialect,
        None => dialect(file),
    };
    table::survey(file, dialect, options)
}

pub(super) fn dialect(file: &CorpusFile) -> Dialect {
    Dialect { separator: '\t', has_quoting: is_from_spreadsheet(file) }
}

/// In plain TSV a quote is text. A spreadsheet instead wraps cells in quotes and doubles those
/// inside, and it does so throughout, so the whole file tells which it is.
fn is_from_spreadsheet(file: &CorpusFile) -> bool {
    let mut rows = Rows::new(file, Dialect { separator: '\t', has_quoting: true });
    let (mut wrapped, mut doubles_quotes, mut wraps_breaks) = (0, false, false);
    let (mut wraps_all, mut wraps_commas) = (true, true);
    let (mut width, mut full_rows, mut is_even) = (None, 0, true);
    loop {
        let row = match rows.advance() {
            Ok(Some(row)) => row,
            Ok(None) => break,
            // Reading will meet any fault that is not about quotes again.
            Err(_) => return false,
        };
        for (cell, is_wrapped) in row.raw_cells().filter(|(cell, _)| !cell.is_empty()) {
            let (has_quote, has_tab) = (cell.contains('"'), is_wrapped && cell.contains('\t'));
            let has_break = is_wrapped && cell.contains('\n');
            // Two sentences' own quotes, paired across the cells between them.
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
        file.note(format!(
            "keeping the quotes around {wrapped} cells as text; if a spreadsheet added them, save the file as CSV"
        ));
    }
    is_from_spreadsheet
}
