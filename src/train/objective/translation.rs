//! Sequence-to-sequence training with teacher forcing: the loss is the cross-entropy of each target
//! token, and validation adds the BLEU of greedy outputs.

use std::sync::Arc;

use super::{Objective, Pair, Preview, Validator};
use crate::error::{Error, Result, require};
use crate::graph::{Batch, Graph, Packed, Tensor};
use crate::infer::{TranslateOptions, Translator};
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{GenerationConfig, Model, Purpose};
use crate::text::batching::{Example, Lengths};
use crate::text::{BleuTokenizer, bleu};
use crate::train::events::{ValidationSample, ValidationScores};
use crate::train::settings::Recipe;

/// Validation uses small batches, so that nearly all the device's memory is left for training.
const BATCH_TOKENS: usize = 512;
const MAX_BLEU_PAIRS: usize = 500;
const SAMPLES: usize = 3;
/// The number of pairs that are scored between two chances to stop.
const SCORED_AT_ONCE: usize = 128;

pub(crate) struct Translation {
    start_token: u32,
    label_smoothing: f32,
}

impl Objective for Translation {
    type Validator = TranslationValidator;

    const NAME: &str = "translate";
    const PURPOSE: Purpose = Purpose::Training;

    fn check_model(config: &ModelConfig) -> Result<()> {
        require!(
            config.encoder.is_some() && config.decoder.is_some(),
            "training on pairs needs a model with both an encoder and a decoder"
        );
        Ok(())
    }

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        let pairs = pairs.iter().map(|(source, target)| (source.as_str(), target.as_str()));
        model.encode_pairs(&Vec::from_iter(pairs))
    }

    /// The ratio of the lengths sets the default limit on an output's length.
    fn note_lengths(model: &mut Model, recipe: &Recipe, lengths: impl Iterator<Item = [usize; 2]>) {
        let ratio = &mut model.generation.length_ratio;
        let base_ratio = if recipe.fine_tunes() { *ratio } else { 0.0 };
        *ratio = GenerationConfig::length_ratio_for(lengths).max(base_ratio);
    }

    fn new(transformer: &Transformer, recipe: &Recipe) -> Self {
        Self { start_token: transformer.start_token(), label_smoothing: recipe.label_smoothing }
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        transformer.losses(graph, batch, self.label_smoothing)
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        examples.iter().map(|example| example.target.len()).sum()
    }

    fn pack(&self, examples: &[&Example], _: usize) -> Packed {
        Packed::pairs(examples.iter().map(|example| example.sides()), |_| self.start_token)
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

/// At most `count` of the items, evenly spaced.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[index * items.len() / count])
}

fn greedy() -> TranslateOptions {
    TranslateOptions {
        beam: Some(1),
        seed: Some(0),
        batch_tokens: Some(BATCH_TOKENS),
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
        self.translator.prepare_loss(&self.examples, BATCH_TOKENS).await?;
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
        for examples in self.examples.chunks(SCORED_AT_ONCE) {
            if !keep_going(tokens / 3.0 / cost) {
                return Ok(None);
            }
            let count = Lengths::of(examples).total[1] as f64;
            total_loss += count * self.translator.loss(examples, BATCH_TOKENS).await?;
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
            ValidationScores { loss: total_loss / tokens, bleu: bleu(pairs, self.bleu_tokenizer) }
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
