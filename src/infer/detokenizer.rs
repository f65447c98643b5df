//! Incremental detokenization: turns a growing list of tokens into chunks of text.

use crate::error::Result;
use crate::text::Tokenizer;

#[derive(Default)]
pub(super) struct Detokenizer {
    /// All the text that has been returned so far.
    sent: String,
}

impl Detokenizer {
    /// The text that `tokens`, the whole output so far, add to what was returned before.
    pub fn advance(&mut self, tokenizer: &Tokenizer, tokens: &[u32]) -> Result<String> {
        let text = tokenizer.decode(tokens)?;
        let new_text = self.unsent(stable_prefix(&text)).to_owned();
        self.sent += &new_text;
        Ok(new_text)
    }

    /// The part of `text` that has not been returned yet.
    pub fn unsent<'a>(&self, text: &'a str) -> &'a str {
        text.strip_prefix(&self.sent).unwrap_or_default()
    }
}

/// The text without any ending that the next token may change: part of a UTF-8 character, or a space
/// that some tokenizers remove before punctuation and contractions.
fn stable_prefix(text: &str) -> &str {
    let mut stable = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let unstable_endings = [" n'", " n", " 'v", " 'r", " '", " ", "'"];
    while let Some(shorter) = unstable_endings.iter().find_map(|end| stable.strip_suffix(end)) {
        stable = shorter;
    }
    stable
}

#[test]
fn text_that_the_next_token_may_change_is_held_back() {
    for text in ["do", "do ", "do n", "do n'", "do 'v", "do ' ", "do\u{fffd}"] {
        assert_eq!(stable_prefix(text), "do");
    }
    assert_eq!(stable_prefix("don't"), "don't");
}
