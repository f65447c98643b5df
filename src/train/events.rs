//! What a training run tells its caller.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;

use super::{Optimizer, Preset};

/// Something that happened in a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TrainEvent {
    /// Something other than a step is under way, and may take a while.
    Working(TrainActivity),
    /// The run is long enough to be worth timing shader variants for first. See
    /// [`TrainOptions::no_tune`](super::TrainOptions::no_tune).
    #[non_exhaustive]
    TuningStarted {
        /// The shapes to tune, each counted once for each operation.
        shapes: usize,
        /// The most time that it will take.
        time_limit: Duration,
    },
    /// The tuning is over, and the run uses its winners.
    #[non_exhaustive]
    TuningFinished {
        /// The shapes that there was time and memory for.
        timed: usize,
        /// Those at which another variant clearly beat the default.
        improved: usize,
        /// The time that it took.
        elapsed: Duration,
    },
    /// The data is tokenized and the memory is taken. The steps come next.
    Started(TrainPlan),
    /// An update has been queued.
    Stepped(TrainProgress),
    /// The model has been tried on the validation pairs.
    Validated(Validation),
    /// A checkpoint is safely on disk.
    #[non_exhaustive]
    Saved {
        /// The updates that it holds.
        step: usize,
    },
}

/// The caller's callback, and whether it has ever asked for the run to stop.
pub(super) struct Listener<'a> {
    pub on_event: &'a mut dyn FnMut(&TrainEvent) -> ControlFlow<()>,
    pub wants_stop: bool,
}

impl Listener<'_> {
    pub fn tell(&mut self, event: TrainEvent) {
        self.wants_stop |= (self.on_event)(&event).is_break();
    }

    pub fn working(&mut self, description: &str, done: Option<f64>) {
        self.tell(TrainEvent::Working(TrainActivity { description: description.into(), done }));
    }
}

/// What a run is busy with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainActivity {
    /// A few words to show, such as "tokenizing".
    pub description: String,
    /// The share that is done, from 0 to 1, where that is known.
    pub done: Option<f64>,
}

/// What a run is about to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainPlan {
    /// The preset that was named or chosen. Fine-tuning has none.
    pub preset: Option<Preset>,
    /// The model's size.
    pub parameters: usize,
    /// Those that training changes: with LoRA, the adapters'.
    pub trained_parameters: usize,
    /// The tokens that the model knows.
    pub vocab_size: usize,
    /// The pairs to train on.
    pub train_pairs: usize,
    /// The pairs to validate on.
    pub valid_pairs: usize,
    /// The updates that were made before the run was resumed.
    pub resumed_steps: usize,
    /// The number of updates in all.
    pub max_steps: usize,
    /// Target tokens in each update.
    pub batch_tokens: usize,
    /// The optimiser that was named or chosen.
    pub optimizer: Optimizer,
    /// The learning rate at the end of the warm-up.
    pub learning_rate: f32,
    /// About how many passes this device makes over an update's pairs, to fit its memory.
    pub passes: usize,
    /// Whether the backward pass computes activations again, to fit the memory.
    pub recomputes: bool,
    /// The processes that share each batch.
    pub ranks: usize,
    /// The device memory in use.
    pub device_bytes: u64,
}

/// Where a run stands. The measurements are refreshed every few steps, and absent before that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainProgress {
    /// Updates so far.
    pub step: usize,
    /// The recent training loss in nats a token, with label smoothing.
    pub train_loss: Option<f64>,
    /// The mean speed so far.
    pub target_tokens_per_second: Option<f64>,
    /// How long the remaining steps should take.
    pub time_left: Option<Duration>,
}

/// How a model does on pairs that it has not trained on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ValidationScores {
    /// Nats a token, without label smoothing.
    pub loss: f64,
    /// The BLEU of greedy outputs for up to 500 of the pairs, from 0 to 100.
    pub bleu: f64,
}

/// One trial of the model on the validation pairs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// Updates so far. Fine-tuning also validates at 0.
    pub step: usize,
    /// Whether this is the mean of the last snapshots, and not the model in training.
    pub averaged: bool,
    /// How it did.
    pub scores: ValidationScores,
    /// The same few pairs each time.
    pub samples: Vec<ValidationSample>,
}

/// A validation pair, with the model's answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValidationSample {
    /// What the model read.
    pub source: String,
    /// What it should have said.
    pub target: String,
    /// What it said.
    pub output: String,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrainEnding {
    /// It made all its updates.
    Finished,
    /// Its patience ran out.
    StoppedEarly,
    /// The callback asked it to.
    Interrupted,
}

/// A run that has ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainSummary {
    /// Why it ended.
    pub ending: TrainEnding,
    /// The updates made. A run that was interrupted before the first has saved nothing.
    pub steps: usize,
    /// The model's size.
    pub parameters: usize,
    /// The training loss over the last few steps, with label smoothing.
    pub train_loss: f64,
    /// The step of the model that the folder holds.
    pub kept_step: usize,
    /// Whether that model is the mean of the last snapshots.
    pub kept_average: bool,
    /// That model's scores, if it was validated.
    pub valid: Option<ValidationScores>,
    /// In fine-tuning, the scores of the model that it started from.
    pub valid_before: Option<ValidationScores>,
    /// The mean speed, leaving out preparation, validation and saving.
    pub target_tokens_per_second: f64,
    /// The device memory that the run took.
    pub device_bytes: u64,
    /// The run's time, that before it was resumed included.
    pub seconds: f64,
}
