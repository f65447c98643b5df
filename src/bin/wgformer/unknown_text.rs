//! Warnings about text that the model's vocabulary cannot spell.

use std::collections::BTreeSet;

use wgformer::{Corpus, Translation};

/// Only this many lines get a warning of their own. One more at the end counts them all.
const MAX_NAMED_LINES: usize = 10;
const MAX_LISTED: usize = 20;

#[derive(Default)]
pub struct UnknownText {
    lines: usize,
    seen: BTreeSet<String>,
}

impl UnknownText {
    /// `unknown` is what the model cannot read of the text at `place`.
    pub fn check_input(&mut self, unknown: &[String], place: impl FnOnce() -> String) {
        self.check(unknown, 0, place);
    }

    pub fn check_translation(&mut self, translation: &Translation, place: impl FnOnce() -> String) {
        self.check(&translation.unknown_input, translation.unknown_output_tokens, place);
    }

    pub fn check(
        &mut self,
        unknown: &[String],
        output_tokens: usize,
        place: impl FnOnce() -> String,
    ) {
        if unknown.is_empty() && output_tokens == 0 {
            return;
        }
        self.lines += 1;
        self.seen.extend(unknown.iter().cloned());
        if self.lines > MAX_NAMED_LINES {
            return;
        }
        let place = place();
        if !unknown.is_empty() {
            log::warn!(
                "{place}: the model's vocabulary cannot spell {}, so that text is lost",
                list(unknown)
            );
        }
        if output_tokens > 0 {
            log::warn!(
                "{place}: the output lacks text that the model's vocabulary cannot spell; the model \
                 wrote its unknown token there"
            );
        }
    }

    /// Counts all lines, if some got no warning of their own.
    pub fn finish(self) {
        if self.lines > MAX_NAMED_LINES {
            let seen = Vec::from_iter(self.seen);
            let examples =
                if seen.is_empty() { String::new() } else { format!(": {}", list(&seen)) };
            log::warn!(
                "in all, {} lines have text that the model cannot spell{examples}",
                self.lines
            );
        }
    }
}

/// Names a pair of a corpus by its file and line.
pub fn place_of_pair(corpus: &Corpus, index: usize) -> String {
    match corpus.locate(index) {
        Ok(Some((path, line))) => format!("{}, line {line}", path.display()),
        _ => format!("pair {}", index + 1),
    }
}

/// Quoting makes invisible and control characters visible.
fn list(texts: &[String]) -> String {
    let quoted: Vec<_> = texts.iter().take(MAX_LISTED).map(|text| format!("{text:?}")).collect();
    match texts.len().saturating_sub(MAX_LISTED) {
        0 => quoted.join(", "),
        rest => format!("{} and {rest} more", quoted.join(", ")),
    }
}
