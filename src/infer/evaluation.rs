//! Scores known targets, and a model's outputs against them.

use serde::Serialize;

use super::job::Job;
use super::reusable::Rows;
use super::scorer::Scorer;
use super::{TranslateOptions, Translation, Translator, check_sentence};
use crate::error::{Result, require};
use crate::text::batching::{Example, Lengths};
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
    /// The log-probability of each target, given its source. Of the options, the prefix, the
    /// languages and the batch size count.
    pub fn score(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &TranslateOptions,
    ) -> Result<Vec<f64>> {
        let (sources, targets): (Vec<_>, Vec<_>) =
            pairs.iter().map(|(source, target)| (source.as_ref(), target.as_ref())).unzip();
        Ok(self
            .text_losses(&sources, &targets, options)?
            .iter()
            .map(|losses| -total(losses))
            .collect())
    }

    /// Translates the sources of `test`, and scores the results against its targets.
    pub fn evaluate(&self, test: &Corpus, options: &EvaluateOptions) -> Result<Evaluation> {
        let test = test.pairs()?;
        require!(!test.is_empty(), "the test corpus is empty");
        let (sources, targets): (Vec<_>, Vec<_>) =
            test.iter().map(|(source, target)| (source.as_str(), target.as_str())).unzip();
        let loss = mean(&self.text_losses(&sources, &targets, &options.translate)?);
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

    /// The mean negative log-probability of a target token.
    pub(crate) fn loss(&self, examples: &[Example], batch_tokens: usize) -> Result<f64> {
        Ok(mean(&self.token_losses(examples, batch_tokens)?))
    }

    fn text_losses(
        &self,
        sources: &[&str],
        targets: &[&str],
        options: &TranslateOptions,
    ) -> Result<Vec<Vec<f32>>> {
        let (job, config) =
            (Job::new(&self.model, options)?, &self.model.network.transformer.config);
        let (sources, targets) = (job.sources(sources)?, job.targets(targets)?);
        let mut examples = Vec::new();
        for (index, (mut source, target)) in sources.into_iter().zip(&targets).enumerate() {
            require!(!source.is_empty(), "pair {} has an empty source", index + 1);
            // With no encoder, the decoder reads the source before the target.
            let read_first =
                source.split_off(if config.encoder_layers == 0 { 1 } else { source.len() });
            let target = [&read_first[..], target].concat();
            check_sentence(config, index, &target)?;
            examples.push(Example { source, target });
        }
        let losses = self.token_losses(&examples, options.batch_tokens)?.into_iter().zip(&targets);
        losses
            .map(|(losses, target)| super::finite(losses[losses.len() - target.len()..].into()))
            .collect()
    }

    /// Builds the program that [`loss`](Self::loss) will need, without running it.
    pub(crate) fn prepare_loss(&self, examples: &[Example], batch_tokens: usize) -> Result<()> {
        self.with_scorer(examples, batch_tokens, |_| Ok(()))
    }

    fn token_losses(&self, examples: &[Example], batch_tokens: usize) -> Result<Vec<Vec<f32>>> {
        self.with_scorer(examples, batch_tokens, |scorer| {
            scorer.losses(&self.model.network, examples)
        })
    }

    fn with_scorer<T>(
        &self,
        examples: &[Example],
        batch_tokens: usize,
        work: impl FnOnce(&mut Scorer) -> Result<T>,
    ) -> Result<T> {
        let Lengths { total, longest, .. } = Lengths::of(examples);
        let rows = Rows::new(longest[0].max(longest[1]), total[0].max(total[1]), batch_tokens)?;
        let build = || Scorer::new(&self.model.network, &rows);
        self.scorer.with(|scorer| scorer.built_for.cover(&rows), build, work)
    }
}

fn total(losses: &[f32]) -> f64 {
    losses.iter().copied().map(f64::from).sum()
}

fn mean(losses: &[Vec<f32>]) -> f64 {
    let all = losses.concat();
    total(&all) / all.len() as f64
}
