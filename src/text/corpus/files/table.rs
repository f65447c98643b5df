//! Finds the header and the two columns of a TSV or CSV file, and reads its pairs.

use super::column::Column;
use super::dialect::declared_separator;
use super::file::CorpusFile;
use super::header::{columns, doubtful_header, header};
use super::names::quoted;
use super::rows::{Dialect, Row, Rows};
use super::selection::{Basis, ignored, select};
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
    if let Some(row) = doubtful_header(&sample).filter(|_| header.is_none()) {
        let doubt = format!("{} may be a header or a pair", quoted(row.cells()));
        if options.columns.is_none() {
            let remedy = "give `columns` two of these names if it is a header, or numbers such as 1,2 if it is a pair";
            return Err(file.error_at(row.line, format!("{doubt}; {remedy}")));
        }
        file.warn(format!("{doubt}; reading it as a pair, because `columns` has numbers"));
    }
    let rows = &sample[sample.partition_point(|row| row.line <= header_line)..];
    let mut columns = columns(header, rows);
    columns.resize_with(columns.len().max(2), Column::default);
    let first_full_row = header.into_iter().chain(rows).find(|row| row.filled() > 1);
    let width = first_full_row.map_or(columns.len(), Row::width);
    if options.columns.is_none() {
        // Any further cells come from a separator inside a sentence, which reading reports.
        columns.truncate(width);
    }
    let selection = select(&columns, true, options).map_err(|problem| file.error(problem))?;
    let names = selection.columns.map(|index| columns[index].name.clone());
    let used: Vec<_> = (0..columns.len()).filter(|&index| !columns[index].is_empty()).collect();
    if header.is_some() {
        file.note(format!(
            "line {header_line} is the header; reading {} as the source and {} as the target{}",
            quoted(&names[..1]),
            quoted(&names[1..]),
            ignored(&columns, selection.columns)
        ));
    } else if options.has_labels && selection.basis == Basis::Values {
        let [text, label] = selection.columns.map(|index| index + 1);
        file.note(format!("reading column {text} as the texts and column {label} as their labels"));
    } else if used.len() > 2 && selection.basis == Basis::Values {
        let count = used.len();
        let which = match selection.columns {
            first_two if used.starts_with(&first_two) => {
                format!("the first two columns of {count}")
            }
            [source, target] => {
                format!("columns {} and {} of {count}, which hold text", source + 1, target + 1)
            }
        };
        file.note(format!("reading {which}, and ignoring the rest; `columns` picks others"));
    }
    Ok(Layout {
        dialect,
        header_line,
        header: header.and(Some(names)),
        columns: selection.columns,
        width,
    })
}

impl Layout {
    pub fn read<E: From<Error>>(
        &self,
        file: &CorpusFile,
        mut may_warn: bool,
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
                if std::mem::take(&mut may_warn) {
                    file.warn(format!(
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
