//! Counts the pairs that are kept and dropped.

use serde::Serialize;

use crate::text::lines::is_blank;

/// The counts from one pass over a [`Corpus`](crate::Corpus).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CorpusSummary {
    /// The pairs that were kept.
    pub pairs: usize,
    /// The pairs that were dropped, because one side is empty or missing.
    pub dropped: usize,
    /// The rows before the last pair that were skipped, because both sides are empty.
    pub blank: usize,
}

/// Called with the line number, source and target of each row. A row that lacks a side
/// counts as dropped, and one with two empty sides as blank.
pub(super) type OnRow<'a, E> =
    &'a mut dyn FnMut(usize, Option<&str>, Option<&str>) -> std::result::Result<(), E>;

#[derive(Default)]
pub(super) struct RowCounter {
    pub summary: CorpusSummary,
    pub first_dropped_line: Option<usize>,
    /// Blank rows are counted only once a pair follows, so those at the end of a file never are.
    blank_since_last_pair: usize,
}

impl RowCounter {
    pub fn keep<'a>(
        &mut self,
        line: usize,
        source: Option<&'a str>,
        target: Option<&'a str>,
    ) -> Option<(&'a str, &'a str)> {
        match source.zip(target) {
            Some((source, target)) if is_blank(source) && is_blank(target) => {
                self.blank_since_last_pair += 1;
            }
            Some((source, target)) if !is_blank(source) && !is_blank(target) => {
                self.summary.pairs += 1;
                self.summary.blank += std::mem::take(&mut self.blank_since_last_pair);
                return Some((source, target));
            }
            _ => {
                self.summary.dropped += 1;
                self.first_dropped_line.get_or_insert(line);
            }
        }
        None
    }
}

/// Joining files with `cat` leaves their byte-order marks at the start of lines.
pub(super) fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}
