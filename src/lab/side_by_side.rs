//! Arranges several files of saved results by operation, shape and variant.

use std::collections::HashMap;

use serde::Serialize;

use super::{SavedResults, SavedRow};
use crate::error::{Error, Result, require};

const MAX_SOURCES: usize = 32;

/// Saved results, ready to be drawn side by side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SideBySide {
    /// Describes each file and its adapter. A file with results of several adapters is several sources.
    pub sources: Vec<String>,
    /// In the order in which they first appear.
    pub tables: Vec<ComparedTable>,
}

/// One operation at one shape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparedTable {
    /// The operation.
    pub operation: String,
    /// The sizes.
    pub shape: String,
    /// Whether the times are those of a forward and a backward pass together.
    pub includes_backward: bool,
    /// `GFLOP/s` or `GB/s`.
    pub unit: &'static str,
    /// The shortest time of any variant in any source.
    pub best_milliseconds: f64,
    /// In the order in which they first appear.
    pub variants: Vec<ComparedVariant>,
}

/// One variant's results.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComparedVariant {
    /// The variant.
    pub variant: String,
    /// One for each source, or `None` where that did not time it.
    pub results: Vec<Option<SavedRow>>,
}

impl SideBySide {
    /// Takes the rows of one operation, or all.
    pub fn new(files: &[SavedResults], operation: Option<&str>) -> Result<Self> {
        let wanted = operation.map(|name| super::named_or_all(Some(name))).transpose()?;
        let wanted = wanted.map(|only| only[0].name);
        let mut sources = Vec::new();
        let mut rows = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let own =
                file.rows.iter().filter(|row| wanted.is_none_or(|name| name == row.operation));
            let earlier = rows.len();
            for row in own {
                let source = (index, &row.provenance);
                let column =
                    sources.iter().position(|each| *each == source).unwrap_or(sources.len());
                if column == sources.len() {
                    require!(
                        column < MAX_SOURCES,
                        "at most {MAX_SOURCES} sets of results can be compared"
                    );
                    sources.push(source);
                }
                rows.push((column, row));
            }
            if rows.len() == earlier {
                let problem = format!("it has no times of {}", wanted.unwrap_or("any operation"));
                return Err(Error::in_file(file.name.as_ref(), problem));
            }
        }
        let tables = tables(&rows, sources.len());
        let sources =
            sources.iter().map(|(file, provenance)| format!("{}: {provenance}", files[*file].name));
        Ok(Self { sources: sources.collect(), tables })
    }
}

/// `rows` have the index of their source.
fn tables(rows: &[(usize, &SavedRow)], sources: usize) -> Vec<ComparedTable> {
    let mut tables = Vec::new();
    let mut table_indices = HashMap::new();
    let mut variant_indices = HashMap::new();
    let mut repeated = 0;
    for &(source, row) in rows {
        let SavedRow { operation, shape, variant, .. } = row;
        let table = *table_indices.entry((operation, shape)).or_insert_with(|| {
            tables.push(ComparedTable {
                operation: operation.clone(),
                shape: shape.clone(),
                includes_backward: false,
                unit: if row.gflops.is_some() { "GFLOP/s" } else { "GB/s" },
                best_milliseconds: row.milliseconds,
                variants: Vec::new(),
            });
            tables.len() - 1
        });
        let table = &mut tables[table];
        let line = *variant_indices.entry((operation, shape, variant)).or_insert_with(|| {
            table
                .variants
                .push(ComparedVariant { variant: variant.clone(), results: vec![None; sources] });
            table.variants.len() - 1
        });
        let result = &mut table.variants[line].results[source];
        if result.is_some() {
            repeated += 1;
            continue;
        }
        *result = Some(row.clone());
        table.includes_backward |= row.includes_backward;
        table.best_milliseconds = table.best_milliseconds.min(row.milliseconds);
    }
    if repeated > 0 {
        log::warn!(
            "{repeated} rows repeat an earlier row of their file, and only the first is shown"
        );
    }
    tables
}
