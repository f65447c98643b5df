//! One optimizer step: the gradients of a batch, on one device or several, and the update.

mod averaging;
mod data_parallel;
mod optimizer;
mod updater;

pub(super) use averaging::WeightAverage;
#[cfg(feature = "mpi")]
pub(super) use data_parallel::follow;
pub(super) use data_parallel::{Communicator, SingleProcess, Worker, max_pass_rows};
pub(crate) use updater::Updater;
pub(super) use updater::{ExecutionPlan, TrainingTensor};
