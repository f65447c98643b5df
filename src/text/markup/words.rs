//! Turns a segment's translation into words, among them exactly one for each placeholder and entity.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::segment::{CodeKind, Segment, TermKind, overlap};
use super::syntax::{Kind, has_printf, is_positional, tokens};

/// Marks that a translation may write in place of one another.
const EQUIVALENT_MARKS: [&str; 3] = ["\"“”„«»「」", "'‘’‚‹›", "—–"];

/// A segment's translation.
pub(crate) struct Aligned<'a> {
    pub text: &'a str,
    /// Where it has each of the segment's terms.
    pub term_places: &'a [Option<Range<usize>>],
    /// The word alignment: the share of a word, in `text`, that translates the segment's text before
    /// one of its [`positions`](Segment::positions).
    pub share_before: &'a dyn Fn(&Range<usize>, usize) -> f32,
}

pub(super) struct Word {
    /// The white space before it.
    pub gap: String,
    /// As it is to be written.
    pub text: String,
    pub origin: Origin,
}

pub(super) enum Origin {
    /// This part of the translation.
    Model(Range<usize>),
    /// The code with this index.
    Code(usize),
    /// The term with this index.
    Term(usize),
}

/// How to keep the model's own characters from becoming markup.
pub(crate) struct Escapes(Vec<(char, &'static str)>);

impl Escapes {
    pub const NONE: Self = Self(Vec::new());

    /// A character that the source has bare stays bare.
    pub fn for_source(source: &str) -> Self {
        let mut prose = String::new();
        let mut is_printf = false;
        let mut has_braces = false;
        let mut position = 0;
        for token in tokens(source) {
            prose += &source[position..token.range.start];
            position = token.range.end;
            is_printf |= has_printf(&source[token.range.clone()]);
            has_braces |= token.kind == Kind::Placeholder && source[token.range].contains('{');
        }
        prose += &source[position..];
        let mut escapes = vec![('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;")];
        if is_printf {
            escapes.push(('%', "%%"));
        }
        if has_braces {
            escapes.extend([('{', "("), ('}', ")")]);
        }
        escapes.retain(|&(character, _)| !prose.contains(character));
        // A control character is valid in none of the formats.
        escapes.extend(('\0'..' ').map(|control| (control, " ")));
        Self(escapes)
    }

    fn apply(&self, text: &str) -> String {
        let mut escaped = String::new();
        for character in text.chars() {
            match self.0.iter().find(|(special, _)| *special == character) {
                Some((_, escape)) => escaped += escape,
                None => escaped.push(character),
            }
        }
        escaped
    }
}

/// The words and punctuation marks of a text, by Unicode's rules.
pub(crate) fn word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = text.split_word_bound_indices().filter(|(_, word)| !word.trim().is_empty());
    words.map(|(start, word)| start..start + word.len())
}

/// A part of the translation that is one word, or that is left out.
type Anchor = (Range<usize>, Option<Origin>);

impl Segment {
    pub(super) fn words(&self, translation: &Aligned, escapes: &Escapes) -> Vec<Word> {
        let text = translation.text;
        let mut words = Vec::new();
        let mut end = 0;
        let mut gap = String::new();
        let last_anchor = (text.len()..text.len(), None);
        for (anchor, origin) in self.anchors(translation).into_iter().chain([last_anchor]) {
            let start = end;
            let between = word_ranges(&text[start..anchor.start])
                .map(|word| start + word.start..start + word.end)
                .map(|word| (word.clone(), Some(Origin::Model(word))));
            for (range, origin) in between.chain([(anchor, origin)]) {
                if gap.is_empty() && !words.is_empty() {
                    gap = escapes.apply(&String::from_iter(text[end..range.start].chars().take(1)));
                }
                end = range.end;
                let Some(origin) = origin else { continue };
                let text = match origin {
                    Origin::Code(code) => self.codes[code].markup.clone(),
                    Origin::Term(term) => escapes.apply(match &self.terms[term].kind {
                        TermKind::Glossary { entry, has_stand_in: true } => &entry.target,
                        _ => &text[range],
                    }),
                    Origin::Model(_) => escapes.apply(&text[range]),
                };
                words.push(Word { gap: std::mem::take(&mut gap), text, origin });
            }
        }
        self.insert_missing_codes(&mut words, translation);
        words
    }

    /// Finds the terms, and the characters of the entities. They are in order, and do not overlap.
    fn anchors(&self, translation: &Aligned) -> Vec<Anchor> {
        let text = translation.text;
        let mut anchors = Vec::<Anchor>::new();
        let mut claim = |range: Range<usize>, origin| {
            let is_free = !anchors.iter().any(|(taken, _)| overlap(taken, &range));
            if is_free {
                anchors.push((range, origin));
            }
            is_free
        };
        for (index, (term, place)) in self.terms.iter().zip(translation.term_places).enumerate() {
            let Some(mut place) = place.clone() else { continue };
            if let TermKind::StandIn(code) = term.kind {
                claim(place, Some(Origin::Code(code)));
                continue;
            }
            // Its ending is part of the word. An entity within it must still be found.
            let is_ending = |each: &char| !term.is_stand_in() && each.is_lowercase();
            let ending = text[place.end..].chars().take_while(is_ending);
            place.end += ending.map(char::len_utf8).sum::<usize>();
            let mut entities =
                self.codes.iter().filter(|code| matches!(code.kind, CodeKind::Entity(_)));
            if term.is_stand_in() || !entities.any(|code| overlap(&code.source, &term.source)) {
                claim(place, Some(Origin::Term(index)));
            }
        }
        // A stand-in that the model repeated is left out.
        for term in self.terms.iter().filter(|term| term.is_stand_in()) {
            for repeat in term.occurrences(text, false) {
                claim(repeat, None);
            }
        }
        for (index, code) in self.codes.iter().enumerate() {
            let CodeKind::Entity(character) = code.kind else { continue };
            let marks = EQUIVALENT_MARKS.iter().find(|marks| marks.contains(character));
            let is_same =
                |each: char| each == character || marks.is_some_and(|all| all.contains(each));
            let mut found = text.match_indices(is_same).map(|(at, mark)| at..at + mark.len());
            if !character.is_whitespace() {
                found.any(|range| claim(range, Some(Origin::Code(index))));
            }
        }
        anchors.sort_by_key(|(range, _)| range.start);
        anchors
    }

    /// Adds each placeholder and entity that the model did not write, where the alignment puts it.
    fn insert_missing_codes(&self, words: &mut Vec<Word>, translation: &Aligned) {
        for (index, code) in self.codes.iter().enumerate() {
            let is_word = matches!(code.kind, CodeKind::Placeholder | CodeKind::Entity(_));
            if !is_word
                || words.iter().any(|word| matches!(word.origin, Origin::Code(at) if at == index))
            {
                continue;
            }
            let (before, after) = (&self.text[..code.source.start], &self.text[code.source.end..]);
            let is_space = matches!(code.kind, CodeKind::Entity(each) if each.is_whitespace());
            let inner = 1..words.len();
            let mut boundaries = match is_space {
                _ if before.is_empty() => vec![0],
                _ if after.is_empty() => vec![words.len()],
                true => inner.clone().filter(|&at| !words[at].gap.is_empty()).collect(),
                false => (0..=words.len()).collect(),
            };
            if boundaries.is_empty() {
                boundaries.extend(inner);
            }
            // One word needs no wrapping, and gettext refuses a line break at only one side's end.
            if boundaries.is_empty() && code.markup.trim().is_empty() {
                continue;
            }
            let at =
                self.best_boundary(words, boundaries.into_iter(), code.source.start, translation);
            // An entity touches the words that it touched in the source.
            let is_entity = code.kind != CodeKind::Placeholder;
            let touches_last = is_entity && before.ends_with(|last: char| !last.is_whitespace());
            let touches_next = is_entity && after.starts_with(|next: char| !next.is_whitespace());
            if let Some(next) = words.get_mut(at) {
                if touches_next {
                    next.gap.clear();
                } else if next.gap.is_empty()
                    && (at == 0 || next.text.starts_with(char::is_alphanumeric))
                {
                    next.gap.push(' ');
                }
            }
            let gap = if at == 0 || touches_last { "" } else { " " }.into();
            words.insert(at, Word { gap, text: code.markup.clone(), origin: Origin::Code(index) });
        }
    }

    /// A program fills `%s` and `{}` from left to right, so they keep the source's order.
    pub(super) fn restore_argument_order(&self, words: &mut [Word]) {
        let takes_argument = |&index: &usize| {
            self.codes[index].kind == CodeKind::Placeholder
                && is_positional(&self.codes[index].markup)
        };
        let mut in_order = (0..self.codes.len()).filter(takes_argument);
        for word in words {
            if let Origin::Code(index) = word.origin
                && takes_argument(&index)
                && let Some(next) = in_order.next()
            {
                word.text.clone_from(&self.codes[next].markup);
            }
        }
    }

    /// The share of a word that translates the text before `position`.
    pub(super) fn share_before(&self, word: &Word, position: usize, translation: &Aligned) -> f32 {
        let source = match &word.origin {
            Origin::Model(range) => return (translation.share_before)(range, position),
            Origin::Code(index) => &self.codes[*index].source,
            Origin::Term(index) => &self.terms[*index].source,
        };
        f32::from(source.start < position)
    }

    /// Of the given boundaries between words, in increasing order, the one that best separates the
    /// words that translate the text before `position` from the others.
    pub(super) fn best_boundary(
        &self,
        words: &[Word],
        boundaries: impl Iterator<Item = usize>,
        position: usize,
        translation: &Aligned,
    ) -> usize {
        let mut best = (f32::MIN, 0);
        let mut score = 0.0;
        let mut scored = 0;
        for boundary in boundaries {
            for word in &words[scored..boundary] {
                score += self.share_before(word, position, translation) - 0.5;
            }
            scored = boundary;
            if score > best.0 {
                best = (score, boundary);
            }
        }
        best.1
    }
}
