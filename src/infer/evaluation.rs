//! Scores a model's outputs against known targets.

use serde::{Deserialize, Serialize};

use super::preprocessor::Preprocessor;
use super::scoring::mean;
use super::{TranslateOptions, Translation, Translator, longest_sentence};
use crate::builders::builders;
use crate::error::{Result, require};
use crate::gpu::block_on;
use crate::text::{BleuTokenizer, Corpus, bleu, chrf};

/// How to evaluate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
    /// The percentage of outputs that equal their targets, ignoring differences in whitespace.
    pub exact_match: f64,
    /// The targets' cross-entropy per token, without label smoothing.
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

    /// With `split_sentences`, a pair may be too long to score whole. It is then left out.
    fn test_loss(
        &self,
        sources: &[&str],
        targets: &[&str],
        options: &TranslateOptions,
    ) -> Result<f64> {
        if !options.split_sentences {
            return Ok(mean(&block_on(self.text_losses(sources, targets, options))?));
        }
        let preprocessor = Preprocessor::new(&self.model, options)?;
        let limit = longest_sentence(preprocessor.config());
        let sides = [
            preprocessor.encode_sources(sources)?,
            preprocessor.tokenizers.target().encode(targets)?,
        ];
        let fitting =
            (0..sources.len()).filter(|&index| sides.iter().all(|ids| ids[index].len() <= limit));
        let (kept, targets): (Vec<_>, Vec<_>) =
            fitting.map(|index| (sources[index], targets[index])).unzip();
        if kept.len() < sources.len() {
            let left_out = sources.len() - kept.len();
            log::warn!("the loss leaves out {left_out} pairs of over {limit} tokens");
        }
        if kept.is_empty() {
            return Ok(f64::NAN);
        }
        Ok(mean(&block_on(self.text_losses(&kept, &targets, options))?))
    }
}
