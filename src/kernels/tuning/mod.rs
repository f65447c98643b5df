//! Times variants on the adapter at hand, and finds the fastest at a shape.

// The web only ranks variants. Tuning them needs a cache, and blocks.
#[cfg(not(target_family = "wasm"))]
mod budget;
#[cfg(not(target_family = "wasm"))]
mod task;
mod timing;
mod workload;

#[cfg(not(target_family = "wasm"))]
pub(crate) use budget::TuningBudget;
#[cfg(not(target_family = "wasm"))]
pub(crate) use task::{TuningResult, TuningTask};
#[cfg(not(target_family = "wasm"))]
pub(crate) use timing::wall_seconds;
pub(crate) use timing::{Timing, repeats_to_fill};
pub(crate) use workload::Workload;
