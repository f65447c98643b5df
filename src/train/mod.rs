//! Training: from a corpus and some options to a model folder.
//!
//! | Module | Its job |
//! |---|---|
//! | `native` | The blocking entry points, and all that needs a disk, a clock or MPI |
//! | `in_memory` | The async entry point, which returns a model's files |
//! | `run` | Setup, and the training loop: when to step, validate, save and stop |
//! | `checkpoint`, `report` | What a run saves, as bytes |
//! | `step` | One optimizer step, with gradient accumulation and data parallelism |
//! | `data` | The validation split, tokenizers and tokenized pairs |
//! | `objective` | What a model is trained to do: its tokens, its loss and its validation |
//! | `settings` | Options, presets and the learning-rate schedule |
//!
//! Each imports only those below it. All but `native` also build for the web.

// Checkpoints and their caches are read only from folders.
#![cfg_attr(target_family = "wasm", allow(dead_code, unused_imports))]

mod checkpoint;
mod data;
mod events;
mod in_memory;
#[cfg(not(target_family = "wasm"))]
mod native;
pub(crate) mod objective;
mod report;
mod run;
mod settings;
mod step;
#[cfg(test)]
mod tests;

pub use data::overlong_pairs;
pub use events::{
    TrainActivity, TrainEnding, TrainEvent, TrainPlan, TrainProgress, TrainSummary, Validation,
    ValidationSample, ValidationScores,
};
pub use in_memory::{TrainedModel, train_in_memory};
#[cfg(feature = "mpi")]
pub use native::Cluster;
#[cfg(not(target_family = "wasm"))]
pub use native::train;
/// The name that [`LrSchedule`] had in release 0.1.0.
pub use settings::LrSchedule as Schedule;
pub(crate) use settings::Recipe;
pub use settings::{LrSchedule, Optimizer, Preset, TrainOptions, TrainTask};
pub(crate) use step::Updater;
