//! Writes results as one HTML page that needs nothing else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::roofline::{Peaks, Roofline, measure_peak};
use super::{Measurement, SideBySide, Status};
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::kernels::{Device, peak};

/// The names' ending makes MiniJinja escape every value.
const TEMPLATES: [(&str, &str); 3] = [
    ("parts.html", include_str!("pages/parts.html")),
    ("report.html", include_str!("pages/report.html")),
    ("side_by_side.html", include_str!("pages/side_by_side.html")),
];

/// A page of bar charts, with a roofline where there is arithmetic to place on one.
pub struct HtmlReport {
    folder: PathBuf,
    name: String,
}

impl HtmlReport {
    /// Makes sure that the file can be written, before any time is spent on its contents.
    pub fn new(path: &Path) -> Result<Self> {
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let name = path.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|_| folder.is_dir() && !path.is_dir()) else {
            return Err(Error::in_file(path, "the report must be a file in a folder that exists"));
        };
        StagedFile::with_bytes(folder, name, "")?;
        Ok(Self { folder: folder.into(), name: name.into() })
    }

    /// Measures the peaks that the results can be compared with, and writes the page. A model's row
    /// is a table of its own.
    pub fn write(
        &self,
        device: &Device,
        tables: &[Vec<Measurement>],
        status: Status,
    ) -> Result<()> {
        let rows = || tables.iter().flatten();
        let has_dots = rows().any(|row| row.flops_per_byte.is_some());
        let has_rates = rows().any(|row| row.model.is_none());
        let peak = |is_needed: bool, operation| {
            match is_needed.then(|| measure_peak(device, operation, status))? {
                Ok(rate) => Some(rate),
                // The results are worth a page even so.
                Err(error) => {
                    log::warn!("the page lacks one of the adapter's peaks: {error}");
                    None
                }
            }
        };
        let gbps = peak(has_rates, &peak::BANDWIDTH);
        let gflops = peak(has_dots, &peak::ARITHMETIC);
        let peaks = gbps.zip(gflops).map(|(gbps, gflops)| Peaks { gbps, gflops });
        let change_notes: BTreeSet<_> = rows().flat_map(|row| &row.change_note).collect();
        let values = context! {
            provenance => rows().next().map(|row| row.provenance.to_string()),
            peaks => context! { gbps, gflops },
            roofline => Serde(peaks.map(|peaks| Roofline::new(peaks, tables))),
            has_dots,
            has_rates,
            change_notes => Serde(change_notes),
            tables => Serde(tables),
        };
        self.render("report.html", values)
    }

    /// Writes a page that compares saved results. It runs nothing.
    pub fn write_side_by_side(&self, results: &SideBySide) -> Result<()> {
        self.render("side_by_side.html", context! { results => Serde(results) })
    }

    fn render(&self, template: &str, values: Value) -> Result<()> {
        let mut templates = Environment::new();
        templates
            .add_filter("fixed", |number: f64, decimals: usize| format!("{number:.decimals$}"));
        templates.add_filter("scientific", |number: f64| format!("{number:.1e}"));
        for (name, text) in TEMPLATES {
            templates.add_template(name, text).expect("our templates parse");
        }
        let page = templates.get_template(template).and_then(|page| page.render(values));
        let page = page.expect("our template suits its values");
        StagedFile::with_bytes(&self.folder, &self.name, page)?.commit()
    }
}
