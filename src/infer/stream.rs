//! Turns tokens into text as they are settled.

use crate::error::Result;
use crate::text::Tokenizer;

/// More of one text's output. Its chunks, end to end, are its translation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextChunk {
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
        let settled = if is_last { &text } else { closed_part(&text) };
        let fresh = settled.strip_prefix(&self.sent).unwrap_or_default().to_owned();
        self.sent += &fresh;
        Ok(fresh)
    }
}

/// The text without any end that the next token may change: part of a character, or a space that
/// some tokenizers take out before punctuation.
fn closed_part(text: &str) -> &str {
    let mut closed = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let openings = [" n'", " n", " 'v", " 'r", " '", " ", "'"];
    while let Some(shorter) = openings.iter().find_map(|opening| closed.strip_suffix(opening)) {
        closed = shorter;
    }
    closed
}

#[test]
fn what_the_next_token_may_change_is_held_back() {
    for text in ["do", "do ", "do n", "do n'", "do 'v", "do ' ", "do\u{fffd}"] {
        assert_eq!(closed_part(text), "do");
    }
    assert_eq!(closed_part("don't"), "don't");
}
