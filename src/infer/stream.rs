//! Turns tokens into text as they are settled.

use crate::error::Result;
use crate::text::Tokenizer;

/// More of one text's output. Its pieces, end to end, are its translation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// Which text, counted from 0.
    pub index: usize,
    /// What is new: usually one token.
    pub text: String,
    /// Whether its output ends here.
    pub is_last: bool,
}

/// How much of one output has been handed out.
#[derive(Clone, Default)]
pub(super) struct Stream {
    sent: String,
}

impl Stream {
    /// What `tokens`, all that are settled, add to the text.
    pub fn advance(
        &mut self,
        tokenizer: &Tokenizer,
        tokens: &[u32],
        is_last: bool,
    ) -> Result<String> {
        let text = tokenizer.decode(tokens)?;
        // The next token may complete a character, or join punctuation across a space.
        let open = |each: char| {
            each.is_whitespace() || each == '\'' || each == char::REPLACEMENT_CHARACTER
        };
        let settled = if is_last { &text } else { text.trim_end_matches(open) };
        let fresh = settled.strip_prefix(&self.sent).unwrap_or_default().to_owned();
        self.sent += &fresh;
        Ok(fresh)
    }
}
