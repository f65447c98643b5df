//! A run's logged metrics. Each measurement is one line of `metrics.jsonl`.

use serde::{Deserialize, Serialize};
use serde_json::Map;

use crate::train::events::ValidationScores;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::train) struct Measurement {
    pub step: usize,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning_rate: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gradient_norm: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss_scale: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_tokens_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_bleu: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_accuracy: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub averaged: bool,
}

impl Measurement {
    pub fn scores(&self) -> Option<ValidationScores> {
        let bleu = self.valid_bleu.unwrap_or(f64::NAN);
        Some(ValidationScores { loss: self.valid_loss?, bleu, accuracy: self.valid_accuracy })
    }
}

/// Measurements in step order. The averaged model's comes after that of the last step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::train) struct History(pub Vec<Measurement>);

impl History {
    /// The measurements after step 0 that have a validation loss, each with that loss.
    fn validations(&self) -> impl Iterator<Item = (&Measurement, f64)> {
        self.0.iter().filter(|each| each.step > 0).filter_map(|each| Some((each, each.valid_loss?)))
    }

    /// The first measurement with the lowest validation loss.
    pub fn best(&self) -> Option<&Measurement> {
        self.validations().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(best, _)| best)
    }

    pub fn validations_since_best(&self) -> usize {
        let best = self.best().map_or(0, |best| best.step);
        self.validations().filter(|(each, _)| each.step > best && !each.averaged).count()
    }

    /// The last measurement, if it is of this step.
    pub fn at(&self, step: usize) -> Option<&Measurement> {
        self.0.last().filter(|last| last.step == step)
    }

    pub fn last_of_training(&self) -> Option<&Measurement> {
        self.0.iter().rfind(|each| each.train_loss.is_some())
    }

    /// The text of `metrics.jsonl`.
    pub fn to_json_lines(&self) -> String {
        let line = |each| serde_json::to_string(each).expect("a measurement is JSON") + "\n";
        self.0.iter().map(line).collect()
    }
}

/// Whether this is the start of a `metrics.jsonl` that a run wrote: its first line has our keys only.
/// A run that ended before its first measurement leaves the file empty.
pub(in crate::train) fn is_our_metrics(start: &str) -> bool {
    let Some(line) = start.lines().next() else { return true };
    let Ok(measurement) = serde_json::from_str::<Measurement>(line) else { return false };
    let known = serde_json::json!(measurement);
    let found: Map<_, _> = serde_json::from_str(line).unwrap_or_default();
    !found.is_empty() && found.keys().all(|key| known.get(key).is_some())
}
