//! `metrics.jsonl`: a line for each time that a run measures itself.

use std::path::Path;

use serde::Serialize;

use crate::atomic::StagedFile;
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Measurement {
    pub step: usize,
    pub seconds: f64,
    pub train_loss: Option<f64>,
    pub learning_rate: Option<f32>,
    pub gradient_norm: Option<f32>,
    pub loss_scale: Option<f32>,
    pub target_tokens_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_bleu: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub averaged: bool,
}

pub(super) fn stage(folder: &Path, measurements: &[Measurement]) -> Result<StagedFile> {
    StagedFile::new(folder, "metrics.jsonl", |file| {
        measurements.iter().try_for_each(|measurement| {
            serde_json::to_writer(&mut *file, measurement)?;
            writeln!(file)
        })
    })
}
