//! The settings that choose from a list of names.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a model is trained to do with a corpus's pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrainTask {
    /// To write the target, given the source. A decoder-only model, such as GPT-2, learns to
    /// continue the source with the target.
    #[default]
    #[serde(alias = "generate")]
    Translate,
    /// To give the two texts of a pair similar vectors, with the batch's other targets as negatives.
    Embed,
    /// To give each source its target, which is a label.
    Classify,
}

/// The rule that turns gradients into updates of the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Optimizer {
    /// Adam, as in "Attention Is All You Need".
    Adam,
    /// Adam with decoupled weight decay on the layers' weight matrices.
    AdamW,
    /// Muon for the layers' weight matrices, and Adam for the rest. A step is slower than Adam's,
    /// and lowers the loss more.
    Muon,
}

/// A model size with training settings that suit it. `docs/training.md` lists their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Preset {
    /// 2+2 layers, 64 wide: for words and short phrases.
    Nano,
    /// 2+2 layers, 128 wide: trains quickly on a few thousand sentences.
    Micro,
    /// 4+4 layers, 128 wide: the best for tens of thousands of pairs.
    Tiny,
    /// 6+6 layers, 256 wide: for 0.1 to 1 million pairs.
    Small,
    /// The base model of "Attention Is All You Need".
    Base,
    /// The big model of "Attention Is All You Need".
    Big,
}

impl fmt::Display for TrainTask {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Optimizer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
