//! A stretch of prose as the model reads it, with the codes and the terms that its translation needs.

use std::collections::HashSet;
use std::ops::Range;

use super::segmentation::Inline;
use crate::error::{Result, require};
use crate::text::glossary::{Glossary, GlossaryTerm};

/// Placing codes takes time in proportion to their number times that of the words.
const MAX_CODES: usize = 2_000;
/// A glossary's term may take an ending of this many letters, as in `roten` for `rot`.
const MAX_ENDING: usize = 2;

/// What a model can spell, and which terms it knows.
pub(crate) trait Spelling {
    /// Whether it gives this source term its target term unaided.
    fn knows(&self, source_term: &str) -> bool;
    fn can_read(&self, text: &str) -> bool;
    fn can_write(&self, text: &str) -> bool;
}

pub(crate) struct Segment {
    /// Without markup. Each placeholder has become a stand-in such as `X1`, and each of the glossary's
    /// terms that the model does not know its target term. A model copies both into its output.
    pub text: String,
    /// In the order of their starts, so an element comes before those in it.
    pub(super) codes: Vec<Code>,
    pub terms: Vec<Term>,
}

pub(super) struct Code {
    pub kind: CodeKind,
    pub markup: String,
    /// An element's contents in the segment's text, or what stands there for another code.
    pub source: Range<usize>,
    /// The element that it is in.
    pub parent: Option<usize>,
}

#[derive(PartialEq)]
pub(super) enum CodeKind {
    Element { end_tag: String },
    Point,
    Placeholder,
    Entity(char),
}

/// A text that the translation must have.
pub(crate) struct Term {
    /// The part of the segment's text that it translates.
    pub source: Range<usize>,
    pub wanted: String,
    pub kind: TermKind,
}

pub(crate) enum TermKind {
    /// For the code with this index.
    StandIn(usize),
    /// If the model cannot spell the target term, `wanted` is a stand-in for that too.
    Glossary { entry: GlossaryTerm, has_stand_in: bool },
}

impl Segment {
    pub fn new(
        inlines: &[Inline],
        glossary: Option<&Glossary>,
        spelling: &impl Spelling,
    ) -> Result<Self> {
        let mut stand_ins = StandIns::new(inlines, spelling);
        let mut segment = Self { text: String::new(), codes: Vec::new(), terms: Vec::new() };
        let mut parent = None;
        for (index, &inline) in inlines.iter().enumerate() {
            let Self { text, codes, terms } = &mut segment;
            let start = text.len();
            let (markup, kind) = match inline {
                Inline::Text(words) => {
                    *text += words;
                    continue;
                }
                Inline::Close(tag) => {
                    let element: &mut Code = &mut codes[parent.expect("the tags are balanced")];
                    element.kind = CodeKind::Element { end_tag: tag.into() };
                    element.source.end = start;
                    parent = element.parent;
                    continue;
                }
                Inline::Entity(_, character)
                    if is_spelling(text, character, &inlines[index + 1..]) =>
                {
                    text.push(character);
                    continue;
                }
                Inline::Entity(markup, character) => {
                    let is_shown =
                        !character.is_whitespace() && spelling.can_read(&character.to_string());
                    text.push(if is_shown { character } else { ' ' });
                    (markup, CodeKind::Entity(character))
                }
                Inline::Placeholder(markup) => {
                    let stand_in = stand_ins.next();
                    *text += stand_in.as_deref().unwrap_or(" ");
                    let kind = TermKind::StandIn(codes.len());
                    let source = start..text.len();
                    terms.extend(stand_in.map(|wanted| Term { source, wanted, kind }));
                    (markup, CodeKind::Placeholder)
                }
                Inline::Open(markup) | Inline::Point(markup) => (markup, CodeKind::Point),
            };
            require!(
                codes.len() < MAX_CODES,
                "a paragraph is over the limit of {MAX_CODES} tags and placeholders; split it"
            );
            codes.push(Code { kind, markup: markup.into(), source: start..text.len(), parent });
            if matches!(inline, Inline::Open(_)) {
                parent = Some(codes.len() - 1);
            }
        }
        if let Some(glossary) = glossary {
            segment.substitute_terms(glossary, spelling, &mut stand_ins)?;
        }
        Ok(segment)
    }

