//! Writing text, trained with teacher forcing: the loss is the cross-entropy of each target token,
//! and validation adds the BLEU of greedy outputs. A decoder-only model reads the source as a prompt.

use std::sync::Arc;

use super::{
    Objective, Pair, Preview, SAMPLES, VALIDATED_AT_ONCE, VALIDATION_BATCH_TOKENS, Validator,
};
use super::{sentence_lengths, spread};
use crate::error::{Error, Result};
use crate::graph::{Batch, Graph, Packed, SentenceLengths, Tensor};
use crate::infer::{TranslateOptions, Translator, longest_sentence};
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{GenerationConfig, Length, Model, Purpose};
use crate::text::batching::{Example, Lengths};
use crate::text::{BleuTokenizer, bleu};
use crate::train::events::{ValidationSample, ValidationScores};
use crate::train::settings::{Recipe, TrainTask};

const MAX_BLEU_PAIRS: usize = 500;

pub(crate) struct Translation {
    model: ModelConfig,
    label_smoothing: f32,
}

impl Objective for Translation {
    type Validator = TranslationValidator;

    const TASK: TrainTask = TrainTask::Translate;
    const PURPOSE: Purpose = Purpose::Training;

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        let pairs = pairs.iter().map(|(source, target)| (source.as_str(), target.as_str()));
        model.encode_pairs(&Vec::from_iter(pairs))
    }

    /// The lengths set the default limit on an output's length.
    fn note_data(
        model: &mut Model,
        recipe: &mut Recipe,
        lengths: impl Iterator<Item = [usize; 2]>,
    ) -> Result<()> {
        let generation = &mut model.generation;
        if recipe.model.encoder.is_none() {
            let longest = lengths.map(|[_, target]| target).max().unwrap_or(1);
            generation.max_length = Some(Length::NewTokens(2 * longest));
        } else {
            let base_ratio = if recipe.fine_tunes() { generation.length_ratio } else { 0.0 };
            generation.length_ratio = GenerationConfig::length_ratio_for(lengths).max(base_ratio);
        }
        Ok(())
    }

    fn new(transformer: &Transformer, recipe: &Recipe, _: Lengths) -> Self {
        Self { model: transformer.config.clone(), label_smoothing: recipe.label_smoothing }
    }

    fn declare_batch(&self, capacity: [usize; 2], data: Lengths) -> Batch {
        let [source, target] = [0, 1].map(|side| sentence_lengths(data, &[side]));
        if self.model.encoder.is_some() {
            return Batch::of_sentences(capacity, [source, target]);
        }
        let longest = (source.longest + target.longest).min(longest_sentence(&self.model));
        let joined =
            SentenceLengths { typical: longest.min(source.typical + target.typical), longest };
        Batch::of_sentences([1, capacity[0] + capacity[1]], [joined; 2])
            .pooling_targets(capacity[1])
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        match self.model.encoder {
            Some(_) => transformer.losses(graph, batch, self.label_smoothing),
            None => transformer.continuation_losses(graph, batch, self.label_smoothing),
        }
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        examples.iter().map(|example| example.target.len()).sum()
    }

    fn pack(&self, examples: &[&Example]) -> Packed {
        let pairs = examples.iter().map(|example| example.sides());
        match self.model.encoder {
            Some(_) => self.model.pack(pairs),
            None => Packed::continuations(pairs),
        }
    }
}

pub(crate) struct TranslationValidator {
    model: Arc<Model>,
    /// It shares `model`, and so decodes with the weights as they are at each step.
    translator: Translator,
    examples: Vec<Example>,
    bleu_pairs: Vec<Pair>,
    /// The number of target tokens in `bleu_pairs`.
    bleu_tokens: usize,
    bleu_tokenizer: BleuTokenizer,
}

fn greedy() -> TranslateOptions {
    TranslateOptions {
        beam: Some(1),
        seed: Some(0),
        batch_tokens: Some(VALIDATION_BATCH_TOKENS),
        ..TranslateOptions::default()
    }
}

fn sources<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> Vec<&'a str> {
    pairs.into_iter().map(|(source, _)| source.as_str()).collect()
}

impl Validator for TranslationValidator {
    fn new(model: Arc<Model>, pairs: Vec<(Pair, Example)>, recipe: &Recipe) -> Self {
        let (pairs, examples): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let bleu_pairs: Vec<_> = spread(&pairs, MAX_BLEU_PAIRS).cloned().collect();
        let targets = bleu_pairs.iter().map(|(_, target)| target.as_str());
        Self {
            translator: Translator::new(model.clone()),
            model,
            bleu_tokenizer: recipe
                .bleu_tokenizer
                .unwrap_or_else(|| BleuTokenizer::suiting(targets)),
            bleu_tokens: Lengths::of(spread(&examples, MAX_BLEU_PAIRS)).total[1],
            bleu_pairs,
            examples,
        }
    }

    async fn build_programs(&mut self) -> Result<()> {
        self.translator = Translator::new(self.model.clone());
        self.translator.prepare_loss(&self.examples, VALIDATION_BATCH_TOKENS).await?;
        self.translator.translate_while(&sources(&self.bleu_pairs), &greedy(), |_| false).await?;
        Ok(())
    }

    fn pairs(&self) -> usize {
        self.examples.len()
    }

    /// A forward pass costs a third of a training step, and decoding about as much as a step.
    fn cost(&self) -> usize {
        Lengths::of(&self.examples).total[1] / 3 + self.bleu_tokens
    }

    async fn scores(
        &self,
        step: usize,
        mut keep_going: impl FnMut(f64) -> bool,
    ) -> Result<Option<ValidationScores>> {
        let cost = self.cost() as f64;
        let mut total_loss = 0.0;
        let mut tokens = 0.0;
        for examples in self.examples.chunks(VALIDATED_AT_ONCE) {
            if !keep_going(tokens / 3.0 / cost) {
                return Ok(None);
            }
            let count = Lengths::of(examples).total[1] as f64;
            total_loss += count * self.translator.loss(examples, VALIDATION_BATCH_TOKENS).await?;
            tokens += count;
        }
        if !total_loss.is_finite() {
            return Err(Error::Diverged { step });
        }
        let cost_of_each = self.bleu_tokens as f64 / self.bleu_pairs.len() as f64;
        let on_finished = |count| keep_going((tokens / 3.0 + cost_of_each * count as f64) / cost);
        let sources = sources(&self.bleu_pairs);
        let outputs = self.translator.translate_while(&sources, &greedy(), on_finished).await?;
        Ok(outputs.map(|outputs| {
            let pairs = outputs.iter().zip(&self.bleu_pairs);
            let pairs = pairs.map(|(output, (_, target))| (output.text.as_str(), target.as_str()));
            let bleu = bleu(pairs, self.bleu_tokenizer);
            ValidationScores { loss: total_loss / tokens, bleu, accuracy: None }
        }))
    }

    async fn preview(&self) -> Result<Preview> {
        let sources = sources(spread(&self.bleu_pairs, SAMPLES));
        let outputs = self.translator.translate_async(&sources, &greedy()).await?;
        // No memory is reserved for the attention map, and an empty output has none.
        let attention =
            match self.translator.attention_async(sources[0], &outputs[0], &greedy()).await {
                Err(Error::OutOfMemory(_) | Error::Setting(_)) => None,
                other => Some(other?),
            };
        let samples = spread(&self.bleu_pairs, SAMPLES).cloned().zip(outputs);
        let samples = samples
            .map(|((source, target), output)| ValidationSample {
                source,
                target,
                output: output.text,
            })
            .collect();
        Ok(Preview { samples, attention })
    }
}
