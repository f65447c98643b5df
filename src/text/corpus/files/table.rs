//! Finds the header and the two columns of a TSV or CSV file, and reads its pairs.

use super::dialect::declared_separator;
use super::file::CorpusFile;
use super::header::header;
use super::names::{self, quoted};
use super::rows::{Dialect, Row, Rows};
use crate::error::{Error, Result};
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::OnRow;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    dialect: Dialect,
    /// The line of the header or of `sep=`, or else 0. The pairs come after it.
    header_line: usize,
    /// The two columns' names, which come again where files were joined.
    header: Option<[String; 2]>,
    columns: [usize; 2],
    /// The cells in the first full row.
    width: usize,
}

pub(super) fn detect_layout(
    file: &CorpusFile,
    dialect: Dialect,
    options: &CorpusOptions,
) -> Result<Layout> {
    let sep_line = usize::from(declared_separator(&file.head()?).is_some());
    let (mut sample, outcome) = Rows::new(file, dialect).sample();
    outcome?;
    sample.retain(|row| row.line > sep_line);
    let header = header(&sample, options);
    let header_line = header.map_or(sep_line, |row| row.line);
    let table = &sample[sample.partition_point(|row| row.line < header_line)..];
    let widest = table.iter().map(Row::width).max().unwrap_or(0).max(2);
    let is_used = |&column: &usize| table.iter().any(|row| !row.cell(column).is_empty());
    let used: Vec<_> = (0..widest).filter(is_used).collect();
    // A sheet may start some columns in.
    let first_two = if let [first, second, ..] = used[..] { [first, second] } else { [0, 1] };

    let names: Vec<_> =
        (0..widest).map(|column| header.map_or("", |row| row.cell(column))).collect();
    let chosen = names::choose(&names, options).map_err(|problem| file.error(problem))?;
    let columns = chosen.or_else(|| names::first_two(&names, options)).unwrap_or(first_two);
    let [source, target] = columns.map(|column| names[column]);
    if header.is_some() {
        file.note(format!(
            "line {header_line} is the header; reading {} as the source and {} as the target",
            quoted([source]),
            quoted([target])
        ));
    } else if used.len() > 2 && chosen.is_none() {
        file.note(format!(
            "reading the first two columns of {}, and ignoring the rest; `columns` picks others",
            used.len()
        ));
    }
    let width = table.iter().find(|row| row.filled() > 1).map_or(widest, Row::width);
    let header = header.map(|_| [source.into(), target.into()]);
    Ok(Layout { dialect, header_line, header, columns, width })
}

impl Layout {
    pub fn read<E: From<Error>>(
        &self,
        file: &CorpusFile,
        mut may_note: bool,
        on_row: OnRow<E>,
    ) -> std::result::Result<(), E> {
        let (mut rows, separator) = (Rows::new(file, self.dialect), self.dialect.separator);
        while let Some(row) = rows.advance()? {
            let [source, target] = self.columns.map(|column| row.cell(column));
            let is_header = self.header.as_ref().is_some_and(|names| *names == [source, target]);
            if row.line <= self.header_line || is_header {
                continue;
            }
            if row.width() == 1 && row.filled() == 1 {
                return Err(file.error_at(row.line, self.lacks_separator()).into());
            }
            if (self.width..row.width()).any(|column| !row.cell(column).is_empty()) {
                let fault = format!("{} cells, and the first row has {}", row.width(), self.width);
                if separator != '\t' {
                    let remedy = format!("wrap a cell that holds `{separator}` in quotes");
                    return Err(file
                        .error_at(row.line, format!("it has {fault}; {remedy}"))
                        .into());
                }
                if std::mem::take(&mut may_note) {
                    file.note(format!(
                        "line {} has {fault}; a tab inside a sentence ends it there",
                        row.line
                    ));
                }
            }
            on_row(row.line, Some(source), Some(target))?;
        }
        Ok(())
    }

    fn lacks_separator(&self) -> String {
        match self.dialect.separator {
            '\t' => "there is no tab between source and target; remove the line if it is a title, \
                     end the name of a CSV file in .csv, or name two line-aligned files"
                .into(),
            other => format!(
                "there is no `{other}` between source and target; remove the line if it is a title"
            ),
        }
    }
}