    /// The positions in the text at which a code or a term starts or ends.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let codes = self.codes.iter().map(|code| &code.source);
        codes.chain(self.terms.iter().map(|term| &term.source)).flat_map(|at| [at.start, at.end])
    }

    /// Whether placing the codes needs the word alignment of this part of the text.
    pub fn has_codes_within(&self, piece: &Range<usize>) -> bool {
        let is_within = |position| piece.start < position && position < piece.end;
        // A placeholder is found by its stand-in, if it has one.
        let has_stand_in = |code: &&Code| {
            code.kind == CodeKind::Placeholder && &self.text[code.source.clone()] != " "
        };
        let mut codes = self.codes.iter().filter(|code| !has_stand_in(code));
        codes.any(|code| is_within(code.source.start) || is_within(code.source.end))
    }

    fn substitute_terms(
        &mut self,
        glossary: &Glossary,
        spelling: &impl Spelling,
        stand_ins: &mut StandIns,
    ) -> Result<()> {
        let mut matches = glossary.find(&self.text);
        matches.retain(|(found, _)| !self.terms.iter().any(|term| overlap(&term.source, found)));
        require!(
            matches.len() <= MAX_CODES,
            "a paragraph is over the limit of {MAX_CODES} of the glossary's terms; split it"
        );
        // From the end, so that the earlier matches stay where they are.
        for (found, entry) in matches.into_iter().rev() {
            let written = &self.text[found.clone()];
            let target = if entry.source == entry.target { written } else { &entry.target };
            let stand_in = if spelling.can_write(target) { None } else { stand_ins.next() };
            let has_stand_in = stand_in.is_some();
            let wanted = stand_in.unwrap_or_else(|| target.into());
            let mut source = found.clone();
            if !spelling.knows(&entry.source) && spelling.can_read(&wanted) {
                source.end = source.start + wanted.len();
                self.replace(found, &wanted);
            }
            self.terms.push(Term {
                source,
                wanted,
                kind: TermKind::Glossary { entry, has_stand_in },
            });
        }
        self.terms.sort_by_key(|term| term.source.start);
        Ok(())
    }

    /// A code that starts or ends within the replaced text then covers all of the new one.
    fn replace(&mut self, old: Range<usize>, new: &str) {
        self.text.replace_range(old.clone(), new);
        let new_end = old.start + new.len();
        let codes = self.codes.iter_mut().map(|code| &mut code.source);
        for range in codes.chain(self.terms.iter_mut().map(|term| &mut term.source)) {
            for (position, within) in [(&mut range.start, old.start), (&mut range.end, new_end)] {
                if *position >= old.end {
                    *position = *position - old.end + new_end;
                } else if *position > old.start {
                    *position = within;
                }
            }
        }
    }
}

/// Whether an entity only spells part of a word, as in `caf&eacute;` and `don&#39;t`. The word's
/// translation has no place for it.
fn is_spelling(before: &str, character: char, after: &[Inline]) -> bool {
    let letter_before = before.ends_with(char::is_alphabetic);
    let letter_after =
        matches!(after.first(), Some(Inline::Text(text)) if text.starts_with(char::is_alphabetic));
    match character {
        '\'' | '’' => letter_before && letter_after,
        _ => character.is_alphabetic() && (letter_before || letter_after),
    }
}

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// Words that a model copies and that the text does not have: `X1`, `X2` and so on.
struct StandIns {
    /// `None` if the model cannot spell them.
    prefix: Option<&'static str>,
    last_number: usize,
    taken: HashSet<usize>,
}

