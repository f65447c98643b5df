//! Compares two models' evaluations on one test set.

use serde::Serialize;

use super::{AccuracyEvaluation, Evaluation};
use crate::error::{Result, require};
use crate::text::bootstrap::PairedTest;
use crate::text::{Corpus, chrf};

/// How a translator differs from a baseline.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The test of their BLEU.
    pub bleu: PairedTest,
    /// The test of their chrF.
    pub chrf: PairedTest,
    /// Each pair for which their outputs differ, from the largest gain to the largest loss.
    pub changes: Vec<ChangedOutput>,
}

/// A pair of the test set, with both models' outputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangedOutput {
    /// The pair's index, counted from 0.
    pub index: usize,
    /// The input.
    pub source: String,
    /// The reference.
    pub target: String,
    /// The model's output.
    pub output: String,
    /// The baseline's.
    pub baseline_output: String,
    /// The output's chrF minus that of the baseline's.
    pub chrf_change: f64,
}

const NOT_PAIRED: &str = "two evaluations can be compared only on the test set that both came from";

impl Evaluation {
    /// Compares it with a baseline's evaluation on the same `test`.
    pub fn compare(&self, baseline: &Self, test: &Corpus) -> Result<Comparison> {
        let test = test.pairs()?;
        require!([self.pairs, baseline.pairs] == [test.len(); 2], "{NOT_PAIRED}");
        let targets = Vec::from_iter(test.iter().map(|(_, target)| target.as_str()));
        let [ours, theirs] = [self, baseline].map(|each| {
            Vec::from_iter(each.translations.iter().map(|output| output.text.as_str()))
        });
        let change = |index: usize| ChangedOutput {
            index,
            source: test[index].0.clone(),
            target: targets[index].into(),
            output: ours[index].into(),
            baseline_output: theirs[index].into(),
            chrf_change: chrf([(ours[index], targets[index])])
                - chrf([(theirs[index], targets[index])]),
        };
        let mut changes =
            Vec::from_iter((0..test.len()).filter(|&at| ours[at] != theirs[at]).map(change));
        changes.sort_by(|a, b| b.chrf_change.total_cmp(&a.chrf_change));
        Ok(Comparison {
            bleu: PairedTest::of_bleu([&ours, &theirs], &targets, self.bleu_tokenizer),
            chrf: PairedTest::of_chrf([&ours, &theirs], &targets),
            changes,
        })
    }
}

impl AccuracyEvaluation {
    /// Compares its accuracy with that of a baseline's evaluation on the same test set.
    pub fn compare(&self, baseline: &Self) -> Result<PairedTest> {
        require!(self.are_right.len() == baseline.are_right.len(), "{NOT_PAIRED}");
        Ok(PairedTest::of_accuracy([&self.are_right, &baseline.are_right]))
    }
}
