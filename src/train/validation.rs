//! Tries a model on the pairs that it does not train on.

use super::data::{Pair, borrowed, fits, warn_of_dropped};
use super::{Recipe, ValidationSample, ValidationScores};
use crate::error::{Error, Result};
use crate::gpu::block_on;
use crate::infer::{AttentionMap, TranslateOptions, Translator};
use crate::text::batching::{Example, Lengths};
use crate::text::{BleuTokenizer, bleu};

/// Validation runs in batches this small, so that nearly all the memory is left to training.
const BATCH_TOKENS: usize = 512;
const MOST_TRANSLATED: usize = 500;
const SAMPLES: usize = 3;
/// The pairs that are scored between two chances to stop.
const SCORED_AT_ONCE: usize = 128;

pub(super) struct Validator {
    examples: Vec<Example>,
    /// The pairs that BLEU is computed on, and their target tokens.
    translated: Vec<Pair>,
    translated_tokens: usize,
    bleu_tokenizer: BleuTokenizer,
}

/// What the report shows of a model.
#[derive(Default)]
pub(super) struct Glimpse {
    pub samples: Vec<ValidationSample>,
    pub attention: Option<AttentionMap>,
}

/// At most `count` of the items, taken evenly from all.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[index * items.len() / count])
}

fn greedy() -> TranslateOptions {
    let (beam, seed) = (Some(1), Some(0));
    TranslateOptions { beam, seed, batch_tokens: Some(BATCH_TOKENS), ..TranslateOptions::default() }
}

impl Validator {
    /// Also builds its programs, before training takes what memory is left.
    pub fn new(model: &Translator, pairs: Vec<Pair>, recipe: &Recipe) -> Result<Option<Self>> {
        let (count, limit) = (pairs.len(), recipe.max_sentence_tokens);
        let examples = model.model.encode_pairs(&borrowed(&pairs))?;
        let (pairs, examples): (Vec<_>, Vec<_>) =
            pairs.into_iter().zip(examples).filter(|(_, example)| fits(example, limit)).unzip();
        warn_of_dropped("validation", count, pairs.len(), limit);
        if pairs.is_empty() {
            return Ok(None);
        }
        let translated: Vec<_> = spread(&pairs, MOST_TRANSLATED).cloned().collect();
        let targets = translated.iter().map(|(_, target)| target.as_str());
        let validator = Self {
            bleu_tokenizer: recipe
                .bleu_tokenizer
                .unwrap_or_else(|| BleuTokenizer::suiting(targets)),
            translated_tokens: Lengths::of(spread(&examples, MOST_TRANSLATED)).total[1],
            translated,
            examples,
        };
        validator.build_programs(model)?;
        Ok(Some(validator))
    }

    pub fn build_programs(&self, model: &Translator) -> Result<()> {
        block_on(model.prepare_loss(&self.examples, BATCH_TOKENS))?;
        block_on(model.translate_while(&self.sources(), &greedy(), |_| false)).map(drop)
    }

    pub fn pairs(&self) -> usize {
        self.examples.len()
    }

    /// Roughly the target tokens that could be trained on in the same time. A forward pass is a
    /// third of a step, and decoding is three times as slow as that.
    pub fn cost(&self) -> usize {
        Lengths::of(&self.examples).total[1] / 3 + self.translated_tokens
    }

    fn sources(&self) -> Vec<&str> {
        self.translated.iter().map(|(source, _)| source.as_str()).collect()
    }

    /// Gives up as soon as `go_on` says no. That is told the share of the work that is done.
    pub fn scores(
        &self,
        model: &Translator,
        step: usize,
        mut go_on: impl FnMut(f64) -> bool,
    ) -> Result<Option<ValidationScores>> {
        let (cost, mut total, mut tokens) = (self.cost() as f64, 0.0, 0.0);
        for examples in self.examples.chunks(SCORED_AT_ONCE) {
            if !go_on(tokens / 3.0 / cost) {
                return Ok(None);
            }
            let count = Lengths::of(examples).total[1] as f64;
            total += count * block_on(model.loss(examples, BATCH_TOKENS))?;
            tokens += count;
        }
        if !total.is_finite() {
            return Err(Error::Diverged { step });
        }
        let each = self.translated_tokens as f64 / self.translated.len() as f64;
        let go_on = |finished| go_on((tokens / 3.0 + each * finished as f64) / cost);
        Ok(block_on(model.translate_while(&self.sources(), &greedy(), go_on))?.map(|outputs| {
            let pairs = outputs.iter().zip(&self.translated);
            let pairs = pairs.map(|(output, (_, target))| (output.text.as_str(), target.as_str()));
            ValidationScores { loss: total / tokens, bleu: bleu(pairs, self.bleu_tokenizer) }
        }))
    }

    pub fn glimpse(&self, model: &Translator) -> Result<Glimpse> {
        let pairs: Vec<_> = spread(&self.translated, SAMPLES).cloned().collect();
        let sources: Vec<_> = pairs.iter().map(|(source, _)| source).collect();
        let outputs = model.translate(&sources, &greedy())?;
        // No memory is kept for the map, and an empty output has none.
        let attention = match model.attention(sources[0], &outputs[0], &greedy()) {
            Err(Error::OutOfMemory(_) | Error::Setting(_)) => None,
            other => Some(other?),
        };
        let sample = |((source, target), output): (Pair, crate::infer::Translation)| {
            ValidationSample { source, target, output: output.text }
        };
        Ok(Glimpse { samples: pairs.into_iter().zip(outputs).map(sample).collect(), attention })
    }
}
