//! Times variants on the adapter at hand, and finds the fastest at a shape.

mod budget;
mod task;
mod timing;
mod workload;

pub(crate) use budget::TuningBudget;
pub(crate) use task::{TuningResult, TuningTask};
pub(crate) use timing::{Timing, wall_seconds};
pub(crate) use workload::Workload;
