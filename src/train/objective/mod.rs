//! What a model is trained to do.
//!
//! An [`Objective`] tokenizes pairs of texts, packs them, records its loss and validates. Everything
//! else is shared by all objectives: batching, gradient accumulation, the optimizer, LoRA, the
//! memory budget, checkpoints and the report.

mod classification;
mod embedding;
mod translation;

use std::sync::Arc;

pub(crate) use classification::Classification;
pub(crate) use embedding::Embedding;
pub(crate) use translation::Translation;

use super::events::{ValidationSample, ValidationScores};
use super::settings::{Recipe, TrainTask};
use crate::error::{Error, Result};
use crate::graph::{Batch, Graph, Packed, SentenceLengths, Tensor};
use crate::infer::{AttentionMap, is_not_finite};
use crate::model::Transformer;
use crate::pretrained::{Model, Purpose};
use crate::text::Corpus;
use crate::text::batching::{Example, Lengths};

/// Validation uses small batches, so that nearly all the device's memory is left for training.
const VALIDATION_BATCH_TOKENS: usize = 512;
/// The number of texts or pairs that are validated between two chances to stop.
const VALIDATED_AT_ONCE: usize = 128;
const SAMPLES: usize = 3;

/// Runs a block with a type name standing for the objective of a task.
macro_rules! with_objective {
    ($task:expr, $objective:ident => $body:block) => {
        match $task {
            $crate::TrainTask::Translate => {
                type $objective = $crate::train::objective::Translation;
                $body
            }
            $crate::TrainTask::Embed => {
                type $objective = $crate::train::objective::Embedding;
                $body
            }
            $crate::TrainTask::Classify => {
                type $objective = $crate::train::objective::Classification;
                $body
            }
        }
    };
}
pub(super) use with_objective;

/// A source text and a target text. To an objective other than translation, the target may be a
/// continuation, a matching text or a label.
pub(crate) type Pair = (String, String);

/// A training task. Every data-parallel rank makes its own value from the recipe, and only the
/// leader has tokenizers, so the functions that need a whole [`Model`] take no `self`.
pub(crate) trait Objective: Sized {
    type Validator: Validator;

    const TASK: TrainTask;
    /// Which parts of a base model are loaded.
    const PURPOSE: Purpose;
    const MAX_BATCH_EXAMPLES: usize = usize::MAX;
    /// Whether the loss compares a batch's examples with each other. Such an objective has
    /// [`record_vectors`](Self::record_vectors).
    const COMPARES_EXAMPLES: bool = false;

    /// Gives a base model what it needs for this corpus. New weights are drawn from `seed`.
    async fn adapt_model(model: Model, _: &Corpus, _seed: u64) -> Result<Model> {
        Ok(model)
    }

    /// Tokenizes each pair, as inference will.
    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>>;

    /// Stores what inference and the other ranks need to know about the training data, given the
    /// source and target length of each example.
    fn note_data(
        model: &mut Model,
        recipe: &mut Recipe,
        lengths: impl Iterator<Item = [usize; 2]>,
    ) -> Result<()>;

    /// Refuses a batch size that this objective cannot learn from.
    fn check_batches(_: &Recipe, _data: Lengths) -> Result<()> {
        Ok(())
    }

    /// `data` describes the examples that batches will be drawn from.
    fn new(transformer: &Transformer, recipe: &Recipe, data: Lengths) -> Self;

    /// The tables for one pass, of examples with up to `capacity` source and target tokens in all.
    fn declare_batch(&self, capacity: [usize; 2], data: Lengths) -> Batch;

    /// Records a forward pass that keeps on the device what the loss of other passes needs.
    fn record_vectors(&self, _: &mut Graph, _: &Transformer, _: &Batch) {}

    /// Records the forward pass. Returns `[rows, 2]`: each row's training loss, and its loss
    /// without label smoothing. Every trained parameter must take part in it.
    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor;

    /// The number of terms that the loss of these examples is the mean of, such as their target
    /// tokens or, in classification, the examples themselves.
    fn loss_terms(&self, examples: &[&Example]) -> usize;

    /// Packs the examples of one pass.
    fn pack(&self, examples: &[&Example]) -> Packed;
}

/// Evaluates the weights that are being trained, on pairs that they are not trained on.
pub(crate) trait Validator: Sized {
    /// There is at least one pair, and each is given with its tokens.
    fn new(model: Arc<Model>, pairs: Vec<(Pair, Example)>, recipe: &Recipe) -> Self;

    /// Drops any programs that it has, and builds them anew. It is called before training
    /// allocates the rest of the device's memory, and again if tuning has changed the variants.
    async fn build_programs(&mut self) -> Result<()>;

    fn pairs(&self) -> usize;

    /// Roughly the number of target tokens that could be trained on in the time of one validation.
    fn cost(&self) -> usize;

    /// `keep_going` is called with the fraction of the work that is done. If it returns false,
    /// validation stops and the result is `None`. `step` is for error messages.
    async fn scores(
        &self,
        step: usize,
        keep_going: impl FnMut(f64) -> bool,
    ) -> Result<Option<ValidationScores>>;

    async fn preview(&self) -> Result<Preview>;
}

/// Example outputs of a model, for the progress display and the report.
#[derive(Default)]
pub(crate) struct Preview {
    pub samples: Vec<ValidationSample>,
    /// The cross-attention of the first sample.
    pub attention: Option<AttentionMap>,
}

/// The lengths of the sentences on these sides of the data, where 0 is the source.
fn sentence_lengths(data: Lengths, sides: &[usize]) -> SentenceLengths {
    let total: usize = sides.iter().map(|&side| data.total[side]).sum();
    SentenceLengths {
        typical: total.div_ceil(data.count * sides.len()),
        longest: sides.iter().map(|&side| data.longest[side]).max().unwrap_or(1),
    }
}

/// At most `count` of the items, evenly spaced.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[index * items.len() / count])
}

/// The ids of each text, behind the model's prefix and truncated to its limit.
fn encoder_tokens<'a>(
    model: &Model,
    texts: impl Iterator<Item = &'a String>,
) -> Result<Vec<Vec<u32>>> {
    let inputs = model.encode_texts(&Vec::from_iter(texts), model.input_prefix(None, None)?)?;
    Ok(inputs.into_iter().map(|input| input.tokens.ids).collect())
}

fn warn_of_truncation(model: &Model, lengths: impl Iterator<Item = usize>) {
    let limit = model.max_input_tokens();
    let count = lengths.filter(|&length| length == limit).count();
    if count > 0 {
        log::warn!("{count} texts reach the model's limit of {limit} tokens, and are cut there");
    }
}

/// Validates `items` a few at a time, and asks `keep_going` before each. `step` is for the error
/// that results which are not finite give.
async fn in_chunks<T, R>(
    items: &[T],
    step: usize,
    mut keep_going: impl FnMut(f64) -> bool,
    run: impl AsyncFn(&[T]) -> Result<Vec<R>>,
) -> Result<Option<Vec<R>>> {
    let mut results = Vec::new();
    for chunk in items.chunks(VALIDATED_AT_ONCE) {
        if !keep_going(results.len() as f64 / items.len() as f64) {
            return Ok(None);
        }
        match run(chunk).await {
            Err(error) if is_not_finite(&error) => return Err(Error::Diverged { step }),
            other => results.extend(other?),
        }
    }
    Ok(Some(results))
}
