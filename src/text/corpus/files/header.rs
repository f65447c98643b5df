//! Finds the header row of a TSV or CSV file.

use super::names;
use super::rows::Row;
use crate::text::corpus::options::CorpusOptions;

/// The rows that a title may take above the header.
const MAX_TITLE_ROWS: usize = 10;

/// The row that names the columns. Any row above it has another shape, or it would be a pair.
pub(super) fn header<'a>(sample: &'a [Row], options: &CorpusOptions) -> Option<&'a Row> {
    let is_named = |cell: &str| {
        let is_wanted =
            |column: &String| names::number(column).is_none() && names::same(column, cell);
        options.columns.iter().flatten().any(is_wanted)
    };
    let names = |row: &Row| {
        row.cells().filter(|cell| is_named(cell) || names::is_column_name(cell, options)).count()
    };
    let mut top = sample.iter().take(MAX_TITLE_ROWS + 1);
    let index = top.position(|row| names(row) > 1 || row.cells().any(is_named))?;
    let (above, header) = (&sample[..index], &sample[index]);
    let is_title = |row: &Row| row.filled() < header.filled() || row.width() != header.width();
    // Under a row that could be a pair, only the user's word or a gap marks a header.
    let is_set_apart = above.last().is_some_and(|row| row.line + 1 < header.line) && index <= 3;
    let is_sure =
        header.cells().any(is_named) || (is_set_apart && names::has_roles(header.cells()));
    (is_sure || above.iter().all(is_title)).then_some(header)
}
