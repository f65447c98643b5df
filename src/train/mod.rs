//! Training: from a corpus and some options to a model folder.

mod averaging;
mod checkpoint;
#[cfg(feature = "mpi")]
mod cluster;
mod data;
mod data_cache;
mod events;
#[cfg(test)]
mod fine_tuning_tests;
mod meter;
mod metrics;
mod options;
mod overlong;
mod presets;
mod recipe;
mod report;
mod run;
mod run_folder;
#[cfg(test)]
mod run_tests;
mod schedule;
mod settings;
mod setup;
mod team;
#[cfg(test)]
mod tests;
mod time_budget;
mod trainer;
mod tuning;
#[cfg(test)]
mod tuning_tests;
mod updater;
mod validation;

#[cfg(feature = "mpi")]
pub use cluster::Cluster;
pub use events::{
    TrainActivity, TrainEnding, TrainEvent, TrainPlan, TrainProgress, TrainSummary, Validation,
    ValidationSample, ValidationScores,
};
pub use options::{Optimizer, TrainOptions};
pub use overlong::overlong_pairs;
pub use presets::Preset;
pub(crate) use recipe::Recipe;
pub use schedule::Schedule;
pub(crate) use updater::Updater;

use std::ops::ControlFlow;
use std::path::Path;

use crate::error::Result;
use crate::kernels::Device;
use crate::text::Corpus;

/// Trains a model on `corpus`, from scratch or from [`TrainOptions::from`], and keeps it in `folder`
/// with its checkpoints and its report.
///
/// Without `valid`, a small part of the corpus is set aside for validation. `on_event` hears of the
/// run's progress. If it breaks, the run finishes its step or its preparation, saves a checkpoint if
/// it has made a step, and ends as [`TrainEnding::Interrupted`].
/// After that, or after an error, [`TrainOptions::resume`] goes on from the last checkpoint.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use wgformer::{Corpus, Device, TrainOptions};
///
/// let (device, corpus) = (Device::new()?, Corpus::open("pairs.tsv")?);
/// let options = TrainOptions::default();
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
    let task = setup::Task {
        device,
        corpus,
        valid,
        folder: folder.as_ref(),
        options,
        tuning: Default::default(),
    };
    task.run(&team::Alone, &mut on_event)
}
