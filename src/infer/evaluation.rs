//! Scores a model's outputs against known targets.

use serde::Serialize;

use super::job::Job;
use super::scoring::mean;
use super::{TranslateOptions, Translation, Translator, longest_sentence};
use crate::builders::builders;
use crate::error::{Result, require};
use crate::text::{BleuTokenizer, Corpus, bleu, chrf};

/// How to evaluate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// How the sources are translated.
    pub translate: TranslateOptions,
    /// How BLEU splits words. By default it follows the targets' script.
    pub bleu_tokenizer: Option<BleuTokenizer>,
}

builders!(EvaluateOptions { translate: TranslateOptions, bleu_tokenizer: some BleuTokenizer, });

/// A model's scores on a test set.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// Corpus BLEU, from 0 to 100.
    pub bleu: f64,
    /// How BLEU split words.
    pub bleu_tokenizer: BleuTokenizer,
    /// Corpus chrF, from 0 to 100.
    pub chrf: f64,
    /// The percentage of outputs that equal their targets, however many spaces part their words.
    pub exact_match: f64,
    /// The targets' cross-entropy, in nats a token, without label smoothing.
    pub loss: f64,
    /// The number of pairs.
    pub pairs: usize,
    /// The device memory that the weights take.
    pub weight_bytes: u64,
    /// The output for each source.
    #[serde(skip)]
    pub translations: Vec<Translation>,
}

impl Translator {
    /// Translates the sources of `test`, and scores the results against its targets.
    pub fn evaluate(&self, test: &Corpus, options: &EvaluateOptions) -> Result<Evaluation> {
        let test = test.pairs()?;
        require!(!test.is_empty(), "the test corpus is empty");
        let (sources, targets): (Vec<_>, Vec<_>) =
            test.iter().map(|(source, target)| (source.as_str(), target.as_str())).unzip();
        let loss = self.test_loss(&sources, &targets, &options.translate)?;
        let translations = self.translate(&sources, &options.translate)?;
        let pairs =
            || translations.iter().map(|each| each.text.as_str()).zip(targets.iter().copied());
        let exact = pairs()
            .filter(|(found, wanted)| found.split_whitespace().eq(wanted.split_whitespace()))
            .count();
        let suiting = || BleuTokenizer::suiting(targets.iter().copied());
        let bleu_tokenizer = options.bleu_tokenizer.unwrap_or_else(suiting);
        Ok(Evaluation {
            bleu: bleu(pairs(), bleu_tokenizer),
            bleu_tokenizer,
            chrf: chrf(pairs()),
            exact_match: 100.0 * exact as f64 / test.len() as f64,
            loss,
            pairs: test.len(),
            weight_bytes: self.model.network.weights.bytes(),
            translations,
        })
    }

    /// A pair that is translated a sentence at a time may be too long to score whole.
    fn test_loss(
        &self,
        sources: &[&str],
        targets: &[&str],
        options: &TranslateOptions,
    ) -> Result<f64> {
        if !options.split_sentences {
            return Ok(mean(&self.text_losses(sources, targets, options)?));
        }
        let (job, limit) = (
            Job::new(&self.model, options)?,
            longest_sentence(&self.model.network.transformer.config),
        );
        let sides = [job.unchecked_sources(sources)?, job.tokenizers.target().encode(targets)?];
        let fitting =
            (0..sources.len()).filter(|&index| sides.iter().all(|ids| ids[index].len() <= limit));
        let (kept, targets): (Vec<_>, Vec<_>) =
            fitting.map(|index| (sources[index], targets[index])).unzip();
        if kept.len() < sources.len() {
            log::warn!(
                "the loss leaves out {} pairs of over {limit} tokens",
                sources.len() - kept.len()
            );
        }
        Ok(if kept.is_empty() {
            f64::NAN
        } else {
            mean(&self.text_losses(&kept, &targets, options)?)
        })
    }
}
