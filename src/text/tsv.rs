//! Tab-separated corpora, as programs write them and as spreadsheets save them.

use std::path::Path;

use super::Lines;
use crate::error::{Error, Result};

/// What people call the columns of a corpus. A first row made only of these is a header.
const COLUMN_NAMES: &str = "source target src tgt trg input output text translation sentence original \
    question answer prompt response word pronunciation phonemes summary \
    arabic chinese czech dutch english french german hindi italian japanese korean polish portuguese \
    russian spanish swedish turkish ukrainian deutsch français español \
    ar zh cs nl en fr de hi it ja ko pl pt ru es sv tr uk";

pub(super) fn pairs(path: &Path, lines: Lines) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    let mut has_more_columns = false;
    for (index, line) in lines.enumerate() {
        let line = line?;
        let cells: Vec<_> = line.split('\t').map(str::trim).collect();
        let refuse = |problem| Err(Error::at_line(path, index + 1, problem));
        match cells.as_slice() {
            cells if cells.iter().all(|cell| cell.is_empty()) => {}
            [_, rest @ .., _] if rest.iter().any(|cell| cell.contains('\r')) && index == 0 => {
                return refuse(
                    "lines end in a carriage return alone; save the file with LF or CRLF",
                );
            }
            [source, target, rest @ ..] => {
                has_more_columns |= rest.iter().any(|cell| !cell.is_empty());
                pairs.push((source.to_string(), target.to_string()));
            }
            _ => {
                return refuse(
                    "there is no tab between source and target; remove the line if it is a title, \
                     save the file as tab-separated text, or name two line-aligned files",
                );
            }
        }
    }
    if has_more_columns {
        log::warn!("{}: reading the first two columns, and ignoring the rest", path.display());
    }
    remove_spreadsheet_quotes(path, &mut pairs);
    remove_header(path, &mut pairs);
    Ok(pairs)
}

/// A spreadsheet pads a title with tabs, so the header is the first row with both cells filled.
fn remove_header(path: &Path, pairs: &mut Vec<(String, String)>) {
    let is_name = |cell: &str| {
        let cell = cell.to_lowercase();
        cell.split([' ', '_']).all(|word| COLUMN_NAMES.split_whitespace().any(|name| name == word))
    };
    let Some(first) =
        pairs.iter().position(|(source, target)| !source.is_empty() && !target.is_empty())
    else {
        return;
    };
    let (source, target) = &pairs[first];
    if is_name(source) && is_name(target) {
        log::warn!("{}: skipping the header row `{source}`, `{target}`", path.display());
        pairs.drain(..=first);
    }
}

/// What a spreadsheet meant by this cell, if it could have written it in quotes.
fn unquoted(cell: &str) -> Option<String> {
    let inner = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}

/// In plain TSV a quote is text. A spreadsheet instead wraps cells in quotes and doubles those
/// inside, and it does so throughout, so the whole file tells which it is.
fn remove_spreadsheet_quotes(path: &Path, pairs: &mut [(String, String)]) {
    let cells = || {
        pairs.iter().flat_map(|(source, target)| [source, target]).filter(|cell| !cell.is_empty())
    };
    let quoted = || cells().filter(|cell| cell.contains('"'));
    if quoted().next().is_none() || quoted().any(|cell| unquoted(cell).is_none()) {
        return;
    }
    let doubles_quotes = quoted().any(|cell| unquoted(cell).is_some_and(|text| text.contains('"')));
    let quotes_all = quoted().count() == cells().count();
    let quotes_commas = cells().all(|cell| cell.contains('"') == cell.contains(','));
    if !(doubles_quotes || quotes_all || quotes_commas) {
        let advice = "if a spreadsheet added them, save the file without quoting";
        log::warn!(
            "{}: keeping the quotes around {} cells as text; {advice}",
            path.display(),
            quoted().count()
        );
        return;
    }
    log::warn!("{}: removing the quotes that a spreadsheet put around cells", path.display());
    for cell in pairs.iter_mut().flat_map(|(source, target)| [source, target]) {
        *cell = unquoted(cell).unwrap_or(std::mem::take(cell));
    }
}
