//! Earlier results, to compare new ones with.

use std::path::Path;

use serde::Deserialize;

use super::Measurement;
use crate::error::{Error, Result};

/// The times in a file that `bench --json` wrote.
pub struct Baseline(Vec<Entry>);

#[derive(Deserialize)]
struct Entry {
    operation: String,
    variant: String,
    shape: String,
    milliseconds: Option<f64>,
}

impl Baseline {
    /// Reads the file, which may be UTF-16 as PowerShell's `>` writes it.
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&crate::Lines::open(path)?.into_string(16)?).map(Self).map_err(
            |error| {
                let problem = format!("it is not a list of results ({error})");
                Error::in_file(path, problem)
            },
        )
    }

    /// Sets the `change` of a row that has the operation, variant and shape of an earlier one.
    pub fn compare(&self, row: &mut Measurement) {
        let key = (row.operation, row.variant, &row.shape);
        let old = self.0.iter().find(|old| (&*old.operation, &*old.variant, &old.shape) == key);
        let old = old.and_then(|old| old.milliseconds).filter(|&time| time > 0.0);
        row.change = row.milliseconds.zip(old).map(|(new, old)| new / old - 1.0);
    }
}
