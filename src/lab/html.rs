//! Writes results as one HTML page that needs nothing else.

use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::roofline::{Peaks, Roofline};
use super::{Measurement, Status};
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::kernels::Device;

/// A page of bar charts and a roofline.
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

    /// Measures the adapter's peaks, and writes the page. A model's row is a table of its own.
    pub fn write(
        &self,
        device: &Device,
        tables: &[Vec<Measurement>],
        status: Status,
    ) -> Result<()> {
        let peaks = Peaks::measure(device, status)?;
        let values = context! {
            version => env!("CARGO_PKG_VERSION"),
            adapter => device.adapter().to_string(),
            peaks => Serde(peaks),
            roofline => Serde(Roofline::new(peaks, tables)),
            tables => Serde(tables),
        };
        let mut templates = Environment::new();
        templates
            .add_filter("fixed", |number: f64, decimals: usize| format!("{number:.decimals$}"));
        templates.add_filter("scientific", |number: f64| format!("{number:.1e}"));
        // The name's ending makes MiniJinja escape every value.
        let page = templates.render_named_str("report.html", include_str!("report.html"), values);
        let page = page.expect("our template suits its values");
        StagedFile::with_bytes(&self.folder, &self.name, page)?.commit()
    }
}
