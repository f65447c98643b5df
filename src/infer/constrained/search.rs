//! Decodes drafts, and forces each missing term into its output. All drafts share each round's batches.

use std::ops::Range;
use std::sync::Arc;

use super::alignment::Alignment;
use super::draft::{Draft, Hypothesis, Piece};
use super::known_terms;
use crate::error::Result;
use crate::infer::decoding::Output;
use crate::infer::preprocessor::Preprocessor;
use crate::infer::{Request, Translation, Translator};
use crate::text::batching::Example;
use crate::text::markup::{Segment, word_ranges};
use crate::text::sentences;

/// A round forces one term into each output that lacks any.
const MAX_ROUNDS: usize = 16;

/// One output of one piece.
struct Search<'a> {
    segment: &'a Segment,
    range: Range<usize>,
    terms: Range<usize>,
    source_tokens: &'a [u32],
    seed: u32,
    hypothesis: &'a mut Hypothesis,
}

pub(in crate::infer) async fn translate(
    translator: Translator,
    preprocessor: Arc<Preprocessor>,
    mut drafts: Vec<Draft>,
) -> Result<Vec<Translation>> {
    let known = known_terms::find(&translator, &preprocessor, &drafts).await?;
    for draft in &mut drafts {
        if draft.glossary_terms().any(|term| known.contains(&term.source)) {
            // If its source terms make it too long for the model, it keeps the target terms.
            let _ = draft.prepare(&preprocessor, &known);
        }
    }
    let mut pieces = Vec::from_iter(drafts.iter_mut().flat_map(Draft::pieces_mut));
    let requests = Vec::from_iter(pieces.iter().flat_map(|(_, piece)| &piece.requests).cloned());
    let mut outputs = translator.core.decode(&requests).await?.into_iter();
    let forced_length = preprocessor.tokenizers.target().decode(&preprocessor.target_prefix)?.len();
    let mut searches = Vec::new();
    for (segment, piece) in &mut pieces {
        let Piece { range, terms, source_tokens, requests, hypotheses } = piece;
        for (request, outputs) in requests.iter().zip(&mut outputs) {
            for translation in
                preprocessor.translations(&outputs, preprocessor.input_tokens(request))?
            {
                let forced_terms = Vec::new();
                hypotheses.push(Hypothesis {
                    translation,
                    forced_length,
                    forced_terms,
                    alignment: None,
                });
            }
        }
        let seed = requests.first().map_or(0, |request| request.seed);
        searches.extend(hypotheses.iter_mut().map(|hypothesis| Search {
            segment,
            range: range.clone(),
            terms: terms.clone(),
            source_tokens,
            seed,
            hypothesis,
        }));
    }
    for round in 0..=MAX_ROUNDS {
        searches.retain(Search::needs_alignment);
        align(&translator, &preprocessor, &mut searches).await?;
        searches.retain(|search| !search.terms_to_force().is_empty());
        if searches.is_empty() || round == MAX_ROUNDS {
            break;
        }
        force_terms(&translator, &preprocessor, &mut searches).await?;
    }
    Ok(drafts.iter_mut().map(|draft| draft.finish(&preprocessor)).collect())
}

