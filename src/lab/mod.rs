//! Checks, ranks and tunes shader variants on the adapter at hand, and shows their code.
//!
//! This module needs the `unstable-lab` feature, and is free to change between releases.

mod baseline;
mod check;
mod html;
mod measurement;
mod model_bench;
mod model_workload;
mod profile;
mod ranking;
mod roofline;
mod shaders;
mod timer;
mod translation;
#[cfg(test)]
mod translation_tests;
mod tune;
mod user_shader;

pub use baseline::Baseline;
pub use check::{CheckReport, CheckedVariant, UnusableVariant, check};
pub use html::HtmlReport;
pub use measurement::{Architecture, KernelTime, Measurement, ModelFigures};
pub use model_bench::ModelBench;
pub use model_workload::{ModelOptions, ModelSource};
pub use ranking::{Ranking, RankingOptions};
pub use shaders::{ExpandedShader, ShaderFormat, ShaderListing, shaders};
pub use timer::Timer;
pub use tune::{TuneReport, Tuned, tune};

use crate::error::Result;
use crate::kernels::{Device, OPERATIONS, Operation, Variant};

/// Called with a short description of each piece of work as it starts.
pub type Status<'a> = &'a dyn Fn(&str);

/// The names of the operations.
pub fn operations() -> Vec<&'static str> {
    OPERATIONS.iter().map(|operation| operation.name).collect()
}

fn named_or_all(name: Option<&str>) -> Result<Vec<&'static Operation>> {
    name.map_or(Ok(OPERATIONS.to_vec()), |name| Ok(vec![Operation::named(name)?]))
}

/// All of an operation's variants or, where one is forced, that one and the baseline.
fn variants_to_run(device: &Device, operation: &Operation) -> Vec<&'static Variant> {
    let forced = device.forced.get(operation.name);
    let wanted = |name| forced.is_none_or(|forced| [forced.name, "naive"].contains(&name));
    operation.variants.iter().filter(|variant| wanted(variant.name)).collect()
}
