//! Puts tags around the words that translate their contents.
//!
//! Elements are placed from the outside in. Each takes the run of words, within its parent's and
//! outside its siblings', that is most aligned with its contents. So the result is always well nested.

use std::collections::HashSet;
use std::ops::Range;

use super::segment::{CodeKind, Segment};
use super::syntax::is_positional;
use super::words::{Aligned, Escapes, Origin, Word, word_ranges};

/// A word belongs in an element if this share of it translates the element's contents.
const THRESHOLD: f32 = 0.4;
/// Added for a word that the contents have too, such as a name.
const COPY_BONUS: f32 = 0.2;
/// A placeholder's or a term's alignment is certain, so it outweighs that many other words.
const CERTAIN_WEIGHT: f32 = 5.0;

impl Segment {
    /// The translation with the segment's markup, and with the glossary's terms for their stand-ins.
    pub fn restore_markup(&self, translation: &Aligned, escapes: &Escapes) -> String {
        let mut words = self.words(translation, escapes);
        let takes_argument = |index: &usize| is_positional(&self.codes[*index].markup);
        let mut arguments = (0..self.codes.len()).filter(takes_argument);
        // Placeholders can trade places. A tag with an argument in it cannot.
        let can_trade = arguments.all(|index| self.codes[index].kind == CodeKind::Placeholder);
        if can_trade {
            self.restore_argument_order(&mut words);
        }
        let mut placer = Placer::new(self, translation, &mut words);
        placer.write(None, 0..placer.words.len());
        if can_trade || placer.written_codes.iter().copied().filter(takes_argument).is_sorted() {
            return placer.text;
        }
        let mut words = self.words(translation, escapes);
        words.retain(|word| !matches!(word.origin, Origin::Code(_)));
        let mut placer = Placer::new(self, translation, &mut words);
        let next = placer.write_in_source_order(None, 0);
        placer.write_words(next..placer.words.len());
        placer.text.trim_start().into()
    }
}

struct Placer<'a> {
    segment: &'a Segment,
    translation: &'a Aligned<'a>,
    words: &'a mut [Word],
    text: String,
    written_codes: Vec<usize>,
}

/// A run of words, and the code that goes around it. An empty run is a place between two words.
type Placed = (Range<usize>, usize);

impl<'a> Placer<'a> {
    fn new(segment: &'a Segment, translation: &'a Aligned<'a>, words: &'a mut [Word]) -> Self {
        Self { segment, translation, words, text: String::new(), written_codes: Vec::new() }
    }

    /// Writes the codes in `parent` in the source's order, each after the words from `next` on that
    /// come before it. Returns the first word that is left.
    fn write_in_source_order(&mut self, parent: Option<usize>, mut next: usize) -> usize {
        let Segment { codes, text, .. } = self.segment;
        for (index, code) in codes.iter().enumerate().filter(|(_, code)| code.parent == parent) {
            next = self.write_words_before(code.source.start, next);
            let parent_start = parent.map_or(0, |parent| codes[parent].source.start);
            let before = text.get(parent_start..code.source.start).unwrap_or_default();
            if before.ends_with(' ') && !self.text.ends_with(' ') {
                self.text.push(' ');
            }
            self.text += &code.markup;
            if let CodeKind::Element { end_tag } = &code.kind {
                self.words[next..].iter_mut().take(1).for_each(|word| word.gap.clear());
                next = self.write_in_source_order(Some(index), next);
                next = self.write_words_before(code.source.end, next);
                self.text += end_tag;
            }
            if let Some(word) =
                self.words.get_mut(next).filter(|word| word.text.starts_with(char::is_alphanumeric))
            {
                word.gap = " ".into();
            }
        }
        next
    }

    fn write_words_before(&mut self, position: usize, next: usize) -> usize {
        let rest = &self.words[next..];
        let end =
            next + self.segment.best_boundary(rest, 0..=rest.len(), position, self.translation);
        self.write_words(next..end);
        end
    }

    /// Writes the words in `span`, with the codes whose parent is `parent`.
    fn write(&mut self, parent: Option<usize>, span: Range<usize>) {
        let segment = self.segment;
        let mut next = span.start;
        for (words, index) in self.place_children(parent, &span) {
            let code = &segment.codes[index];
            self.write_words(next..words.start);
            let touches_last =
                segment.text[..code.source.start].ends_with(|last: char| !last.is_whitespace());
            if words.start < span.end && !(words.is_empty() && touches_last) {
                self.text += &std::mem::take(&mut self.words[words.start].gap);
            }
            self.text += &code.markup;
            self.written_codes.push(index);
            next = words.end;
            if let CodeKind::Element { end_tag } = &code.kind {
                self.write(Some(index), words);
                self.text += end_tag;
            }
        }
        self.write_words(next..span.end);
    }