async fn align(
    translator: &Translator,
    preprocessor: &Preprocessor,
    searches: &mut [Search<'_>],
) -> Result<()> {
    let is_stale = |search: &&mut Search| {
        search.hypothesis.alignment.is_none() && !search.hypothesis.translation.token_ids.is_empty()
    };
    let stale = Vec::from_iter(searches.iter_mut().filter(is_stale));
    let mut attention = Vec::new();
    if preprocessor.config().encoder.is_some() && !stale.is_empty() {
        let pairs = Vec::from_iter(stale.iter().map(|search| Example {
            source: search.source_tokens.to_vec(),
            target: search.hypothesis.translation.token_ids.clone(),
        }));
        let Translator { aligner, model, .. } = translator;
        attention = aligner.attention(model, preprocessor.start_token, pairs).await?;
    }
    for (index, Search { segment, range, hypothesis, .. }) in stale.into_iter().enumerate() {
        let within = segment.positions().filter(|position| range.contains(position));
        let positions = within.map(|position| position - range.start).chain([range.len()]);
        let source = &segment.text[range.clone()];
        let target = &hypothesis.translation.token_ids;
        hypothesis.alignment =
            Some(Alignment::new(preprocessor, source, positions, target, attention.get(index))?);
    }
    Ok(())
}

/// Forces each search's first missing term, and decodes the rest of its output again.
async fn force_terms(
    translator: &Translator,
    preprocessor: &Preprocessor,
    searches: &mut [Search<'_>],
) -> Result<()> {
    let mut continued = Vec::new();
    let mut requests = Vec::<Request>::new();
    for search in searches {
        let (term, prefix) = search.next_constraint();
        search.hypothesis.forced_terms.push(term);
        let constrained = preprocessor.with_target_prefix(&prefix)?;
        if let Some(request) = constrained.continuation(preprocessor, search.source_tokens) {
            requests.push(Request { seed: search.seed, ..request });
            continued.push((&mut *search.hypothesis, constrained));
        }
    }
    let outputs: Vec<Vec<Output>> = translator.core.decode(&requests).await?;
    for ((hypothesis, constrained), outputs) in continued.into_iter().zip(outputs) {
        let input_tokens = hypothesis.translation.input_tokens;
        hypothesis.translation = constrained.translations(&outputs, input_tokens)?.swap_remove(0);
        hypothesis.forced_length =
            constrained.tokenizers.target().decode(&constrained.target_prefix)?.len();
        hypothesis.alignment = None;
    }
    Ok(())
}

impl Search<'_> {
    fn missing_terms(&self) -> impl Iterator<Item = usize> {
        let places = self.hypothesis.locate(self.segment, self.terms.clone());
        self.terms.clone().zip(places).filter(|(_, place)| place.is_none()).map(|(index, _)| index)
    }

    fn terms_to_force(&self) -> Vec<usize> {
        self.missing_terms().filter(|term| !self.hypothesis.forced_terms.contains(term)).collect()
    }

    fn needs_alignment(&self) -> bool {
        self.segment.has_codes_within(&self.range) || self.missing_terms().next().is_some()
    }

    /// The missing term that belongs earliest, and the output up to and with that term.
    fn next_constraint(&self) -> (usize, String) {
        let text = &self.hypothesis.translation.text;
        let places = self.terms_to_force().into_iter().map(|term| (self.place_for(term), term));
        let (place, index) = places.min().expect("a term is missing");
        let term = &self.segment.terms[index];
        let before = &text[..place];
        let gap =
            if before.ends_with(char::is_alphanumeric) { sentences::gap_after(before) } else { "" };
        let is_first = !before.contains(char::is_alphanumeric) && text.contains(char::is_uppercase);
        let wanted = if is_first { term.at_sentence_start() } else { term.wanted.clone() };
        (index, format!("{before}{gap}{wanted}"))
    }

    /// The start of the first word that attends to the term at least half as much as any does.
    fn place_for(&self, term: usize) -> usize {
        let Hypothesis { translation, forced_length, alignment, .. } = &*self.hypothesis;
        let text = &translation.text;
        let Some(alignment) = alignment else { return text.len() };
        let source = &self.segment.terms[term].source;
        let [start, end] =
            [source.start, source.end.min(self.range.end)].map(|at| at - self.range.start);
        // No other term is cut in two.
        let taken = Vec::from_iter(
            self.hypothesis.locate(self.segment, self.terms.clone()).into_iter().flatten(),
        );
        let is_free = |word: &Range<usize>| {
            word.start >= *forced_length
                && !taken.iter().any(|place| place.start < word.start && word.start < place.end)
        };
        let share = |word: Range<usize>| {
            (word.start, alignment.share_before(&word, end) - alignment.share_before(&word, start))
        };
        let shares = Vec::from_iter(word_ranges(text).filter(is_free).map(share));
        let largest = shares.iter().map(|&(_, share)| share).fold(0.0, f32::max);
        shares
            .iter()
            .find(|(_, share)| *share >= largest / 2.0)
            .map_or(text.len(), |&(start, _)| start)
    }
}
