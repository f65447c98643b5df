//! Where a result was measured.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::kernels::{Device, WeightFormat};

/// What a time depends on, besides the work. Every field is empty in a saved row that lacks them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provenance {
    /// The adapter's name.
    pub adapter: String,
    /// The graphics API.
    pub backend: String,
    /// The driver's name and version. Metal gives none, and a browser its user agent.
    pub driver: String,
    /// The version of wgformer.
    pub version: String,
    /// `f32` or `mixed`.
    pub precision: String,
}

impl Provenance {
    pub(super) fn of(device: &Device) -> Self {
        let adapter = device.adapter();
        let is_mixed = device.activation_format == WeightFormat::F16;
        Self {
            adapter: adapter.name.clone(),
            backend: adapter.backend.clone(),
            driver: adapter.driver.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            precision: if is_mixed { "mixed" } else { "f32" }.into(),
        }
    }

    /// A sentence that says how a baseline's provenance differs from this one, if it does.
    pub fn difference_from(&self, baseline: &Self) -> Option<String> {
        if *baseline == Self::default() {
            return Some("the baseline's adapter is unknown, so it may be another one".into());
        }
        let fields = [
            ("adapter", &baseline.adapter, &self.adapter),
            ("back end", &baseline.backend, &self.backend),
            ("driver", &baseline.driver, &self.driver),
            ("version of wgformer", &baseline.version, &self.version),
            ("precision", &baseline.precision, &self.precision),
        ];
        let differences = fields.into_iter().filter(|(_, old, new)| old != new);
        let differences: Vec<_> =
            differences.map(|(field, old, _)| format!("another {field} ({old:?})")).collect();
        let list = differences.join(" and ");
        (!list.is_empty()).then(|| format!("the baseline was measured with {list}"))
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { adapter, backend, driver, version, precision } = self;
        formatter.write_str(if adapter.is_empty() { "an unknown adapter" } else { adapter })?;
        let version =
            if version.is_empty() { String::new() } else { format!("wgformer {version}") };
        let details = [backend, driver, &version, precision].map(String::as_str);
        details
            .iter()
            .filter(|each| !each.is_empty())
            .try_for_each(|each| write!(formatter, ", {each}"))
    }
}
