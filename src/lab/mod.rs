//! Checks, ranks and tunes shader variants on the adapter at hand, and shows their code.
//!
//! This module needs the `unstable-lab` feature, and is free to change between releases. On the web
//! it has `check_async`, [`Ranking`] and [`starters`].

mod check;
mod custom;
mod measurement;
mod provenance;
mod ranking;
mod starter;
mod template_text;

pub use check::{CheckReport, CheckedVariant, UnusableVariant, check_async};
pub use custom::{ShaderSource, Sweep};
pub use measurement::{Architecture, KernelTime, Measurement, ModelFigures};
pub use provenance::Provenance;
pub use ranking::{LeftOut, RankedTable, Ranking, RankingOptions};
pub use starter::{Starter, starters};

// The rest blocks, or needs files or naga.
#[cfg(not(target_family = "wasm"))]
mod html;
#[cfg(not(target_family = "wasm"))]
mod model_bench;
#[cfg(not(target_family = "wasm"))]
mod model_programs;
#[cfg(not(target_family = "wasm"))]
mod model_workload;
#[cfg(not(target_family = "wasm"))]
mod profile;
#[cfg(not(target_family = "wasm"))]
mod roofline;
#[cfg(not(target_family = "wasm"))]
mod saved;
#[cfg(not(target_family = "wasm"))]
mod shaders;
#[cfg(not(target_family = "wasm"))]
mod side_by_side;
#[cfg(not(target_family = "wasm"))]
mod timer;
#[cfg(not(target_family = "wasm"))]
mod translation;
#[cfg(test)]
mod translation_tests;
#[cfg(not(target_family = "wasm"))]
mod tune;

#[cfg(not(target_family = "wasm"))]
pub use {
    check::check,
    html::HtmlReport,
    model_bench::ModelBench,
    model_workload::{ModelOptions, ModelSource},
    saved::{SavedResults, SavedRow},
    shaders::{ExpandedShader, ShaderFormat, ShaderListing, shaders},
    side_by_side::{ComparedTable, ComparedVariant, SideBySide},
    timer::Timer,
    tune::{TuneReport, Tuned, tune},
};

use crate::error::{Result, note};
use crate::kernels::{Device, OPERATIONS, Operation, Variant};

/// Called with a short description of each piece of work as it starts.
pub type Status<'a> = &'a dyn Fn(&str);

/// The names of the operations.
pub fn operations() -> Vec<&'static str> {
    OPERATIONS.iter().map(|operation| operation.name).collect()
}

/// The operation that a name stands for. Other names of the field work too, such as `layer_norm`.
pub fn operation_named(name: &str) -> Result<&'static str> {
    Ok(Operation::named(name)?.name)
}

fn named_or_all(name: Option<&str>) -> Result<Vec<&'static Operation>> {
    let Some(name) = name else { return Ok(OPERATIONS.to_vec()) };
    if let Some(sentence) = Operation::explain_alias(name) {
        note!("{sentence}");
    }
    Ok(vec![Operation::named(name)?])
}

/// All of an operation's variants or, where one is forced, that one and the baseline.
fn variants_to_run(device: &Device, operation: &Operation) -> Vec<&'static Variant> {
    let forced = device.forced.get(operation.name);
    let wanted = |name| forced.is_none_or(|forced| [forced.name, "naive"].contains(&name));
    operation.variants.iter().filter(|variant| wanted(variant.name)).collect()
}
