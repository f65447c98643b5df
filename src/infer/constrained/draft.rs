//! One text on its way through the model: its segments, their sentences, and the outputs so far.

use std::collections::BTreeSet;
use std::ops::Range;

use super::alignment::Alignment;
use crate::error::Result;
use crate::infer::output_processor::join_sentences;
use crate::infer::preprocessor::Preprocessor;
use crate::infer::{Request, Translation};
use crate::text::markup::{
    self, Aligned, Chunk, Escapes, Inline, Segment, Spelling, Term, TermKind,
};
use crate::text::{GlossaryTerm, Tokenizers, sentences};

pub(in crate::infer) struct Draft {
    /// Its place among the caller's texts.
    index: usize,
    text: String,
    parts: Vec<Part>,
    escapes: Escapes,
}

enum Part {
    Verbatim(String),
    Prose(Segment, Vec<Piece>),
}

/// What the model translates at once: a segment or, with `split_sentences`, one of its sentences.
pub(super) struct Piece {
    /// In the segment's text.
    pub range: Range<usize>,
    /// The indices of the segment's terms that it has.
    pub terms: Range<usize>,
    pub source_tokens: Vec<u32>,
    /// One for each sample.
    pub requests: Vec<Request>,
    /// The `n_best` outputs.
    pub hypotheses: Vec<Hypothesis>,
}

pub(super) struct Hypothesis {
    pub translation: Translation,
    /// The length of the start of its text that was forced, and must stay.
    pub forced_length: usize,
    /// The indices of the terms that were forced, or could not be.
    pub forced_terms: Vec<usize>,
    /// Computed only where it is needed.
    pub alignment: Option<Alignment>,
}

struct Vocabulary<'a> {
    tokenizers: &'a Tokenizers,
    known_terms: &'a BTreeSet<String>,
}

impl Spelling for Vocabulary<'_> {
    fn knows(&self, source_term: &str) -> bool {
        self.known_terms.contains(source_term)
    }

    fn can_read(&self, text: &str) -> bool {
        self.tokenizers.source.unknown_spans(text).is_empty()
    }

    fn can_write(&self, text: &str) -> bool {
        let tokenizer = self.tokenizers.target();
        let decoded = tokenizer.encode_plain(text).and_then(|ids| tokenizer.decode(&ids));
        decoded.is_ok_and(|decoded| decoded.trim() == text)
    }
}

impl Draft {
    /// `None` if the text only needs decoding: it has no term, and markup is not to be kept.
    pub fn new(preprocessor: &Preprocessor, index: usize, text: &str) -> Result<Option<Self>> {
        let options = &preprocessor.options;
        let escapes = match &options.glossary {
            _ if options.keep_markup => Escapes::for_source(text),
            Some(glossary) if !glossary.find(text).is_empty() => Escapes::NONE,
            _ => return Ok(None),
        };
        let mut draft = Self { index, text: text.into(), parts: Vec::new(), escapes };
        draft.prepare(preprocessor, &BTreeSet::new())?;
        Ok(Some(draft))
    }

    /// Makes the segments and their requests. `known_terms` stay as the source has them.
    pub(super) fn prepare(
        &mut self,
        preprocessor: &Preprocessor,
        known_terms: &BTreeSet<String>,
    ) -> Result<()> {
        let Preprocessor { options, tokenizers, .. } = preprocessor;
        let chunks = match options.keep_markup {
            true => markup::split(&self.text),
            false => vec![Chunk::Prose(vec![Inline::Text(&self.text)])],
        };
        let mut parts = Vec::new();
        for chunk in chunks {
            parts.push(match chunk {
                Chunk::Verbatim(text) => Part::Verbatim(text.into()),
                Chunk::Prose(inlines) => {
                    let vocabulary = Vocabulary { tokenizers, known_terms };
                    let segment = Segment::new(&inlines, options.glossary.as_ref(), &vocabulary)?;
                    let pieces = pieces(preprocessor, self.index, &segment)?;
                    Part::Prose(segment, pieces)
                }
            });
        }
        self.parts = parts;
        Ok(())
    }

    pub(super) fn glossary_terms(&self) -> impl Iterator<Item = &GlossaryTerm> {
        let terms = self.parts.iter().flat_map(|part| match part {
            Part::Prose(segment, _) => &segment.terms[..],
            Part::Verbatim(_) => &[],
        });
        terms.filter_map(|term| match &term.kind {
            TermKind::Glossary { entry, .. } => Some(entry),
            TermKind::StandIn(_) => None,
        })
    }

