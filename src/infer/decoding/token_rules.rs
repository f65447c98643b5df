//! Rules that allow only some ranges of the vocabulary: Whisper's timestamps, and its prompts.

use std::ops::Range;

use crate::kernels::top_k::AllowedTokens;

#[derive(Clone, Debug)]
pub(crate) enum TokenRules {
    /// Every token comes from this range.
    Only(Range<u32>),
    Timestamps(TimestampRules),
}

/// `WhisperTimeStampLogitsProcessor` of `transformers`. An output is a list of segments, each a
/// timestamp, some text and a later timestamp.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimestampRules {
    /// The end token. All text tokens come before it.
    pub eos: u32,
    /// `<|0.00|>`. The token before it is `<|notimestamps|>`, which is never allowed.
    pub first_timestamp: u32,
    pub max_initial_timestamp_index: Option<u32>,
}

impl TokenRules {
    /// The tokens that may follow those that have been generated.
    pub(super) fn allowed_after(&self, generated: &[u32]) -> AllowedTokens {
        match self {
            Self::Only(range) => AllowedTokens::new(range.clone(), 0..0),
            Self::Timestamps(rules) => rules.allowed_after(generated),
        }
    }
}

impl TimestampRules {
    fn allowed_after(self, generated: &[u32]) -> AllowedTokens {
        let first = self.first_timestamp;
        let no_timestamps = first - 1;
        match *generated {
            [] => {
                let latest = self.max_initial_timestamp_index.unwrap_or(u32::MAX);
                AllowedTokens::new(0..0, first..(first + 1).saturating_add(latest))
            }
            // A segment has ended. The output ends too, or the next segment starts.
            [.., before, last] if before < first && last >= first => {
                AllowedTokens::new(self.eos..no_timestamps, last..u32::MAX)
            }
            // A segment has started, and needs text.
            [.., last] if last >= first => AllowedTokens::new(0..no_timestamps, 0..0),
            _ => {
                let start = generated.iter().rfind(|&&token| token >= first);
                let earliest_end = start.map_or(first, |start| start + 1);
                AllowedTokens::new(0..no_timestamps, earliest_end..u32::MAX)
            }
        }
    }
}
