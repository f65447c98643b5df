//! Times variants on the adapter at hand, and finds the fastest at a shape.

mod budget;
mod contest;
mod timing;
mod workload;

pub(crate) use budget::Budget;
pub(crate) use contest::{Contest, ContestResult};
pub(crate) use timing::{Timing, wall_seconds};
pub(crate) use workload::Workload;
