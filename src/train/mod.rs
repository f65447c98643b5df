//! Training: from a corpus and some options to a model folder.

mod data;
mod events;
mod meter;
mod metrics;
mod options;
mod recipe;
mod report;
mod run;
mod schedule;
#[cfg(test)]
mod tests;
mod updater;
mod validation;

pub use events::{Progress, Sample, TrainEvent, TrainPlan, TrainSummary, Validation};
pub use options::TrainOptions;
pub use recipe::Preset;
pub(crate) use recipe::Recipe;
pub use run::train;
pub use schedule::Schedule;
pub(crate) use updater::Updater;
