//! The family that a model is exported as.

use serde_json::{Map, Value};

use crate::pretrained::families::Family;

/// Everything of an exported model except its weights.
pub(super) struct Target {
    pub family: &'static Family,
    pub config: Map<String, Value>,
    pub tokenizer_files: Vec<(&'static str, Vec<u8>)>,
    /// The decoder's start token. If our model starts from a zero embedding, so does this token.
    pub start: u32,
}
