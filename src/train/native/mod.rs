//! Training outside the browser: the blocking entry points, which keep a run in a folder.

#[cfg(feature = "mpi")]
mod cluster;
mod disk_cache;
mod in_folder;
mod run_folder;

use std::ops::ControlFlow;
use std::path::Path;

#[cfg(feature = "mpi")]
pub use cluster::Cluster;
pub(super) use in_folder::train_in_folder;

use super::events::{TrainEvent, TrainSummary};
use super::run::Request;
use super::settings::TrainOptions;
use super::step::SingleProcess;
use crate::error::Result;
use crate::kernels::Device;
use crate::text::Corpus;

/// Trains a model on `corpus`, from scratch or from
/// [`TrainOptions::from`](TrainOptions#structfield.from), and saves it in `folder` with its
/// checkpoints and its report.
///
/// Without `valid`, a small part of the corpus is held out for validation. `on_event` is called with
/// the run's progress. If it returns `Break`, the run finishes its current step or its setup, saves a
/// checkpoint if it has made a step, and ends as
/// [`TrainEnding::Interrupted`](crate::TrainEnding::Interrupted). After that, or after an error,
/// [`TrainOptions::resume`](TrainOptions#structfield.resume) continues from the last checkpoint.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use wgformer::{Corpus, Device, TrainOptions};
///
/// let device = Device::new()?;
/// let corpus = Corpus::open("pairs.tsv")?;
/// let options = TrainOptions::default().max_steps(1_000);
/// wgformer::train(&device, &corpus, None, "my-model", &options, |_| ControlFlow::Continue(()))?;
/// # Ok::<(), wgformer::Error>(())
/// ```
pub fn train(
    device: &Device,
    corpus: &Corpus,
    valid: Option<&Corpus>,
    folder: impl AsRef<Path>,
    options: &TrainOptions,
    mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainSummary> {
    let request = Request { device, corpus, valid, options, tuning: Default::default() };
    train_in_folder(request, folder.as_ref(), &SingleProcess, &mut on_event)
}