impl StandIns {
    fn new(inlines: &[Inline], spelling: &impl Spelling) -> Self {
        let can_spell = |prefix: &&str| {
            let sample = format!("{prefix}1234567890");
            spelling.can_read(&sample) && spelling.can_write(&sample)
        };
        let prefix = ["X", "x", ""].into_iter().find(can_spell);
        let mut taken = HashSet::new();
        for inline in inlines {
            if let Inline::Text(text) = inline {
                let numbers = text.split(|each: char| !each.is_ascii_digit());
                taken.extend(numbers.filter_map(|number| number.parse::<usize>().ok()));
            }
        }
        Self { prefix, last_number: 0, taken }
    }

    fn next(&mut self) -> Option<String> {
        self.last_number = (self.last_number + 1..).find(|number| !self.taken.contains(number))?;
        Some(format!("{}{}", self.prefix?, self.last_number))
    }
}

impl Term {
    pub(super) fn is_stand_in(&self) -> bool {
        !matches!(self.kind, TermKind::Glossary { has_stand_in: false, .. })
    }

    /// Each place at which a translation has it. After a term that `was_forced`, the model may have
    /// written any ending.
    pub(super) fn occurrences(&self, text: &str, was_forced: bool) -> Vec<Range<usize>> {
        let max_ending = match &self.kind {
            _ if was_forced => usize::MAX,
            TermKind::Glossary { entry, .. } if entry.source != entry.target => MAX_ENDING,
            _ => 0,
        };
        let is_digit = |each: char| each.is_ascii_digit();
        // Scripts without capitals write particles, or all words, without a space.
        let continues = |each: char| each.is_lowercase() || each.is_uppercase() || is_digit(each);
        let fits = |range: &Range<usize>| {
            let (before, after) = (&text[..range.start], &text[range.end..]);
            if self.is_stand_in() {
                let joins_a_number =
                    self.wanted.starts_with(is_digit) && before.ends_with(is_digit);
                return was_forced || !(joins_a_number || after.starts_with(is_digit));
            }
            let ending = after.chars().take_while(|&each| continues(each)).count();
            !(self.wanted.starts_with(continues) && before.ends_with(continues))
                && (!self.wanted.ends_with(continues) || ending <= max_ending)
        };
        let found =
            text.match_indices(&self.wanted).map(|(start, _)| start..start + self.wanted.len());
        let first_word = text.find(char::is_alphanumeric).unwrap_or(0);
        let capitalized = self.at_sentence_start();
        let first = first_word..first_word + capitalized.len();
        let first = (capitalized != self.wanted && text.get(first.clone()) == Some(&capitalized))
            .then_some(first);
        first.into_iter().chain(found).filter(fits).collect()
    }

    /// With a capital, if it has none and may change.
    pub fn at_sentence_start(&self) -> String {
        let mut characters = self.wanted.chars();
        match (&self.kind, characters.next()) {
            (TermKind::Glossary { entry, has_stand_in: false }, Some(first))
                if entry.source != entry.target && !self.wanted.contains(char::is_uppercase) =>
            {
                first.to_uppercase().chain(characters).collect()
            }
            _ => self.wanted.clone(),
        }
    }
}

/// Where a translation has each term, given with whether it was forced. No two share a place, and the
/// longest choose first.
pub(crate) fn locate_terms(text: &str, terms: &[(&Term, bool)]) -> Vec<Option<Range<usize>>> {
    let mut places = vec![None::<Range<usize>>; terms.len()];
    let mut order = Vec::from_iter(0..terms.len());
    order.sort_by_key(|&index| std::cmp::Reverse(terms[index].0.wanted.len()));
    for index in order {
        let (term, was_forced) = terms[index];
        let is_free = |found: &Range<usize>| !places.iter().flatten().any(|at| overlap(at, found));
        let mut found = term.occurrences(text, false);
        if was_forced {
            found.extend(term.occurrences(text, true));
        }
        places[index] = found.into_iter().find(is_free);
    }
    places
}
