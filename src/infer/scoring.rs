//! How likely a model finds known targets.

use super::job::Job;
use super::reusable::Rows;
use super::scorer::Scorer;
use super::{TranslateOptions, Translator, check_sentence};
use crate::error::{Result, require};
use crate::text::batching::{Example, Lengths};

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

    /// The mean negative log-probability of a target token.
    pub(crate) fn loss(&self, examples: &[Example], batch_tokens: usize) -> Result<f64> {
        Ok(mean(&self.token_losses(examples, batch_tokens)?))
    }

    pub(super) fn text_losses(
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
                source.split_off(if config.encoder.is_none() { 1 } else { source.len() });
            let target = [&read_first[..], target].concat();
            check_sentence(config, index, &target)?;
            examples.push(Example { source, target });
        }
        let losses = self
            .token_losses(&examples, options.batch_tokens.unwrap_or(super::BATCH_TOKENS))?
            .into_iter()
            .zip(&targets);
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

pub(super) fn mean(losses: &[Vec<f32>]) -> f64 {
    let all = losses.concat();
    total(&all) / all.len() as f64
}
