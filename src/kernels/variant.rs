//! An operation and the shaders that can compute it.

use super::shader::ShaderFile;
use super::{Case, Device, MAX_TRIPS};

pub(crate) struct Operation {
    pub name: &'static str,
    /// Every one runs within WebGPU's default limits, with no optional feature.
    pub variants: &'static [Variant],
    /// The variant that GPUs get by default.
    pub on_hardware: &'static str,
    /// The variant that software adapters get by default.
    pub on_software: &'static str,
    /// What a variant must get right. They serve the tests and the check before a benchmark.
    pub cases: fn(&Device) -> Vec<Case>,
}

impl Operation {
    /// An operation with one variant, named `naive`.
    pub const fn single(
        name: &'static str,
        variant: &'static [Variant; 1],
        cases: fn(&Device) -> Vec<Case>,
    ) -> Self {
        Self { name, variants: variant, on_hardware: "naive", on_software: "naive", cases }
    }

    /// An operation whose variants are [`Variant::by_row`].
    pub const fn by_row(
        name: &'static str,
        variants: &'static [Variant],
        cases: fn(&Device) -> Vec<Case>,
    ) -> Self {
        Self { name, variants, on_hardware: "workgroup", on_software: "naive", cases }
    }

    pub fn variant(&self, name: &str) -> Option<&'static Variant> {
        self.variants.iter().find(|variant| variant.name == name)
    }
}

pub(crate) struct Variant {
    pub name: &'static str,
    /// In an order that the operation defines: forward first.
    pub shaders: &'static [ShaderFile],
    pub constants: &'static [(&'static str, usize)],
    /// The widest rows that it handles.
    pub max_columns: usize,
}

impl Variant {
    pub const fn new(
        name: &'static str,
        shaders: &'static [ShaderFile],
        constants: &'static [(&'static str, usize)],
    ) -> Self {
        Self { name, shaders, constants, max_columns: usize::MAX }
    }

    /// The one variant of shaders built on `common/cells.wgsl`.
    pub const fn by_quad(shaders: &'static [ShaderFile]) -> [Self; 1] {
        [Self::new("naive", shaders, &[("THREADS", 256)])]
    }

    /// The variants of shaders built on `common/rows.wgsl`: a thread a row, and a workgroup a row.
    pub const fn by_row(shaders: &'static [ShaderFile]) -> [Self; 2] {
        let thread = Self::new("naive", shaders, &[("THREADS", 16), ("LANES", 1)]);
        [
            // A thread passes over its row up to three times, four columns a trip.
            Self { max_columns: 4 * MAX_TRIPS, ..thread },
            Self::new("workgroup", shaders, &[("THREADS", 64), ("LANES", 64)]),
        ]
    }
}
