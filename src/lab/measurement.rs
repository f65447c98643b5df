//! What `bench` reports.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Provenance;
use crate::kernels::tuning::Timing;
use crate::model::ModelConfig;

/// One variant's speed at one shape, or a whole model's. Figures that do not apply are `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// An operation, or a model's `training_step`, `decoding` or `encoding`.
    pub operation: &'static str,
    /// The shader variant, or a model's precision.
    pub variant: &'static str,
    /// In a sweep, the values of the swept constants.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<&'static str, usize>,
    /// The sizes.
    pub shape: String,
    /// Its place in its table, from 1. Variants that tie have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// Whether another variant has the same rank, since noise could explain their difference.
    pub tied: bool,
    /// The median time. A dry run has none.
    pub milliseconds: Option<f64>,
    /// Whether the time is that of a forward and a backward pass together.
    pub includes_backward: bool,
    /// The forward pass's part of the time, where each pass has dispatches of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forward_milliseconds: Option<f64>,
    /// The rest of the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backward_milliseconds: Option<f64>,
    /// The range of the samples, divided by the median.
    pub spread: Option<f64>,
    /// Useful arithmetic, in 10⁹ operations a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops: Option<f64>,
    /// For a memory-bound operation, its minimum traffic in 10⁹ bytes a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gbps: Option<f64>,
    /// Arithmetic intensity: useful operations per byte of minimum traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flops_per_byte: Option<f64>,
    /// Its speedup over `naive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speedup: Option<f64>,
    /// The change in time since a baseline: −0.1 is a tenth less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<f64>,
    /// A sentence that says how the baseline's adapter, driver or version differs, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_note: Option<String>,
    /// The relative distance from the f64 reference.
    pub error: Option<f64>,
    /// Whether a model would use this variant at this shape.
    pub chosen: bool,
    /// Whether operands are rounded to f16.
    pub half: bool,
    /// The device memory that it takes.
    pub device_bytes: u64,
    /// Where it was measured.
    #[serde(flatten)]
    pub provenance: Provenance,
    /// Further figures, for a whole model only.
    #[serde(flatten)]
    pub model: Option<ModelFigures>,
}

/// The part of a [`Measurement`] that only a whole model has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelFigures {
    /// A sentence that says what was timed.
    pub description: &'static str,
    /// The model's sizes.
    pub architecture: Architecture,
    /// The target tokens that were trained on or generated, or the tokens that were encoded.
    pub tokens: usize,
    /// `tokens` divided by the time.
    pub tokens_per_second: Option<f64>,
    /// The dispatches in the whole of the timed work.
    pub dispatches: usize,
    /// The median time to pack and encode a training step, without submitting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_milliseconds: Option<f64>,
    /// A training step's dropout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f32>,
    /// A training step's label smoothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_smoothing: Option<f32>,
    /// Where the device's time goes, the slowest first.
    pub kernels: Vec<KernelTime>,
}

/// A model's sizes. It serialises as in `config.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Architecture(pub(super) ModelConfig);

/// The dispatches of one shader in one variant and form, each timed alone.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelTime {
    /// The file, under `shaders/`.
    pub shader: &'static str,
    /// The variant.
    pub variant: &'static str,
    /// `nt` or `tn` for a matmul with a transposed operand, and otherwise empty.
    pub form: &'static str,
    /// Their total time.
    pub milliseconds: f64,
    /// Their fraction of the time of all kernels.
    pub share: f64,
    /// The number of dispatches.
    pub dispatches: usize,
}

impl Measurement {
    pub(super) fn timed(self, timing: Timing) -> Self {
        Self { milliseconds: Some(1e3 * timing.seconds), spread: timing.spread, ..self }
    }
}
