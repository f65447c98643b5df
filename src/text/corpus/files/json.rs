//! Finds the two keys of a JSON corpus, and reads its pairs.

use std::borrow::Cow;

use serde_json::Value;

use super::column::{Column, Shape};
use super::file::CorpusFile;
use super::json_records::{Record, Records};
use super::names::quoted;
use super::selection::{Basis, ignored, select};
use crate::error::{Error, Result};
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::{OnRow, trim};

/// Keys are gathered from this many records, since any one may lack a language.
const SAMPLE_RECORDS: usize = 1_000;
const MAX_KEYS: usize = 1_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    /// The key of each side, and its index in a record that is an array.
    fields: [(String, usize); 2],
}

pub(super) fn detect_layout(file: &CorpusFile, options: &CorpusOptions) -> Result<Layout> {
    let mut columns = sample(file)?;
    if columns.is_empty() {
        return Ok(Layout::default());
    }
    let has_keys = columns.iter().any(|column| !column.name.is_empty());
    if has_keys {
        columns.retain(|column| !column.name.is_empty());
    }
    let selection = select(&columns, !has_keys, options).map_err(|problem| file.error(problem))?;
    let [source, target] = selection.columns.map(|index| match has_keys {
        true => quoted([&columns[index].name]),
        false => format!("item {}", index + 1),
    });
    let ignored = if has_keys { ignored(&columns, selection.columns) } else { String::new() };
    if selection.basis == Basis::Values || (selection.basis == Basis::Names && !ignored.is_empty())
    {
        file.note(format!(
            "reading {source} as the source and {target} as the target{ignored}; `columns` picks others"
        ));
    }
    Ok(Layout { fields: selection.columns.map(|index| (columns[index].name.clone(), index)) })
}

/// The keys of the first records in the file's order, each with its values.
fn sample(file: &CorpusFile) -> Result<Vec<Column>> {
    let mut records = Records::open(file)?;
    let mut columns = Vec::<Column>::new();
    let mut count = 0;
    while count < SAMPLE_RECORDS
        && let Some((line, record)) = records.advance()?
    {
        let Some(Record(fields)) = record else { continue };
        count += 1;
        if let [(key, Value::Array(_))] = &fields[..] {
            let problem = format!(
                "its records are inside {}; save that array as a file of its own",
                quoted([key])
            );
            return Err(file.error_at(line, problem));
        }
        for (position, (key, value)) in fields.iter().enumerate() {
            if columns.len().max(fields.len()) > MAX_KEYS || key.len() > MAX_KEYS {
                let problem = format!("the limit is {MAX_KEYS} keys, of {MAX_KEYS} bytes each");
                return Err(file.error_at(line, problem));
            }
            let find = |key: &str| columns.iter().position(|column| column.name == key);
            let index = if key.is_empty() {
                columns.resize_with(columns.len().max(position + 1), Column::default);
                position
            } else if let Some(index) = find(key) {
                index
            } else {
                // A key that earlier records lacked goes before the known keys that follow it here.
                let next = fields[position..].iter().find_map(|(key, _)| find(key));
                let index = next.unwrap_or(columns.len());
                columns.insert(index, Column::named(key));
                index
            };
            match value {
                Value::Null => {}
                Value::String(text) => columns[index].push(trim(text)),
                Value::Number(number) => columns[index].push(&number.to_string()),
                other => columns[index].push_as(&other.to_string(), Shape::Identifier),
            }
        }
    }
    Ok(columns)
}

impl Layout {
    pub fn read<E: From<Error>>(
        &self,
        file: &CorpusFile,
        on_row: OnRow<E>,
    ) -> std::result::Result<(), E> {
        let mut records = Records::open(file)?;
        while let Some((line, record)) = records.advance()? {
            let Some(Record(fields)) = record else {
                on_row(line, Some(""), Some(""))?;
                continue;
            };
            let side = |(key, index): &(String, usize)| {
                let field = match key.is_empty() {
                    true => fields.get(*index).filter(|(key, _)| key.is_empty()),
                    false => fields.iter().rfind(|(each, _)| each == key),
                };
                match field.map(|(_, value)| value) {
                    None | Some(Value::Null) => Ok(None),
                    Some(Value::String(text)) => Ok(Some(Cow::from(text))),
                    // A fraction would not come back as it was written.
                    Some(Value::Number(number)) if !number.is_f64() => {
                        Ok(Some(number.to_string().into()))
                    }
                    Some(_) if key.is_empty() => {
                        Err(file.error_at(line, format!("item {} is not a string", index + 1)))
                    }
                    Some(_) => {
                        Err(file.error_at(line, format!("{} is not a string", quoted([key]))))
                    }
                }
            };
            on_row(line, side(&self.fields[0])?.as_deref(), side(&self.fields[1])?.as_deref())?;
        }
        Ok(())
    }
}
