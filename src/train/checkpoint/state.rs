//! The part of a checkpoint that is not tensors. It is stored as JSON in the file's header.

use serde::{Deserialize, Serialize};

use crate::train::data::{CorpusDigest, SplitKind};
use crate::train::report::History;
use crate::train::settings::Recipe;
use crate::train::step::ExecutionPlan;

/// Format 1 has no checksum and no `split`, and is still read.
pub(super) const FORMAT_VERSION: u64 = 2;
/// The key in the header's metadata whose value is the [`Header`].
pub(super) const HEADER_KEY: &str = "wgformer";
/// The name of the tensor that holds the optimizer's scalar state.
pub(super) const OPTIMIZER: &str = "optimizer";
/// The prefix of the tensors that hold the average of the weights.
pub(super) const AVERAGE: &str = "average";

/// A run's settings, its data, and how far it has come.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::train) struct RunState {
    pub recipe: Recipe,
    pub train: CorpusDigest,
    pub valid: Option<CorpusDigest>,
    #[serde(default)]
    pub split: SplitKind,
    /// Only in fine-tuning.
    pub base: Option<BaseModel>,
    /// The `tokenizer.json` of each learned tokenizer. Fine-tuning has none.
    pub tokenizers: Vec<String>,
    #[serde(rename = "arrangement")]
    pub execution_plan: ExecutionPlan,
    pub ranks: usize,
    pub step: usize,
    /// With the seed, this gives the position in the shuffled data.
    pub pairs_drawn: u64,
    pub history: History,
}

/// The model that fine-tuning started from.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::train) struct BaseModel {
    /// An absolute path, or a Hugging Face id.
    pub name: String,
    /// The hash of its weights, before any were added.
    pub hash: String,
    /// The branch, tag or commit on Hugging Face, if one was asked for.
    #[serde(default)]
    pub revision: Option<String>,
    /// The characters that were added to its vocabulary.
    #[serde(default)]
    pub added_characters: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header<S> {
    pub format_version: u64,
    /// The number of snapshots in the average of the weights.
    pub snapshots: usize,
    #[serde(flatten)]
    pub state: S,
}
