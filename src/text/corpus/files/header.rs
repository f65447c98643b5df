//! Finds the header row of a TSV or CSV file, by its names or by how it differs from later rows.

use super::column::{Column, Shape};
use super::names;
use super::rows::Row;
use crate::text::corpus::options::CorpusOptions;
use crate::text::language;

/// The most rows that a title may take above the header.
const MAX_TITLE_ROWS: usize = 10;

/// The columns of `rows`, with the names in `header`.
pub(super) fn columns(header: Option<&Row>, rows: &[Row]) -> Vec<Column> {
    let mut columns: Vec<_> =
        header.iter().flat_map(|row| row.cells()).map(Column::named).collect();
    for row in rows {
        columns.resize_with(row.width().max(columns.len()), Column::default);
        columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.push(cell));
    }
    columns
}

/// The row that names the columns, if there clearly is one.
pub(super) fn header<'a>(sample: &'a [Row], options: &CorpusOptions) -> Option<&'a Row> {
    let names_a_label = |row: &&Row| {
        let is_label = |cell| names::CLASS_WORDS.split(' ').any(|word| names::same(cell, word));
        options.has_labels && row.cells().any(is_label) && !row.cells().any(is_long_sentence)
    };
    by_names(sample, options)
        .or_else(|| by_contrast(sample, options))
        .or(sample.first().filter(names_a_label))
}

fn by_names<'a>(sample: &'a [Row], options: &CorpusOptions) -> Option<&'a Row> {
    let is_requested = |cell: &str| {
        let is_same =
            |column: &String| names::number(column).is_none() && names::same(column, cell);
        options.columns.iter().flatten().any(is_same)
    };
    let index = (0..sample.len().min(MAX_TITLE_ROWS + 1)).find(|&index| {
        sample[index].cells().any(is_requested) || has_usual_names(sample, index, options)
    })?;
    let above = &sample[..index];
    let header = &sample[index];
    let is_title = |row: &Row| row.filled() < header.filled() || row.width() != header.width();
    // Below a row that could be a pair, a header needs the user's word, or a gap above it.
    let is_set_apart = above.last().is_some_and(|row| row.line + 1 < header.line) && index <= 3;
    let has_roles = [names::SOURCE_WORDS, names::TARGET_WORDS]
        .iter()
        .all(|words| header.cells().any(|cell| names::has_word(cell, words)));
    let is_sure = header.cells().any(is_requested) || (is_set_apart && has_roles);
    (is_sure || above.iter().all(is_title)).then_some(header)
}

/// Whether the row at `index` has two usual names of columns, and is not data.
fn has_usual_names(sample: &[Row], index: usize, options: &CorpusOptions) -> bool {
    let row = &sample[index];
    let is_text_name = |cell: &str| names::is_text_name(cell, options);
    // Words such as `no` and `key` are too weak a sign below a row that could be a pair.
    let is_first = sample[..index].iter().all(|above| above.filled() == 1);
    let is_name = |cell: &str| is_text_name(cell) || (is_first && names::is_metadata_name(cell));
    if row.cells().filter(|cell| is_name(cell)).count() < 2 {
        return false;
    }
    // Language codes are values if sentences stand beside them, or more codes below them.
    let is_code = |cell: &str| cell.split(['-', '_']).next().is_some_and(|first| first.len() <= 3);
    let has_only_codes = row.cells().filter(|cell| is_name(cell)).all(is_code);
    if has_only_codes && row.cells().filter(|cell| is_long_sentence(cell)).count() >= 2 {
        return false;
    }
    let mut columns = columns(Some(row), &sample[index + 1..]);
    let is_wide = columns.len() > 2;
    columns.retain(|column| {
        let is_value = is_wide && column.has_language_codes() && is_text_name(&column.name);
        is_name(&column.name) && !is_value
    });
    // A glossary may start with `index <tab> index`.
    let is_new = |column: &Column| {
        is_text_name(&column.name) || !names::same(&column.name, &columns[0].name)
    };
    columns.iter().skip(1).any(is_new)
}

fn is_long_sentence(cell: &str) -> bool {
    Shape::of(cell) == Shape::Sentence && (cell.contains(' ') || !cell.is_ascii())
}

/// The first full row and the columns below it, if its cells are short enough to be names.
fn candidate(sample: &[Row]) -> Option<(&Row, Vec<Column>, usize)> {
    let index = sample.iter().take(MAX_TITLE_ROWS + 1).position(|row| row.filled() > 1)?;
    let may_be_name = |cell: &str| Shape::of(cell) != Shape::Number && !is_long_sentence(cell);
    let below = &sample[index + 1..];
    let row = Some(&sample[index]).filter(|row| row.cells().all(may_be_name))?;
    Some((row, columns(Some(row), below), below.len()))
}

/// Finds a header in any language: a word stands above a column of numbers, or the row has one
/// usual name and stands above sentences.
fn by_contrast<'a>(sample: &'a [Row], options: &CorpusOptions) -> Option<&'a Row> {
    let (row, columns, rows) = candidate(sample)?;
    let has_digit = |text: &str| text.contains(|each: char| each.is_ascii_digit());
    let is_above_numbers = |(index, column): (usize, &Column)| {
        // pandas leaves its index without a name.
        (index == 0 || !column.name.is_empty())
            // Of two columns, one may be numbers to learn from.
            && (row.width() > 2 || names::is_id_name(&column.name))
            && !has_digit(&column.name)
            && column.len() == rows
            && column.has_identifiers()
            && column.has_share(100, |value, _| has_digit(value))
    };
    let has_usual_name = row.cells().any(|cell| {
        names::is_text_name(cell, options) || (row.width() > 2 && names::is_metadata_name(cell))
    });
    let names_languages = row.cells().filter(|cell| language::is_named_in(cell)).count() >= 2;
    let is_header = columns.iter().enumerate().any(is_above_numbers)
        || ((has_usual_name || names_languages) && stands_above_sentences(&columns));
    is_header.then_some(row)
}

fn stands_above_sentences(columns: &[Column]) -> bool {
    let is_word_above_sentences = |column: &&Column| {
        !column.name.is_empty()
            && column.name.split(' ').count() <= 2
            && Shape::of(&column.name) != Shape::Sentence
            && column.has_sentences()
    };
    columns.iter().filter(is_word_above_sentences).count() >= 2
}

/// A first row that could be a pair, or a header in unknown words: it has a word or two in each
/// cell, and the rows below it have sentences.
pub(super) fn doubtful_header(sample: &[Row]) -> Option<&Row> {
    let (row, columns, rows) = candidate(sample)?;
    (rows >= 2 && stands_above_sentences(&columns)).then_some(row)
}
