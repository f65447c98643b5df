//! Compares shaders with CPU references. The same test cases serve the unit tests, the self-check,
//! `check`, `bench` and tuning.

mod array;
mod case;
mod self_check;
mod specializations;
#[cfg(test)]
mod tests;
mod verify;

pub(super) use array::{Array, dot, log_sum_exp};
pub(crate) use case::{Case, Input};
pub(crate) use specializations::distinct_launches;
pub(crate) use verify::Verified;
