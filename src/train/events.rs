//! The events and the summary that a training run reports to its caller.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;

use super::settings::{Optimizer, Preset, TrainTask};
use crate::infer::AccuracyEvaluation;

/// Something that happened in a run. It serialises with its variant's name under `event`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrainEvent {
    /// Slow work other than a training step is in progress, such as tokenizing or validating.
    Working(TrainActivity),
    /// Shader variants are being timed, because the run is long enough to gain from it. See
    /// [`TrainOptions::no_tune`](super::TrainOptions::no_tune).
    #[non_exhaustive]
    TuningStarted {
        /// The shapes to tune, each counted once for each operation.
        shapes: usize,
        /// The longest that tuning will take.
        time_limit: Duration,
    },
    /// Tuning has finished, and the run uses the fastest variants that it found.
    #[non_exhaustive]
    TuningFinished {
        /// The shapes that there was time and memory for.
        timed: usize,
        /// The shapes at which another variant was clearly faster than the default.
        improved: usize,
        /// The time that tuning took.
        elapsed: Duration,
    },
    /// The data is tokenized and device memory is allocated. The first step comes next.
    Started(TrainPlan),
    /// An optimizer step has been queued on the device.
    Stepped(TrainProgress),
    /// The model has been evaluated on the validation pairs.
    Validated(Validation),
    /// A checkpoint is safely on disk.
    #[non_exhaustive]
    Saved {
        /// The step that it was saved at.
        step: usize,
    },
    /// The training corpus has been read. Its first pair shows whether the right columns were taken.
    #[non_exhaustive]
    CorpusRead {
        /// The first pair's source.
        source: String,
        /// The first pair's target.
        target: String,
    },
}

/// The caller's callback, and whether it has ever asked for the run to stop.
pub(super) struct Listener<'a> {
    pub on_event: &'a mut dyn FnMut(&TrainEvent) -> ControlFlow<()>,
    pub wants_stop: bool,
}

impl Listener<'_> {
    pub fn emit(&mut self, event: TrainEvent) {
        self.wants_stop |= (self.on_event)(&event).is_break();
    }

    pub fn working(&mut self, description: &str, done: Option<f64>) {
        self.emit(TrainEvent::Working(TrainActivity { description: description.into(), done }));
    }
}

/// The slow work that a run is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainActivity {
    /// A few words to show, such as "tokenizing".
    pub description: String,
    /// The fraction that is done, from 0 to 1, where that is known.
    pub done: Option<f64>,
}

/// What a run is about to do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainPlan {
    /// What the model learns.
    pub task: TrainTask,
    /// The preset that was named or chosen. Fine-tuning has none.
    pub preset: Option<Preset>,
    /// The number of parameters in the model.
    pub parameters: usize,
    /// The number of trainable parameters. With LoRA, only the adapters count.
    pub trained_parameters: usize,
    /// The number of tokens in the vocabulary.
    pub vocab_size: usize,
    /// The number of training pairs.
    pub train_pairs: usize,
    /// The number of validation pairs.
    pub valid_pairs: usize,
    /// The number of steps that were made before the run was resumed.
    pub resumed_steps: usize,
    /// The total number of steps.
    pub max_steps: usize,
    /// The target tokens in each step.
    pub batch_tokens: usize,
    /// The optimizer that was named or chosen.
    pub optimizer: Optimizer,
    /// The peak learning rate.
    pub learning_rate: f32,
    /// The gradient accumulation steps: about how many passes a batch is split into, so that each
    /// fits this device's memory.
    pub passes: usize,
    /// Whether the backward pass recomputes activations to save memory (gradient checkpointing).
    pub recomputes: bool,
    /// The number of data-parallel processes that share each batch.
    pub ranks: usize,
    /// The device memory in use.
    pub device_bytes: u64,
}

/// A run's progress. The measurements are refreshed every few steps, and are `None` at first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainProgress {
    /// The number of steps so far.
    pub step: usize,
    /// The recent training loss: cross-entropy per token, with label smoothing.
    pub train_loss: Option<f64>,
    /// The mean speed so far.
    pub target_tokens_per_second: Option<f64>,
    /// How long the remaining steps should take.
    pub time_left: Option<Duration>,
}

/// A model's scores on the validation pairs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ValidationScores {
    /// Cross-entropy per token, or per pair for an embedder or a classifier, without label smoothing.
    pub loss: f64,
    /// The BLEU of greedy outputs for up to 500 of the pairs, from 0 to 100. It is NaN for a model
    /// that writes no text.
    #[serde(skip_serializing_if = "is_nan")]
    pub bleu: f64,
    /// From 0 to 100: a classifier's right labels, or the sources whose target an embedder finds
    /// among all the targets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
}

fn is_nan(number: &f64) -> bool {
    number.is_nan()
}

impl ValidationScores {
    pub(super) fn of_accuracy(evaluation: AccuracyEvaluation) -> Self {
        Self { loss: evaluation.loss, bleu: f64::NAN, accuracy: Some(evaluation.accuracy) }
    }
}

/// One evaluation of the model on the validation pairs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// The number of steps so far. Fine-tuning also validates at step 0.
    pub step: usize,
    /// Whether this is the average of the last snapshots, instead of the current weights.
    pub averaged: bool,
    /// Its loss, and its BLEU or its accuracy.
    pub scores: ValidationScores,
    /// The model's outputs for a few pairs, which are the same pairs each time.
    pub samples: Vec<ValidationSample>,
}

/// A validation pair, with the model's output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValidationSample {
    /// The input.
    pub source: String,
    /// The reference output.
    pub target: String,
    /// The model's output.
    pub output: String,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrainEnding {
    /// It made all its steps.
    Finished,
    /// Stopped early: the validation loss did not improve.
    StoppedEarly,
    /// The callback asked it to stop.
    Interrupted,
}

/// The result of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrainSummary {
    /// Why it ended.
    pub ending: TrainEnding,
    /// The number of steps made. A run that was interrupted before the first has saved nothing.
    pub steps: usize,
    /// The number of parameters in the model.
    pub parameters: usize,
    /// The training loss over the last few steps, with label smoothing.
    pub train_loss: f64,
    /// The step of the model that the folder holds.
    pub kept_step: usize,
    /// Whether that model is the average of the last snapshots.
    pub kept_average: bool,
    /// That model's scores, if it was validated.
    pub valid: Option<ValidationScores>,
    /// In fine-tuning, the scores of the base model.
    pub valid_before: Option<ValidationScores>,
    /// The number of validation pairs.
    pub valid_pairs: usize,
    /// Whether those are too few, under 200, to tell if fine-tuning helped.
    pub too_few_valid_pairs: bool,
    /// The mean speed, leaving out preparation, validation and saving.
    pub target_tokens_per_second: f64,
    /// The device memory that the run took.
    pub device_bytes: u64,
    /// The run's total time, including the time before it was resumed.
    pub seconds: f64,
}
