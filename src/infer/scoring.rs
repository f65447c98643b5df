//! Scoring: the log-probability that a model gives to known targets.

use futures_util::lock::MappedMutexGuard;

use super::limits::{check_target, finite};
use super::preprocessor::Preprocessor;
use super::program_cache::RowRange;
use super::scoring_program::ScoringProgram;
use super::{TranslateOptions, Translator};
use crate::error::{Result, require};
use crate::model::ModelConfig;
use crate::text::batching::{Example, Lengths};

impl Translator {
    /// The log-probability of each target, given its source. Of the options, only the prefix, the
    /// languages and the batch size apply.
    #[cfg(not(target_family = "wasm"))]
    pub fn score(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &TranslateOptions,
    ) -> Result<Vec<f64>> {
        crate::gpu::block_on(self.score_async(pairs, options))
    }

    /// The async form of [`score`](Self::score).
    pub async fn score_async(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &TranslateOptions,
    ) -> Result<Vec<f64>> {
        let (sources, targets): (Vec<_>, Vec<_>) =
            pairs.iter().map(|(source, target)| (source.as_ref(), target.as_ref())).unzip();
        let losses = self.text_losses(&sources, &targets, options).await?;
        Ok(losses.iter().map(|losses| -sum(losses)).collect())
    }

    /// The mean cross-entropy per target token.
    pub(crate) async fn loss(&self, examples: &[Example], batch_tokens: usize) -> Result<f64> {
        Ok(mean(&self.token_losses(examples, batch_tokens).await?))
    }

    /// Builds the program that [`loss`](Self::loss) will need, without running it.
    pub(crate) async fn prepare_loss(
        &self,
        examples: &[Example],
        batch_tokens: usize,
    ) -> Result<()> {
        self.scoring_program(&self.decoder_inputs(examples), batch_tokens).await.map(drop)
    }

    /// The cross-entropy of each token of each target.
    pub(super) async fn text_losses(
        &self,
        sources: &[&str],
        targets: &[&str],
        options: &TranslateOptions,
    ) -> Result<Vec<Vec<f32>>> {
        let preprocessor = Preprocessor::new(&self.model, options)?;
        let config = preprocessor.config();
        let sources = preprocessor.sources(sources)?;
        let targets = preprocessor.targets(targets)?;
        let mut examples = Vec::new();
        for (index, (source, target)) in sources.into_iter().zip(targets).enumerate() {
            require!(!source.is_empty(), "pair {} has an empty source", index + 1);
            let example = Example { source, target };
            check_target(config, index, &as_decoder_input(config, &example).target)?;
            examples.push(example);
        }
        let losses = self.token_losses(&examples, options.batch_tokens_or_default()).await?;
        losses.into_iter().map(finite).collect()
    }

    async fn token_losses(
        &self,
        examples: &[Example],
        batch_tokens: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let inputs = self.decoder_inputs(examples);
        let mut program = self.scoring_program(&inputs, batch_tokens).await?;
        let losses = program.losses(&self.model.network, &inputs).await?;
        let of_target = |(mut losses, example): (Vec<f32>, &Example)| {
            losses.split_off(losses.len() - example.target.len())
        };
        Ok(losses.into_iter().zip(examples).map(of_target).collect())
    }

    fn decoder_inputs(&self, examples: &[Example]) -> Vec<Example> {
        let config = &self.model.network.transformer.config;
        examples.iter().map(|example| as_decoder_input(config, example)).collect()
    }

    async fn scoring_program(
        &self,
        examples: &[Example],
        batch_tokens: usize,
    ) -> Result<MappedMutexGuard<'_, Option<ScoringProgram>, ScoringProgram>> {
        let Lengths { total, longest, .. } = Lengths::of(examples);
        let rows = RowRange::new(longest[0].max(longest[1]), total[0].max(total[1]), batch_tokens)?;
        let build = ScoringProgram::new(&self.model.network, &rows);
        self.scoring.lock(|program| program.built_for.covers(&rows), build).await
    }
}

/// A decoder-only model starts from the source's first token, and reads the rest of it before the
/// target. An encoder-decoder takes the pair as it is.
fn as_decoder_input(config: &ModelConfig, Example { source, target }: &Example) -> Example {
    let (source, prompt) = source.split_at(if config.encoder.is_none() { 1 } else { source.len() });
    Example { source: source.into(), target: [prompt, target].concat() }
}

fn sum(losses: &[f32]) -> f64 {
    losses.iter().copied().map(f64::from).sum()
}

pub(super) fn mean(losses: &[Vec<f32>]) -> f64 {
    let all = losses.concat();
    sum(&all) / all.len() as f64
}
