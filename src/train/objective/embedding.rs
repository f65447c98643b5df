//! Sentence embeddings from pairs of texts that belong together. Each source (the anchor) must pick
//! its own target (the positive) among all the targets of its batch.

use std::sync::Arc;

use super::{Objective, Pair, Preview, SAMPLES, VALIDATION_BATCH_TOKENS, Validator, spread};
use super::{encoder_tokens, in_chunks, warn_of_truncation};
use crate::error::{Result, note, require};
use crate::graph::{Batch, Contrastive, Graph, Packed, PooledInput, Tensor};
use crate::infer::{AccuracyEvaluation, EmbedOptions, Embedder};
use crate::kernels::contrastive::MAX_PAIRS;
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{Model, Purpose};
use crate::text::batching::{Example, Lengths};
use crate::train::events::{ValidationSample, ValidationScores};
use crate::train::settings::{Recipe, TrainTask};

/// Validation compares every source with every target, so it takes at most this many pairs.
const MAX_VALIDATION_PAIRS: usize = 2_000;
/// The samples are retrieved among this many targets.
const PREVIEW_PAIRS: usize = 32;

pub(crate) struct Embedding {
    model: ModelConfig,
    unpooled_tokens: usize,
    batch_vectors: Contrastive,
}

impl Objective for Embedding {
    type Validator = EmbeddingValidator;

    const TASK: TrainTask = TrainTask::Embed;
    const PURPOSE: Purpose = Purpose::Embedding;
    const MAX_BATCH_EXAMPLES: usize = MAX_PAIRS;
    const COMPARES_EXAMPLES: bool = true;

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        let sources = encoder_tokens(model, pairs.iter().map(|(source, _)| source))?;
        let targets = encoder_tokens(model, pairs.iter().map(|(_, target)| target))?;
        Ok(sources
            .into_iter()
            .zip(targets)
            .map(|(source, target)| Example { source, target })
            .collect())
    }

    fn note_data(
        model: &mut Model,
        recipe: &mut Recipe,
        lengths: impl Iterator<Item = [usize; 2]>,
    ) -> Result<()> {
        warn_of_truncation(model, lengths.flatten());
        recipe.unpooled_tokens = model.unpooled_tokens(model.input_prefix(None, None)?)?;
        Ok(())
    }

    fn check_batches(recipe: &Recipe, data: Lengths) -> Result<()> {
        let pairs = data.count.min(recipe.batch_tokens.saturating_mul(data.count) / data.total[1]);
        require!(
            pairs >= 2,
            "a batch's other pairs are the negatives, and there are none; raise `batch_tokens`, or \
             give more pairs"
        );
        note!(
            "each batch has about {} pairs, which are each other's negatives",
            pairs.min(MAX_PAIRS)
        );
        Ok(())
    }

    fn new(transformer: &Transformer, recipe: &Recipe, data: Lengths) -> Self {
        let model = transformer.config.clone();
        let head = model.head.as_ref().expect("the model was loaded to embed");
        let max_pairs = data.count.min(recipe.batch_tokens).min(MAX_PAIRS);
        Self {
            batch_vectors: Contrastive::declare(max_pairs, head.vector_width(model.width)),
            unpooled_tokens: recipe.unpooled_tokens,
            model,
        }
    }

    /// Both texts of a pair pass through the encoder together.
    fn declare_batch(&self, [sources, targets]: [usize; 2], data: Lengths) -> Batch {
        let pairs = sources.min(targets).min(data.count);
        self.model.pooled_batch(
            sources + targets,
            2 * pairs,
            super::sentence_lengths(data, &[0, 1]),
        )
    }

    fn record_vectors(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) {
        let vectors = transformer.head_output(graph, batch, None);
        graph.store_in_batch(&vectors, &self.batch_vectors);
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        let vectors = transformer.head_output(graph, batch, None);
        graph.contrastive_loss(&vectors, &self.batch_vectors)
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        examples.len()
    }

    fn pack(&self, examples: &[&Example]) -> Packed {
        let texts = examples.iter().flat_map(|example| [&example.source, &example.target]);
        self.model.pack_pooled(texts.map(|ids| PooledInput {
            skipped: self.unpooled_tokens.min(ids.len() - 1),
            ..PooledInput::whole(ids)
        }))
    }
}

pub(crate) struct EmbeddingValidator {
    model: Arc<Model>,
    /// It shares `model`, and so embeds with the weights as they are at each step.
    embedder: Embedder,
    pairs: Vec<Pair>,
    lengths: Lengths,
}

fn options() -> EmbedOptions {
    EmbedOptions::default().normalize(true).batch_tokens(VALIDATION_BATCH_TOKENS)
}

impl EmbeddingValidator {
    async fn evaluate(
        &self,
        pairs: &[Pair],
        step: usize,
        keep_going: impl FnMut(f64) -> bool,
    ) -> Result<Option<AccuracyEvaluation>> {
        let sources = pairs.iter().map(|(source, _)| source);
        let texts = Vec::from_iter(sources.chain(pairs.iter().map(|(_, target)| target)));
        let embed = async |texts: &[&String]| self.embedder.embed_async(texts, &options()).await;
        Ok(in_chunks(&texts, step, keep_going, embed).await?.map(|embeddings| {
            let (sources, targets) = embeddings.split_at(pairs.len());
            AccuracyEvaluation::of_retrieval(pairs, sources, targets)
        }))
    }
}

impl Validator for EmbeddingValidator {
    fn new(model: Arc<Model>, pairs: Vec<(Pair, Example)>, _: &Recipe) -> Self {
        if pairs.len() > MAX_VALIDATION_PAIRS {
            note!(
                "validating on {MAX_VALIDATION_PAIRS} of the {} pairs, evenly spaced",
                pairs.len()
            );
        }
        let (pairs, examples): (_, Vec<_>) = spread(&pairs, MAX_VALIDATION_PAIRS).cloned().unzip();
        Self {
            embedder: Embedder::new(model.clone()),
            model,
            pairs,
            lengths: Lengths::of(&examples),
        }
    }

    async fn build_programs(&mut self) -> Result<()> {
        self.embedder = Embedder::new(self.model.clone());
        let [source, target] = self.lengths.longest;
        self.embedder.prepare(source.max(target), &options()).await
    }

    fn pairs(&self) -> usize {
        self.pairs.len()
    }

    /// A forward pass costs a third of a training step.
    fn cost(&self) -> usize {
        self.lengths.total[1] / 3
    }

    async fn scores(
        &self,
        step: usize,
        keep_going: impl FnMut(f64) -> bool,
    ) -> Result<Option<ValidationScores>> {
        Ok(self.evaluate(&self.pairs, step, keep_going).await?.map(ValidationScores::of_accuracy))
    }

    async fn preview(&self) -> Result<Preview> {
        let pairs = Vec::from_iter(spread(&self.pairs, PREVIEW_PAIRS).cloned());
        let evaluation = self.evaluate(&pairs, 0, |_| true).await?;
        let found = evaluation.into_iter().flat_map(|evaluation| evaluation.predictions);
        let samples = pairs.into_iter().zip(found).take(SAMPLES);
        let samples =
            samples.map(|((source, target), output)| ValidationSample { source, target, output });
        Ok(Preview { samples: samples.collect(), attention: None })
    }
}
