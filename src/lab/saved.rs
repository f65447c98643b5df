//! Results that were saved earlier, perhaps on another machine.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Measurement, Provenance};
use crate::error::{Error, Result, note};

/// The timed rows of a file that `bench --json` wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SavedResults {
    /// The file's path.
    pub name: String,
    /// In the file's order.
    pub rows: Vec<SavedRow>,
}

/// The part of a [`Measurement`] that results are compared by. Its text may be anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of `Measurement`")]
pub struct SavedRow {
    pub operation: String,
    pub variant: String,
    pub shape: String,
    pub rank: Option<usize>,
    #[serde(default)]
    pub tied: bool,
    /// Above zero, once the file has been read.
    #[serde(default, deserialize_with = "zero_if_null")]
    pub milliseconds: f64,
    #[serde(default)]
    pub includes_backward: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gbps: Option<f64>,
    pub error: Option<f64>,
    #[serde(default)]
    pub chosen: bool,
    #[serde(flatten)]
    pub provenance: Provenance,
}

fn zero_if_null<'a, D: serde::Deserializer<'a>>(input: D) -> std::result::Result<f64, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or(0.0))
}

impl SavedResults {
    /// Reads the file, which may be UTF-16 as PowerShell's `>` writes it.
    pub fn read(path: &Path) -> Result<Self> {
        let text = crate::Lines::open(path)?.into_string(16)?;
        let mut rows: Vec<SavedRow> = serde_json::from_str(&text).map_err(|error| {
            Error::in_file(path, format!("it is not a list of results ({error})"))
        })?;
        let all = rows.len();
        rows.retain(|row| row.milliseconds > 0.0);
        if rows.len() < all {
            note!(
                "{path:?}: {} of its {all} rows have no time, and are left out",
                all - rows.len()
            );
        }
        Ok(Self { name: path.display().to_string(), rows })
    }

    /// Sets the `change` of a row that has the operation, variant and shape of an earlier one, and
    /// its `change_note` if that was measured elsewhere. A row from the same adapter comes first.
    pub fn compare(&self, row: &mut Measurement) {
        let key = (row.operation, row.variant, &row.shape);
        let same =
            self.rows.iter().filter(|old| (&*old.operation, &*old.variant, &old.shape) == key);
        let old = same.min_by_key(|old| {
            (old.provenance != row.provenance, old.provenance.adapter != row.provenance.adapter)
        });
        if let Some((old, milliseconds)) = old.zip(row.milliseconds) {
            row.change = Some(milliseconds / old.milliseconds - 1.0);
            row.change_note = row.provenance.difference_from(&old.provenance);
        }
    }
}
