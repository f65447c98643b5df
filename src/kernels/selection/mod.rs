//! Describes operations and their variants, and selects a variant for a shape on an adapter.

mod choice;
mod driver_cache;
mod operation;
mod shape;
mod variant;

pub(crate) use choice::{Choice, Pins};
pub(crate) use driver_cache::{DriverCache, TunedBy};
pub(crate) use operation::{Benchmark, Cost, Operation, Target, by_row, only_naive};
pub(crate) use shape::{Form, Shape};
pub(crate) use variant::{Need, Variant};
