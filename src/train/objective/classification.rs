//! Text classification: the loss is the cross-entropy of each text's label.
//!
//! An example's source is the index of its label, and its target is the text. So batches and speeds
//! count the texts' tokens, as they count the targets' in translation.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Objective, Pair, Preview, SAMPLES, VALIDATION_BATCH_TOKENS, Validator, spread};
use super::{encoder_tokens, in_chunks, warn_of_truncation};
use crate::error::{Error, Result, require};
use crate::graph::{Batch, Graph, Packed, PooledInput, Tensor};
use crate::infer::{AccuracyEvaluation, Classifier, ClassifyOptions, unknown_label};
use crate::model::{HeadConfig, ModelConfig, Transformer};
use crate::pretrained::{Model, Purpose};
use crate::text::Corpus;
use crate::text::batching::{Example, Lengths};
use crate::train::events::{ValidationSample, ValidationScores};
use crate::train::settings::{Recipe, TrainTask};

pub(crate) struct Classification {
    model: ModelConfig,
    label_smoothing: f32,
}

impl Objective for Classification {
    type Validator = ClassificationValidator;

    const TASK: TrainTask = TrainTask::Classify;
    const PURPOSE: Purpose = Purpose::TrainingClassifier;

    async fn adapt_model(model: Model, corpus: &Corpus, seed: u64) -> Result<Model> {
        model.with_labels(labels_in(corpus)?, seed).await
    }

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        let labels = model.network.transformer.config.labels().unwrap_or_default();
        let indices: std::collections::HashMap<_, _> = labels.iter().zip(0..).collect();
        let texts = encoder_tokens(model, pairs.iter().map(|(text, _)| text))?;
        let example = |((_, label), target): (&Pair, _)| {
            let index = *indices.get(label).ok_or_else(|| unknown_label(label, labels))?;
            Ok(Example { source: vec![index], target })
        };
        pairs.iter().zip(texts).map(example).collect()
    }

    fn note_data(
        model: &mut Model,
        _: &mut Recipe,
        lengths: impl Iterator<Item = [usize; 2]>,
    ) -> Result<()> {
        warn_of_truncation(model, lengths.map(|[_, text]| text));
        Ok(())
    }

    fn new(transformer: &Transformer, recipe: &Recipe, _: Lengths) -> Self {
        Self { model: transformer.config.clone(), label_smoothing: recipe.label_smoothing }
    }

    fn declare_batch(&self, [labels, tokens]: [usize; 2], data: Lengths) -> Batch {
        self.model.pooled_batch(tokens, labels, super::sentence_lengths(data, &[1]))
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        transformer.label_losses(graph, batch, self.label_smoothing)
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        examples.len()
    }

    fn pack(&self, examples: &[&Example]) -> Packed {
        self.model.pack_pooled(examples.iter().map(|example| PooledInput {
            label: example.source[0],
            ..PooledInput::whole(&example.target)
        }))
    }
}

/// The distinct targets, with whole numbers first and in order of size.
fn labels_in(corpus: &Corpus) -> Result<Vec<String>> {
    let mut labels = BTreeSet::new();
    let advice = "the targets must be labels, so check `columns`";
    let summary = corpus.for_each::<Error>(|_, label| {
        labels.insert(label.to_owned());
        let limit = HeadConfig::MAX_LABELS;
        require!(labels.len() <= limit, "the corpus has over {limit} labels; {advice}");
        Ok(())
    })?;
    let mut labels = Vec::from_iter(labels);
    require!(labels.len() > 1, "every text has the same label, so there is nothing to learn");
    require!(
        labels.len() <= (summary.pairs / 2).max(20),
        "the corpus has {} different labels for {} texts; {advice}",
        labels.len(),
        summary.pairs
    );
    labels.sort_by_key(|label| label.parse::<i64>().unwrap_or(i64::MAX));
    let mut seen = std::collections::HashMap::new();
    for label in &labels {
        if let Some(other) = seen.insert(label.to_lowercase(), label) {
            log::warn!(
                "the labels {other:?} and {label:?} differ only in case, and are kept apart"
            );
        }
    }
    Ok(labels)
}

pub(crate) struct ClassificationValidator {
    model: Arc<Model>,
    /// It shares `model`, and so classifies with the weights as they are at each step.
    classifier: Classifier,
    pairs: Vec<Pair>,
    examples: Vec<Example>,
}

impl ClassificationValidator {
    async fn classify<'a>(
        &self,
        pairs: impl IntoIterator<Item = &'a Pair>,
    ) -> Result<Vec<crate::infer::Classification>> {
        let texts = Vec::from_iter(pairs.into_iter().map(|(text, _)| text));
        let options = ClassifyOptions::default().batch_tokens(VALIDATION_BATCH_TOKENS);
        self.classifier.classify_async(&texts, &options).await
    }
}

impl Validator for ClassificationValidator {
    fn new(model: Arc<Model>, pairs: Vec<(Pair, Example)>, _: &Recipe) -> Self {
        let (pairs, examples) = pairs.into_iter().unzip();
        Self { classifier: Classifier::new(model.clone()), model, pairs, examples }
    }

    async fn build_programs(&mut self) -> Result<()> {
        self.classifier = Classifier::new(self.model.clone());
        let longest = Lengths::of(&self.examples).longest[1];
        self.classifier.prepare(longest, VALIDATION_BATCH_TOKENS).await
    }

    fn pairs(&self) -> usize {
        self.pairs.len()
    }

    /// A forward pass costs a third of a training step.
    fn cost(&self) -> usize {
        Lengths::of(&self.examples).total[1] / 3
    }

    async fn scores(
        &self,
        step: usize,
        keep_going: impl FnMut(f64) -> bool,
    ) -> Result<Option<ValidationScores>> {
        let classify = async |pairs: &[Pair]| self.classify(pairs).await;
        let Some(results) = in_chunks(&self.pairs, step, keep_going, classify).await? else {
            return Ok(None);
        };
        let labels = Vec::from_iter(self.examples.iter().map(|each| each.source[0] as usize));
        Ok(Some(ValidationScores::of_accuracy(AccuracyEvaluation::of_labels(&results, &labels))))
    }

    async fn preview(&self) -> Result<Preview> {
        let results = self.classify(spread(&self.pairs, SAMPLES)).await?;
        let samples = spread(&self.pairs, SAMPLES).cloned().zip(results);
        let samples = samples.map(|((source, target), result)| ValidationSample {
            source,
            target,
            output: result.label,
        });
        Ok(Preview { samples: samples.collect(), attention: None })
    }
}
