//! Translates a text a sentence at a time, for models that were trained on single sentences.

use super::job::Job;
use super::{TranslateOptions, Translation, Translator};
use crate::error::{Error, Result, require};
use crate::text::sentences;

impl Translator {
    /// Whether [`split_sentences`](TranslateOptions::split_sentences) is off and is likely to help:
    /// `text` has several sentences, and this model seems not to summarise or continue it.
    #[cfg(feature = "unstable-lab")]
    #[doc(hidden)]
    pub fn suggests_splitting(&self, text: &str, options: &TranslateOptions) -> bool {
        // T5 is told to summarise by a prefix, and a summariser's settings ask for a least length.
        let task = options.prefix.as_deref().unwrap_or(text).trim_start();
        let summarises = task.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("summari"))
            || self.model.generation.shortest.is_some_and(|least| least.generated(1) > 1);
        !options.split_sentences
            && self.has_encoder()
            && !summarises
            && sentences::split(text).len() > 1
    }

    fn has_encoder(&self) -> bool {
        self.model.network.transformer.config.encoder.is_some()
    }

    pub(super) fn translate_by_sentence(
        &self,
        texts: &[&str],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        require!(self.has_encoder(), "this model continues a text, so it cannot split-sentences");
        require!(options.n_best.unwrap_or(1) == 1, "split-sentences and n-best exclude each other");
        let job = Job::new(&self.model, options)?;
        let (mut pieces, mut owners, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            let before = pieces.len();
            for sentence in sentences::split(text) {
                add_fitting(&job, index, sentence, &mut pieces)?;
            }
            counts.push(pieces.len() - before);
            owners.resize(pieces.len(), index);
        }
        let translations = self.translate_whole(&job, &pieces, |piece| owners[piece], options)?;
        let mut rest = &translations[..];
        Ok(counts
            .into_iter()
            .map(|count| joined(rest.split_off(..count).unwrap_or_default()))
            .collect())
    }
}

/// Adds a sentence of the text at `index`, in pieces that the model has positions for.
fn add_fitting<'a>(
    job: &Job,
    index: usize,
    sentence: &'a str,
    pieces: &mut Vec<&'a str>,
) -> Result<()> {
    match job.sources(&[sentence]) {
        Err(Error::TooLong { tokens, limit, .. }) => sentences::halve(sentence)
            .ok_or(Error::TooLong { index, tokens, limit })?
            .into_iter()
            .try_for_each(|half| add_fitting(job, index, half, pieces)),
        other => other.map(|_| pieces.push(sentence)),
    }
}

fn joined(parts: &[Translation]) -> Translation {
    if let [whole] = parts {
        return whole.clone();
    }
    let tokens: usize = parts.iter().map(|part| part.tokens.len()).sum();
    let weighted =
        |part: &Translation| part.score * part.tokens.len() as f64 / tokens.max(1) as f64;
    Translation {
        text: sentences::join(parts.iter().map(|part| part.text.as_str())),
        score: parts.iter().map(weighted).fold(0.0, |sum, score| sum + score),
        cut_off: parts.iter().any(|part| part.cut_off),
        ..Translation::default()
    }
}