    pub(super) fn pieces_mut(&mut self) -> impl Iterator<Item = (&Segment, &mut Piece)> {
        let prose = self.parts.iter_mut().filter_map(|part| match part {
            Part::Prose(segment, pieces) => Some((&*segment, pieces)),
            Part::Verbatim(_) => None,
        });
        prose.flat_map(|(segment, pieces)| pieces.iter_mut().map(move |piece| (segment, piece)))
    }

    /// The best translation. The nth alternative has the nth output of each piece.
    pub(super) fn finish(&mut self, preprocessor: &Preprocessor) -> Translation {
        let count = self.pieces_mut().map(|(_, piece)| piece.hypotheses.len()).max().unwrap_or(1);
        let alternatives = (1..count).map(|rank| self.assemble(rank)).collect();
        let texts = self.pieces_mut().map(|(segment, piece)| &segment.text[piece.range.clone()]);
        let unknown_input = preprocessor.unknown_input(&Vec::from_iter(texts).join(" "));
        Translation { alternatives, unknown_input, ..self.assemble(0) }
    }

    fn assemble(&self, rank: usize) -> Translation {
        let mut text = String::new();
        let mut terms = Vec::new();
        let mut outputs = Vec::new();
        for part in &self.parts {
            match part {
                Part::Verbatim(verbatim) => text += verbatim,
                Part::Prose(segment, pieces) => {
                    let chosen = pieces.iter().filter_map(|piece| {
                        Some((piece, piece.hypotheses.get(rank).or(piece.hypotheses.last())?))
                    });
                    let chosen = Vec::from_iter(chosen);
                    outputs.extend(chosen.iter().map(|(_, each)| each.translation.clone()));
                    text += &restore(segment, &chosen, &self.escapes, &mut terms);
                }
            }
        }
        Translation { text, terms, ..join_sentences(outputs) }
    }
}

fn pieces(preprocessor: &Preprocessor, index: usize, segment: &Segment) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for text in preprocessor.pieces(index, &segment.text)? {
        let start = text.as_ptr().addr() - segment.text.as_ptr().addr();
        let range = start..start + text.len();
        let terms_before = |end| segment.terms.partition_point(|term| term.source.start < end);
        let source_tokens = preprocessor.encode_sources(&[text])?.concat();
        pieces.push(Piece {
            terms: terms_before(range.start)..terms_before(range.end),
            range,
            requests: preprocessor.samples(index, text, source_tokens.clone())?,
            source_tokens,
            hypotheses: Vec::new(),
        });
    }
    Ok(pieces)
}

impl Hypothesis {
    /// Where its text has each of the segment's terms with these indices.
    pub fn locate(&self, segment: &Segment, terms: Range<usize>) -> Vec<Option<Range<usize>>> {
        let term = |index| (&segment.terms[index], self.forced_terms.contains(&index));
        markup::locate_terms(&self.translation.text, &Vec::from_iter(terms.map(term)))
    }
}

/// Joins the translations of a segment's pieces, and restores its markup. Adds its terms to `terms`.
fn restore(
    segment: &Segment,
    pieces: &[(&Piece, &Hypothesis)],
    escapes: &Escapes,
    terms: &mut Vec<GlossaryTerm>,
) -> String {
    let mut text = String::new();
    let mut starts = Vec::new();
    let mut term_places = vec![None; segment.terms.len()];
    for (piece, hypothesis) in pieces {
        let sentence = &hypothesis.translation.text;
        if !text.is_empty() && sentence.starts_with(|first: char| !first.is_whitespace()) {
            text += sentences::gap_after(&text);
        }
        let start = text.len();
        starts.push(start);
        text += sentence;
        for (index, place) in
            piece.terms.clone().zip(hypothesis.locate(segment, piece.terms.clone()))
        {
            term_places[index] = place.map(|place| start + place.start..start + place.end);
        }
    }
    for (Term { kind, .. }, place) in segment.terms.iter().zip(&term_places) {
        if let TermKind::Glossary { entry, .. } = kind {
            terms.push(GlossaryTerm { used: place.is_some(), ..entry.clone() });
        }
    }
    let share_before = |word: &Range<usize>, position: usize| {
        let index = starts.partition_point(|&start| start <= word.start) - 1;
        let (Piece { range, .. }, hypothesis) = pieces[index];
        match &hypothesis.alignment {
            Some(alignment) if range.start < position && position < range.end => {
                let word = word.start - starts[index]..word.end - starts[index];
                alignment.share_before(&word, position - range.start)
            }
            _ => f32::from(position > range.start),
        }
    };
    let aligned = Aligned { text: &text, term_places: &term_places, share_before: &share_before };
    segment.restore_markup(&aligned, escapes)
}
