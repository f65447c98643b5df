//! Compares shaders with CPU references. The same test cases serve the unit tests, the self-check,
//! `check`, `bench` and tuning.

mod array;
mod case;
mod self_check;
#[cfg(test)]
mod self_check_tests;
mod specializations;
#[cfg(test)]
mod tests;
mod verify;

pub(super) use array::{Array, dot, log_sum_exp};
pub(crate) use case::{Case, Input};
pub(crate) use self_check::Trial;
pub(crate) use specializations::distinct_launches;
pub(crate) use verify::CaseRun;
