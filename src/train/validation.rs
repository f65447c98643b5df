//! Tries a model on the pairs that it does not train on.

use super::data::Data;
use super::{Sample, Validation};
use crate::error::{Error, Result};
use crate::infer::{TranslateOptions, Translator};

/// Validation runs in batches this small, so that nearly all the memory is left to training.
const VALIDATION_TOKENS: usize = 512;

/// `None` where the corpus was too small to set any aside.
pub(super) fn validate(
    translator: &Translator,
    data: &Data,
    step: usize,
) -> Result<Option<Validation>> {
    if data.valid.is_empty() {
        return Ok(None);
    }
    let loss = translator.loss(&data.valid, VALIDATION_TOKENS)?;
    if !loss.is_finite() {
        return Err(Error::Diverged { step });
    }
    Ok(Some(Validation { step, loss, samples: samples(translator, data)? }))
}

/// Builds the programs that validation needs, before training takes what memory is left.
pub(super) fn reserve(translator: &Translator, data: &Data) -> Result<()> {
    if data.valid.is_empty() {
        return Ok(());
    }
    translator.prepare_loss(&data.valid, VALIDATION_TOKENS)?;
    samples(translator, data).map(drop)
}

fn samples(translator: &Translator, data: &Data) -> Result<Vec<Sample>> {
    let sources: Vec<_> = data.samples.iter().map(|(source, _)| source).collect();
    let options =
        TranslateOptions { batch_tokens: VALIDATION_TOKENS, ..TranslateOptions::default() };
    let answers = data.samples.iter().zip(translator.translate(&sources, &options)?);
    let samples = answers.map(|(&(source, target), answer)| Sample {
        source: source.into(),
        target: target.into(),
        output: answer.text,
    });
    Ok(samples.collect())
}