    fn write_words(&mut self, span: Range<usize>) {
        for Word { gap, text, origin } in &self.words[span] {
            self.text.extend([gap.as_str(), text]);
            if let Origin::Code(index) = origin {
                self.written_codes.push(*index);
            }
        }
    }

    /// In the order in which they are written.
    fn place_children(&self, parent: Option<usize>, span: &Range<usize>) -> Vec<Placed> {
        let Segment { codes, text, .. } = self.segment;
        let words = &self.words[span.clone()];
        let whole = parent.map_or(0..text.len(), |parent| codes[parent].source.clone());
        let children = (0..codes.len()).filter(|&index| {
            codes[index].parent == parent
                && matches!(codes[index].kind, CodeKind::Element { .. } | CodeKind::Point)
        });
        let (elements, mut points): (Vec<_>, Vec<_>) =
            children.partition(|&index| !codes[index].source.is_empty());

        // The surest element chooses first.
        let mut is_free = vec![true; words.len()];
        let mut ranked = Vec::new();
        for index in elements {
            let source = &codes[index].source;
            let scores =
                if *source == whole { vec![1.0; words.len()] } else { self.scores(words, source) };
            let best = best_run(&scores, &is_free).unwrap_or_default();
            let mean = scores[best.clone()].iter().sum::<f32>() / best.len().max(1) as f32;
            ranked.push((mean, index, scores));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut placed = Vec::new();
        let mut is_enclosed = vec![false; words.len() + 1];
        for (_, index, scores) in ranked {
            match best_run(&scores, &is_free) {
                Some(run) => {
                    is_free[run.clone()].fill(false);
                    is_enclosed[run.start + 1..run.end].fill(true);
                    placed.push((run, index));
                }
                None => points.push(index),
            }
        }
        for index in points {
            let at = match codes[index].source.start {
                position if position == whole.start => 0,
                position if position == whole.end => words.len(),
                position => {
                    let free = (0..=words.len()).filter(|&at| !is_enclosed[at]);
                    self.segment.best_boundary(words, free, position, self.translation)
                }
            };
            placed.push((at..at, index));
        }
        placed.sort_by_key(|(run, index)| (run.start, run.end, *index));
        let in_span = |(run, index): Placed| (span.start + run.start..span.start + run.end, index);
        placed.into_iter().map(in_span).collect()
    }

    /// How much each word belongs in an element with these contents. It is negative if it does not.
    fn scores(&self, words: &[Word], source: &Range<usize>) -> Vec<f32> {
        let contents = &self.segment.text[source.clone()];
        let own_words: HashSet<_> = word_ranges(contents).map(|word| &contents[word]).collect();
        let has_punctuation =
            contents.contains(|each: char| !each.is_alphanumeric() && each != ' ');
        let score = |word: &Word| {
            let [before_start, before_end] = [source.start, source.end]
                .map(|position| self.segment.share_before(word, position, self.translation));
            let score = before_end - before_start - THRESHOLD;
            match word.origin {
                Origin::Code(_) | Origin::Term(_) => CERTAIN_WEIGHT * score,
                Origin::Model(_) if own_words.contains(&*word.text) => score + COPY_BONUS,
                // Quotation marks that the model adds stay outside.
                Origin::Model(_)
                    if !has_punctuation && !word.text.contains(char::is_alphanumeric) =>
                {
                    score.min(-0.01)
                }
                Origin::Model(_) => score,
            }
        };
        words.iter().map(score).collect()
    }
}

/// The run of free words with the greatest sum of scores (Kadane's algorithm). It is never empty.
fn best_run(scores: &[f32], is_free: &[bool]) -> Option<Range<usize>> {
    let mut best = None;
    let mut best_sum = f32::MIN;
    let mut start = 0;
    let mut sum = 0.0;
    for (index, &score) in scores.iter().enumerate() {
        if !is_free[index] {
            sum = 0.0;
            continue;
        }
        if sum <= 0.0 {
            start = index;
            sum = 0.0;
        }
        sum += score;
        if sum > best_sum {
            best_sum = sum;
            best = Some(start..index + 1);
        }
    }
    best
}
