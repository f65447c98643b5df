//! `report.html`: a run's progress, as one page that needs no script and no network.

mod axis;
mod heat_map;
mod metrics;
mod plot;
#[cfg(test)]
mod tests;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::events::{ValidationSample, ValidationScores};
use super::settings::TrainTask;
use crate::infer::AttentionMap;
use heat_map::HeatMap;
pub(super) use metrics::{History, Measurement, is_our_metrics};
use plot::{Floor, Plot, Point};

pub(super) const METRICS_FILE: &str = "metrics.jsonl";
pub(super) const REPORT_FILE: &str = "report.html";

pub(super) struct Report<'a> {
    /// The model folder's name.
    pub title: &'a str,
    /// `running`, `finished`, `stopped early`, `interrupted` or `diverged`.
    pub status: &'a str,
    pub task: TrainTask,
    pub max_steps: usize,
    /// The run's whole time, with its setup, validations and saving.
    pub seconds: f64,
    pub settings: &'a [(String, String)],
    pub history: &'a [Measurement],
    /// Present in fine-tuning.
    pub change: Option<Change>,
    pub samples: &'a [ValidationSample],
    /// The cross-attention of the first sample.
    pub attention: Option<&'a AttentionMap>,
}

/// The validation scores before and after fine-tuning.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Change {
    pub before: Option<ValidationScores>,
    pub after: Option<ValidationScores>,
    pub pairs: usize,
    /// Whether the validation pairs are too few to tell if it helped.
    pub has_too_few_pairs: bool,
}

/// Reads one metric from a measurement, if it has that metric.
type Metric = fn(&Measurement) -> Option<f64>;

impl Report<'_> {
    pub fn page(&self) -> String {
        let step = self.history.last().map_or(0, |last| last.step);
        let train_loss = self.series(|m| m.train_loss, false);
        let rate = self.series(|m| m.learning_rate.map(f64::from), false);
        let speed = self.series(|m| m.target_tokens_per_second, false);
        let [valid_loss, averaged_loss] = [false, true].map(|a| self.series(|m| m.valid_loss, a));
        let metric: Metric = |m| m.valid_bleu.or(m.valid_accuracy);
        let [score, averaged_score] = [false, true].map(|averaged| self.series(metric, averaged));
        let plot = |series: &[(_, &[Point])], floor| Serde(Plot::new(series, step, floor));
        let samples = self.samples.iter().map(|s| [&s.source, &s.target, &s.output]);
        let values = context! {
            version => env!("CARGO_PKG_VERSION"),
            title => self.title,
            status => self.status,
            step,
            max_steps => self.max_steps,
            time => duration(self.seconds),
            train_loss => train_loss.last().map(|&(_, loss)| loss),
            speed => speed.last().map(|&(_, speed)| speed),
            best_loss => self.best(|m| m.valid_loss, |new, old| new < old),
            task => self.task.to_string(),
            best_score => self.best(metric, |new, old| new > old),
            change => Serde(self.change),
            loss_plot => plot(
                &[
                    ("training", &train_loss),
                    ("validation", &valid_loss),
                    ("averaged", &averaged_loss),
                ],
                Floor::MinValue,
            ),
            score_plot =>
                plot(&[("validation", &score), ("averaged", &averaged_score)], Floor::MinValue),
            rate_plot => plot(&[("training", &rate)], Floor::Zero),
            speed_plot => plot(&[("training", &speed)], Floor::Zero),
            samples => Serde(samples.collect::<Vec<_>>()),
            attention => Serde(self.attention.and_then(HeatMap::of)),
            settings => Serde(self.settings),
        };
        let mut templates = Environment::new();
        templates.add_filter("number", number);
        // MiniJinja escapes every value, because the template's name ends in `.html`.
        let page = templates.render_named_str("report.html", include_str!("report.html"), values);
        page.expect("the template is valid for these values")
    }

    /// The measurements that have a finite value for a metric, each with that value.
    fn values_of(&self, metric: Metric) -> impl Iterator<Item = (&Measurement, f64)> {
        let present = self.history.iter().filter_map(move |m| Some((m, metric(m)?)));
        present.filter(|(_, value)| value.is_finite())
    }

    /// The points of the model in training or, with `averaged`, the one point of the averaged model.
    fn series(&self, metric: Metric, averaged: bool) -> Vec<Point> {
        let wanted = self.values_of(metric).filter(|(m, _)| m.averaged == averaged);
        wanted.map(|(m, value)| (m.step, value)).collect()
    }

    /// A metric's best value, where it was reached, and its value before any training.
    fn best(&self, metric: Metric, beats: fn(f64, f64) -> bool) -> Option<Value> {
        let (best, value) = self
            .values_of(metric)
            .reduce(|old, new| if beats(new.1, old.1) { new } else { old })?;
        let before = self.values_of(metric).find(|(m, _)| m.step == 0).map(|(_, value)| value);
        Some(context! { value, step => best.step, averaged => best.averaged, before })
    }
}

/// Whether this is the start of a page that [`Report::page`] made, in this or an earlier release.
pub(super) fn is_our_report(start: &str) -> bool {
    start.starts_with("<!doctype html>") && start.contains(r#"</span><span class="note">wgformer "#)
}

/// Formats with thousands separators, or in scientific notation from 10⁹, as for a diverged loss.
fn number(value: f64, decimals: usize) -> String {
    if value >= 1e9 {
        return format!("{value:.1e}");
    }
    let mut text = format!("{value:.decimals$}");
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    for at in (1..digits).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{seconds:.0} s"),
        100.0..3_600.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3_600.0),
    }
}
