//! Gives a run its folder and the system's clock, and blocks until it ends.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use super::run_folder::RunFolder;
use crate::error::{Error, Result};
use crate::gpu::block_on;
use crate::train::events::{Listener, TrainEvent, TrainSummary};
use crate::train::run::{Request, run};
use crate::train::step::Communicator;

pub(in crate::train) fn train_in_folder(
    request: Request,
    path: &Path,
    communicator: &dyn Communicator,
    on_event: &mut dyn FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainSummary> {
    let started = Instant::now();
    let Request { device, options, .. } = request;
    options.validate()?;
    // A run on a mock device saves nothing, and must not touch the caller's folder.
    let temporary = if device.gpu().is_mock {
        Some(tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?)
    } else {
        None
    };
    let path = temporary.as_ref().map_or(path, |temporary| temporary.path());
    let mut folder = RunFolder::lock(path, device)?;
    let checkpoint = if options.resume { folder.newest_checkpoint()? } else { None };
    if checkpoint.is_none() && !options.overwrite {
        folder.require_unused()?;
    }
    for corpus in [request.corpus].into_iter().chain(request.valid) {
        corpus.paths().into_iter().try_for_each(|input| folder.require_not_an_output(input))?;
    }
    if !options.overwrite {
        folder.require_no_foreign_files()?;
    }
    let clock = || started.elapsed();
    let listener = Listener { on_event, wants_stop: false };
    block_on(run(request, checkpoint, communicator, &mut folder, &clock, listener))
}
