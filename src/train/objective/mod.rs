//! What a model is trained to do.
//!
//! An [`Objective`] tokenizes pairs of texts, packs them, records its loss and validates. Everything
//! else is shared by all objectives: batching, gradient accumulation, the optimizer, LoRA, the
//! memory budget, checkpoints and the report.

mod translation;

use std::sync::Arc;

pub(crate) use translation::Translation;

use super::events::{ValidationSample, ValidationScores};
use super::settings::Recipe;
use crate::error::Result;
use crate::graph::{Batch, Graph, Packed, Tensor};
use crate::infer::AttentionMap;
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{Model, Purpose};
use crate::text::batching::Example;

/// A source text and a target text. To an objective other than translation, the target may be a
/// continuation, a matching text or a label.
pub(crate) type Pair = (String, String);

/// A training task. Every data-parallel rank makes its own value from the recipe, and only the
/// leader has tokenizers, so the functions that need a whole [`Model`] take no `self`.
pub(crate) trait Objective: Sized {
    type Validator: Validator;

    /// Keeps the objectives apart in the cache of tokenized corpora.
    const NAME: &str;
    /// Which stacks of a base model are loaded.
    const PURPOSE: Purpose;

    /// Refuses a model that this objective cannot train.
    fn check_model(config: &ModelConfig) -> Result<()>;

    /// Tokenizes each pair, whatever its length.
    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>>;

    /// Stores in the model what inference needs to know about the training data, given the source
    /// and target length of each example.
    fn note_lengths(_: &mut Model, _: &Recipe, _lengths: impl Iterator<Item = [usize; 2]>) {}

    fn new(transformer: &Transformer, recipe: &Recipe) -> Self;

    /// Records the forward pass. Returns `[rows, 2]`: each row's training loss, and its loss
    /// without label smoothing. Every trained parameter must take part in it.
    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor;

    /// The number of terms that the loss of these examples is the mean of, such as their target
    /// tokens or, in classification, the examples themselves.
    fn loss_terms(&self, examples: &[&Example]) -> usize;

    /// Sees a whole batch before it is split among ranks and passes. A loss that compares the
    /// examples with each other, as a contrastive loss does, computes here what its passes need.
    async fn begin_batch(&mut self, _batch: &[&Example], _dropout_seed: u32) -> Result<()> {
        Ok(())
    }

    /// Packs the examples of one pass. The first of them has the index `first` in its batch.
    fn pack(&self, examples: &[&Example], first: usize) -> Packed;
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
