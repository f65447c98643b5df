//! Finds the text of a corpus that a model's vocabulary cannot spell.

use std::collections::{BTreeSet, HashMap};

use super::SplitCorpus;
use crate::error::{Error, Result};
use crate::text::{Tokenizer, Tokenizers};
use crate::train::events::Listener;

const MAX_LISTED: usize = 10;
const PAIRS_PER_EVENT: usize = 1_000;

/// The unknown text on one side of the training pairs, measured on a sample of a large corpus.
#[derive(Default)]
pub(in crate::train) struct UnknownText {
    /// Without white space.
    characters: usize,
    unknown_characters: usize,
    texts: usize,
    /// The number of texts in which over half of the characters are unknown.
    mostly_unknown_texts: usize,
    /// How often each unknown character occurs, or each unknown word for a word tokenizer.
    counts: HashMap<String, usize>,
}

impl UnknownText {
    fn add(&mut self, tokenizer: &Tokenizer, text: &str) {
        let characters = text.chars().filter(|each| !each.is_whitespace()).count();
        let spans = tokenizer.unknown_spans(text);
        // Normalizing can turn one character into several.
        let unknown = spans.iter().map(|span| span.chars().count()).sum::<usize>().min(characters);
        self.characters += characters;
        self.unknown_characters += unknown;
        self.texts += 1;
        self.mostly_unknown_texts += usize::from(2 * unknown > characters);
        spans.into_iter().for_each(|span| *self.counts.entry(span).or_default() += 1);
    }

    /// Whether most characters are unknown, or most characters in half of the texts.
    pub fn is_most(&self) -> bool {
        2 * self.unknown_characters > self.characters
            || 2 * self.mostly_unknown_texts >= self.texts.max(1)
    }

    /// Gives the share and the most frequent examples, or `None` if all the text is known.
    pub fn describe(&self, side: &str) -> Option<String> {
        if self.unknown_characters == 0 {
            return None;
        }
        let mut counts = Vec::from_iter(&self.counts);
        counts.sort_by_key(|&(span, count)| (std::cmp::Reverse(count), span));
        let listed = counts.iter().take(MAX_LISTED).map(|(span, _)| format!("{span:.20}"));
        let mut examples = Vec::from_iter(listed.map(|span| format!("{span:?}"))).join(" ");
        if counts.len() > MAX_LISTED {
            examples += &format!(" and {} more", counts.len() - MAX_LISTED);
        }
        let percent = 100.0 * self.unknown_characters as f64 / self.characters as f64;
        let share = if percent < 0.1 { "under 0.1".into() } else { format!("{percent:.1}") };
        let mut description =
            format!("the vocabulary cannot spell {share}% of the {side}' text ({examples})");
        if self.mostly_unknown_texts > 0 {
            let percent = (100 * self.mostly_unknown_texts).div_ceil(self.texts);
            description += &format!(", and {percent}% of the {side} are mostly unknown");
        }
        Some(description)
    }
}

impl SplitCorpus<'_> {
    /// Measures the sources, with `prefix` before each, and the targets.
    pub fn unknown_text(&self, tokenizers: &Tokenizers, prefix: &str) -> [UnknownText; 2] {
        let mut sides = [UnknownText::default(), UnknownText::default()];
        for (source, target) in &self.small_sample {
            sides[0].add(&tokenizers.source, &format!("{prefix}{source}"));
            sides[1].add(tokenizers.target(), target);
        }
        sides
    }

    /// Every character of `prefix` and of the whole corpus that the tokenizers cannot spell, sorted.
    /// With `has_labels` the targets are left out, since no tokenizer reads them.
    pub fn unknown_characters(
        &self,
        tokenizers: &Tokenizers,
        prefix: &str,
        has_labels: bool,
        listener: &mut Listener,
    ) -> Result<String> {
        let mut unknown = BTreeSet::from_iter(tokenizers.source.unknown_characters(prefix));
        self.for_each::<Error>(|index, _, (source, target)| {
            if index % PAIRS_PER_EVENT == 0 {
                let done = index as f64 / self.digest.pairs as f64;
                listener.working("finding unknown characters", Some(done));
            }
            unknown.extend(tokenizers.source.unknown_characters(&source));
            if !has_labels {
                unknown.extend(tokenizers.target().unknown_characters(&target));
            }
            Ok(())
        })?;
        Ok(unknown.into_iter().collect())
    }
}
