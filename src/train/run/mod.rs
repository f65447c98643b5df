//! A whole run, from its request to its summary. It is async, and it reaches files only through a
//! [`Storage`] and the time only through a [`Clock`], so it can also train in memory.

mod host;
mod model_setup;
mod request;
mod seeds;
mod setup;
mod throughput;
mod time_budget;
mod trainer;
mod training_loop;
#[cfg(not(target_family = "wasm"))]
mod tuning;

pub(super) use host::{Clock, Storage};
pub(super) use request::Request;
#[cfg(test)]
pub(super) use tuning::TuningLimits;

use super::checkpoint::Checkpoint;
use super::events::{Listener, TrainSummary};
use super::objective::{Objective, with_objective};
use super::step::Communicator;
use crate::error::Result;
use training_loop::TrainingLoop;

/// Starts a run, or resumes it from `checkpoint`, and trains until it ends.
pub(super) async fn run<'a>(
    request: Request<'_>,
    checkpoint: Option<Checkpoint>,
    communicator: &'a dyn Communicator,
    storage: &'a mut impl Storage,
    clock: Clock<'a>,
    listener: Listener<'a>,
) -> Result<TrainSummary> {
    let saved_task = checkpoint.as_ref().map(|checkpoint| checkpoint.state.recipe.task);
    with_objective!(saved_task.or(request.options.task).unwrap_or_default(), O => {
        run_objective::<O>(request, checkpoint, communicator, storage, clock, listener).await
    })
}

async fn run_objective<'a, O: Objective>(
    request: Request<'_>,
    checkpoint: Option<Checkpoint>,
    communicator: &'a dyn Communicator,
    storage: &'a mut impl Storage,
    clock: Clock<'a>,
    mut listener: Listener<'a>,
) -> Result<TrainSummary> {
    let options = request.options;
    let device = &request.device.with_gentle_pace(options.gentle);
    let request = Request { device, ..request };
    let is_new = checkpoint.is_none();
    let mut trainer =
        setup::prepare::<O>(request, checkpoint, communicator, storage, &mut listener).await?;
    if is_new {
        if let Some(time) = options.max_time {
            listener.working("measuring the speed", None);
            trainer.fill_time(time, clock, options).await?;
        }
        storage.remove_checkpoints()?;
    }
    TrainingLoop::new(trainer, storage, clock, listener, options.save_every).run().await
}
