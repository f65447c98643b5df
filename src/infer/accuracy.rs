//! Scores a classifier against known labels, and an embedder at finding each source's target.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;

use super::classifier::index_of_largest;
use super::{Classification, Classifier, Embedder, Embedding};
use crate::error::{Error, Result, note, require};
use crate::kernels::contrastive::SCALE;

/// The most pairs in a retrieval test, whose time grows with their square.
const MAX_RETRIEVAL_PAIRS: usize = 50_000;
/// The most labels that a message lists.
const MAX_LISTED: usize = 20;

/// A classifier's or an embedder's scores on a test set.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AccuracyEvaluation {
    /// The percentage of sources for which the model chose the right target, from 0 to 100.
    pub accuracy: f64,
    /// The mean cross-entropy of the right targets.
    pub loss: f64,
    /// The number of pairs.
    pub pairs: usize,
    /// The number of pairs with a text that was truncated to the model's limit.
    pub cut_off: usize,
    /// The target that the model chose for each source.
    #[serde(skip)]
    pub predictions: Vec<String>,
    /// Whether each of those is right.
    #[serde(skip)]
    #[cfg_attr(target_family = "wasm", expect(dead_code))]
    pub(super) are_right: Vec<bool>,
}

/// What a model made of one pair.
struct Outcome<'a> {
    prediction: &'a str,
    is_right: bool,
    loss: f64,
    cut_off: bool,
}

impl AccuracyEvaluation {
    fn of(outcomes: &[Outcome]) -> Self {
        let count = |test: fn(&&Outcome) -> bool| outcomes.iter().filter(test).count();
        let pairs = outcomes.len();
        Self {
            accuracy: 100.0 * count(|each| each.is_right) as f64 / pairs as f64,
            loss: outcomes.iter().map(|each| each.loss).sum::<f64>() / pairs as f64,
            pairs,
            cut_off: count(|each| each.cut_off),
            predictions: outcomes.iter().map(|each| each.prediction.into()).collect(),
            are_right: outcomes.iter().map(|each| each.is_right).collect(),
        }
    }

    /// `expected` holds the index of each text's right label.
    pub(crate) fn of_labels(results: &[Classification], expected: &[usize]) -> Self {
        let outcomes = results.iter().zip(expected).map(|(result, &label)| Outcome {
            prediction: &result.label,
            is_right: index_of_largest(&result.scores) == label,
            loss: -f64::from(result.scores[label].max(f32::MIN_POSITIVE)).ln(),
            cut_off: result.cut_off,
        });
        Self::of(&Vec::from_iter(outcomes))
    }

    /// Ranks the distinct targets for each source, by the cosine of their unit vectors.
    pub(crate) fn of_retrieval(
        pairs: &[(String, String)],
        sources: &[Embedding],
        targets: &[Embedding],
    ) -> Self {
        let mut candidate_of = HashMap::new();
        let mut candidates = Vec::new();
        let mut targets_of = HashMap::<_, Vec<_>>::new();
        for ((source, target), embedding) in pairs.iter().zip(targets) {
            let candidate = *candidate_of.entry(target).or_insert_with(|| {
                candidates.push((target, &embedding.vector));
                candidates.len() - 1
            });
            targets_of.entry(source).or_default().push(candidate);
        }
        let outcome = |index: usize| {
            let (source, target) = &pairs[index];
            let logit = |vector: &[f32]| SCALE * dot(&sources[index].vector, vector);
            let logits = Vec::from_iter(candidates.iter().map(|(_, vector)| logit(vector)));
            let best = index_of_largest(&logits);
            let below_best = |logit: &f32| f64::from(logit - logits[best]);
            let total: f64 = logits.iter().map(|logit| below_best(logit).exp()).sum();
            Outcome {
                prediction: candidates[best].0,
                // A source that comes with several targets may find any of them.
                is_right: targets_of[source].contains(&best),
                loss: total.ln() - below_best(&logits[candidate_of[target]]),
                cut_off: sources[index].cut_off || targets[index].cut_off,
            }
        };
        Self::of(&(0..pairs.len()).into_par_iter().map(outcome).collect::<Vec<_>>())
    }
}

/// It keeps eight sums, so that the compiler may vectorise it.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b);
    }
    sums.iter().sum()
}

#[cfg(not(target_family = "wasm"))]
impl Classifier {
    /// Classifies the sources of `test`, whose targets are the right labels. A label is matched by
    /// its name, ignoring case if need be, or else as its index from 0.
    pub fn evaluate(
        &self,
        test: &crate::Corpus,
        options: &super::ClassifyOptions,
    ) -> Result<AccuracyEvaluation> {
        let labels = self.labels();
        require!(labels.len() > 1, "this model has one score and no labels, so it has no accuracy");
        let (texts, names): (Vec<_>, Vec<_>) = test.pairs()?.into_iter().unzip();
        require!(!texts.is_empty(), "the test corpus is empty");
        let by_name = |name: &String| {
            let is_alike = |label: &String| label.to_lowercase() == name.to_lowercase();
            labels
                .iter()
                .position(|label| label == name)
                .or_else(|| labels.iter().position(is_alike))
        };
        let by_index = |name: &String| name.parse().ok().filter(|&index| index < labels.len());
        let are_indices =
            names.iter().all(|name| by_name(name).is_none() && by_index(name).is_some());
        if are_indices {
            note!(
                "taking the test set's numbers as indices of the labels, with 0 for {:?}",
                labels[0]
            );
        }
        let find = |name| {
            let index = if are_indices { by_index(name) } else { by_name(name) };
            index.ok_or_else(|| unknown_label(name, labels))
        };
        let expected = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        Ok(AccuracyEvaluation::of_labels(&self.classify(&texts, options)?, &expected))
    }
}

pub(crate) fn unknown_label(name: &str, labels: &[String]) -> Error {
    let listed = &labels[..labels.len().min(MAX_LISTED)];
    let more = if labels.len() > MAX_LISTED { " and more" } else { "" };
    Error::Setting(format!("the label {name:?} is not one of the model's: {listed:?}{more}"))
}

#[cfg(not(target_family = "wasm"))]
impl Embedder {
    /// Looks for the target of each source of `test` among all its targets, by their cosines. It takes
    /// up to 50,000 pairs.
    pub fn evaluate(
        &self,
        test: &crate::Corpus,
        options: &super::EmbedOptions,
    ) -> Result<AccuracyEvaluation> {
        let pairs = test.pairs()?;
        require!(
            (1..=MAX_RETRIEVAL_PAIRS).contains(&pairs.len()),
            "the test corpus has {} pairs, and must have from 1 to {MAX_RETRIEVAL_PAIRS}",
            pairs.len()
        );
        let options = options.clone().normalize(true);
        let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().map(|(a, b)| (a, b)).unzip();
        let sources = self.embed(&sources, &options)?;
        let targets = self.embed(&targets, &options)?;
        Ok(AccuracyEvaluation::of_retrieval(&pairs, &sources, &targets))
    }
}
