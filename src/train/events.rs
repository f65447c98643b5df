//! What a training run tells its caller.

use std::time::Duration;

use serde::Serialize;

use super::Preset;

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TrainEvent {
    /// The data is tokenized and the memory is taken. The first step comes next.
    Started(TrainPlan),
    /// An update has been queued.
    Stepped(Progress),
    /// The model has been tried on the validation pairs.
    Validated(Validation),
}

/// What a run is about to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainPlan {
    /// The preset that was named or chosen.
    pub preset: Preset,
    /// The model's size.
    pub parameters: usize,
    /// The tokens that the tokenizers learned.
    pub vocab_size: usize,
    /// The pairs to train on.
    pub train_pairs: usize,
    /// The pairs to validate on.
    pub valid_pairs: usize,
    /// The number of updates.
    pub max_steps: usize,
    /// The device memory in use.
    pub device_bytes: u64,
}

/// Where a run stands. The measurements are refreshed every few steps, and absent before that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Updates so far.
    pub step: usize,
    /// The recent training loss in nats a token, with label smoothing.
    pub train_loss: Option<f64>,
    /// The mean speed so far.
    pub target_tokens_per_second: Option<f64>,
    /// How long the remaining steps should take.
    pub time_left: Option<Duration>,
}

/// How the model does on pairs that it has not trained on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// Updates so far.
    pub step: usize,
    /// Nats a token, without label smoothing.
    pub loss: f64,
    /// The same few pairs each time.
    pub samples: Vec<Sample>,
}

/// A validation pair, with the model's answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// What the model read.
    pub source: String,
    /// What it should have said.
    pub target: String,
    /// What it said.
    pub output: String,
}

/// A finished run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainSummary {
    /// The updates made.
    pub steps: usize,
    /// The model's size.
    pub parameters: usize,
    /// The training loss over the last few steps, with label smoothing.
    pub train_loss: f64,
    /// The last validation loss, if the corpus was large enough to have one.
    pub valid_loss: Option<f64>,
    /// The mean speed, leaving out preparation and validation.
    pub target_tokens_per_second: f64,
    /// The device memory that the run took.
    pub device_bytes: u64,
    /// The whole run's time.
    pub seconds: f64,
}
