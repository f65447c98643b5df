//! What the engine is asked to decode, and what it gives back.

use std::sync::Arc;

use super::token_rules::TokenRules;
use crate::error::Result;
use crate::graph::AudioWindow;
use crate::pretrained::GenerationConfig;

/// Names a [`Request`]. Ids sort by caller, so one caller's requests form a range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SequenceId {
    pub caller: u64,
    /// Which of the caller's texts the request belongs to.
    pub text: usize,
    /// Which sample or sentence of that text it is.
    pub part: usize,
}

/// The encoder's input.
#[derive(Clone)]
pub(crate) enum Source {
    /// There are none for a decoder-only model.
    Tokens(Vec<u32>),
    /// Requests that follow each other with the same `window` share one run of the encoder.
    Audio { window: Arc<AudioWindow>, positions: usize },
}

impl Source {
    /// The number of the encoder's positions that it takes.
    pub fn len(&self) -> usize {
        match self {
            Self::Tokens(tokens) => tokens.len(),
            Self::Audio { positions, .. } => *positions,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl From<Vec<u32>> for Source {
    fn from(tokens: Vec<u32>) -> Self {
        Self::Tokens(tokens)
    }
}

/// One sequence to generate, with its own settings.
#[derive(Clone)]
pub(crate) struct Request {
    pub source: Source,
    /// The decoder's first input: the start token or a text to continue, then any forced prefix.
    pub prompt: Vec<u32>,
    /// The end token is banned until this many tokens have been generated.
    pub min_new_tokens: usize,
    /// The most tokens to generate, the end token included.
    pub max_new_tokens: usize,
    pub seed: u32,
    pub config: Arc<GenerationConfig>,
    /// For greedy decoding and beam search only.
    pub token_rules: Option<TokenRules>,
    /// The engine grows to hold this many source tokens at once, if enough requests wait.
    pub batch_tokens: usize,
    /// Whether the caller wants [`Progress::Running`] after each step.
    pub streams: bool,
}

/// One finished hypothesis of a request.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Output {
    /// The generated tokens, without the prompt.
    pub tokens: Vec<u32>,
    /// Their log-probability, divided by their count to the power of the length penalty.
    pub score: f64,
    /// Whether a length limit or the caller ended it, and not the model.
    pub cut_off: bool,
}

/// The latest state of a request, kept until its caller takes it.
pub(crate) enum Progress {
    /// The generated tokens that no later step can change.
    Running(Vec<u32>),
    /// The outputs, best first. There are none if the request was stopped before its first token.
    Finished(Result<Vec<Output>>),
}
