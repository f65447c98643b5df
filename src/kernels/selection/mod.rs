//! Describes operations and their variants, and selects a variant for a shape on an adapter.

#[cfg(not(target_family = "wasm"))]
mod cache_folder;
mod choice;
#[cfg(not(target_family = "wasm"))]
mod crash_marks;
mod driver_cache;
mod operation;
mod shape;
mod variant;

pub(crate) use choice::{Choice, PinnedVariants};
#[cfg(not(target_family = "wasm"))]
pub use crash_marks::prepare_for_exit;
pub(crate) use driver_cache::{DriverCache, TunedBy};
pub(crate) use operation::{Benchmark, Cost, DeviceTraits, Operation, by_row, only_naive};
pub(crate) use shape::{Form, Shape};
pub(crate) use variant::{Need, Variant};
