//! Collects the outputs of one text's requests, and turns them into its translation.

use std::sync::Arc;

use serde::Serialize;

use super::decoding::{Output, Request};
use super::detokenizer::Detokenizer;
use super::preprocessor::Preprocessor;
use crate::error::Result;
use crate::text::{GlossaryTerm, sentences};

/// One translated text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Translation {
    /// The output. For a model that continues text, it is the continuation alone.
    pub text: String,
    /// The log-probability of its tokens, divided by their count to the power of the length penalty.
    /// Where a term had to be forced, only the tokens after it count.
    pub score: f64,
    /// Whether it reached the length limit, or was stopped, before the model ended it.
    pub cut_off: bool,
    /// With `n_best`, the other outputs in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Translation>,
    /// The output's token ids, with any forced prefix and the end token.
    #[serde(skip)]
    pub token_ids: Vec<u32>,
    /// The number of tokens that the model read, with the prefix and special tokens.
    #[serde(skip)]
    pub input_tokens: usize,
    /// The characters of the input that the vocabulary cannot spell, and that the model therefore
    /// never saw. For a vocabulary of whole words, these are words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown_input: Vec<String>,
    /// How often the model generated its unknown token, in place of text that it cannot spell. A
    /// pretrained model's `text` has nothing there: T5 writes `cœur` as `cur`.
    #[serde(skip_serializing_if = "is_zero")]
    pub unknown_output_tokens: usize,
    /// Each occurrence of a term of the [`glossary`](super::TranslateOptions::glossary) in the input,
    /// and whether the output has its translation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<GlossaryTerm>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

pub(super) struct OutputProcessor {
    preprocessor: Arc<Preprocessor>,
    /// One for each sample or sentence, in order.
    parts: Vec<Part>,
    detokenizer: Detokenizer,
    unknown_input: Vec<String>,
}

struct Part {
    input_tokens: usize,
    /// `None` until the request has finished.
    outputs: Option<Vec<Output>>,
}

impl OutputProcessor {
    pub fn new(preprocessor: Arc<Preprocessor>, text: &str, requests: &[Request]) -> Self {
        let part =
            |request| Part { input_tokens: preprocessor.input_tokens(request), outputs: None };
        let parts = requests.iter().map(part).collect();
        let unknown_input =
            if requests.is_empty() { Vec::new() } else { preprocessor.unknown_input(text) };
        Self { preprocessor, parts, detokenizer: Detokenizer::default(), unknown_input }
    }

    /// The text that the first request's generated `tokens` add to the stream.
    pub fn stream(&mut self, tokens: &[u32]) -> Result<String> {
        let Preprocessor { tokenizers, target_prefix, options, .. } = &*self.preprocessor;
        // Joining sentences may change their spaces, so such a text is delivered whole.
        if options.split_sentences && self.parts.len() > 1 {
            return Ok(String::new());
        }
        self.detokenizer.advance(tokenizers.target(), &[target_prefix, tokens].concat())
    }

    pub fn finish_part(&mut self, part: usize, outputs: Vec<Output>) {
        self.parts[part].outputs = Some(outputs);
    }

    pub fn is_finished(&self) -> bool {
        self.parts.iter().all(|part| part.outputs.is_some())
    }

    /// The text that has not been streamed yet, and the whole translation.
    pub fn finish(&self) -> Result<(String, Translation)> {
        let mut translations = Vec::new();
        for part in &self.parts {
            let outputs = part.outputs.as_deref().unwrap_or_default();
            translations.extend(self.preprocessor.translations(outputs, part.input_tokens)?);
        }
        let mut translation = if self.preprocessor.options.split_sentences {
            join_sentences(translations)
        } else {
            let mut translations = translations.into_iter();
            let best = translations.next().unwrap_or_default();
            Translation { alternatives: translations.collect(), ..best }
        };
        translation.unknown_input.clone_from(&self.unknown_input);
        Ok((self.detokenizer.unsent(&translation.text).into(), translation))
    }
}

impl Preprocessor {
    /// A request's `n_best` outputs. One that was stopped before its first token has an empty one.
    pub fn translations(
        &self,
        outputs: &[Output],
        input_tokens: usize,
    ) -> Result<Vec<Translation>> {
        let Self { tokenizers, target_prefix, options, .. } = self;
        let empty = Translation { input_tokens, ..Translation::default() };
        if outputs.is_empty() {
            return Ok(vec![Translation { cut_off: true, ..empty }]);
        }
        let translation = |&Output { ref tokens, score, cut_off }| {
            let token_ids = [&target_prefix[..], tokens].concat();
            let text = tokenizers.target().decode(&token_ids)?;
            let unknown_output_tokens = tokenizers.target().count_unknown_tokens(tokens);
            Ok(Translation {
                text,
                score,
                cut_off,
                token_ids,
                unknown_output_tokens,
                ..empty.clone()
            })
        };
        outputs.iter().take(options.n_best.unwrap_or(1)).map(translation).collect()
    }
}

/// The score is the mean of the sentences' scores, weighted by their tokens.
pub(super) fn join_sentences(mut sentences: Vec<Translation>) -> Translation {
    if sentences.len() <= 1 {
        return sentences.pop().unwrap_or_default();
    }
    let token_ids: Vec<_> = sentences.iter().flat_map(|each| &each.token_ids).copied().collect();
    let weighted_score = |each: &Translation| {
        each.score * each.token_ids.len() as f64 / token_ids.len().max(1) as f64
    };
    Translation {
        text: sentences::join(sentences.iter().map(|each| each.text.as_str())),
        score: sentences.iter().map(weighted_score).sum(),
        cut_off: sentences.iter().any(|each| each.cut_off),
        input_tokens: sentences.iter().map(|each| each.input_tokens).sum(),
        unknown_output_tokens: sentences.iter().map(|each| each.unknown_output_tokens).sum(),
        token_ids,
        ..Translation::default()
    }
}
