//! The public face of decoding.

use std::convert::identity;
use std::ops::ControlFlow;
use std::path::Path;

use serde::Serialize;

use super::decoder::Listener;
use super::job::Job;
use super::reusable::Reusable;
use super::scorer::Scorer;
use super::search::Output;
use super::stream::Stream;
use super::{Decoder, Demand, Request, TextChunk, TranslateOptions};
use crate::error::{Result, require};
use crate::kernels::Device;
use crate::pretrained::{LoadOptions, Model, Purpose};

/// One translated text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Translation {
    /// The output. For a model that continues text, it is the continuation alone.
    pub text: String,
    /// The log-probability of its tokens, over their count to the power of the length penalty.
    pub score: f64,
    /// Whether it reached the length limit, or was cancelled, before the model ended it.
    pub cut_off: bool,
    /// With `n_best`, the other outputs in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Translation>,
    #[serde(skip)]
    pub(super) tokens: Vec<u32>,
}

/// A model that writes text: it translates, summarises or continues. Threads can share one, and
/// take turns on it.
///
/// ```no_run
/// let translator = wgformer::Translator::load("google-t5/t5-small")?;
/// let texts = ["translate English to German: A dog runs."];
/// println!("{}", translator.translate(&texts, &Default::default())?[0].text);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Translator {
    pub(crate) model: Model,
    decoder: Reusable<Decoder>,
    pub(super) scorer: Reusable<Scorer>,
}

impl Translator {
    /// Loads a folder, or a Hugging Face id, onto the default device.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(&Device::new()?, model, &LoadOptions::default())
    }

    /// Loads a folder, or a Hugging Face id, onto `device`.
    pub fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let folder = options.locate(model.as_ref())?;
        Model::load(device, &folder, options.weights, Purpose::Generating).map(Self::new)
    }

    pub(crate) fn new(model: Model) -> Self {
        Self { model, decoder: Reusable::default(), scorer: Reusable::default() }
    }

    /// Translates each text. A blank text gives an empty translation. A text's result does not
    /// depend on the others, beyond rounding.
    ///
    /// # Errors
    /// [`Error::TooLong`](crate::Error::TooLong) for a text longer than the model's positions.
    pub fn translate(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        let texts: Vec<_> = texts.iter().map(AsRef::as_ref).collect();
        if options.split_sentences {
            return self.translate_by_sentence(&texts, options);
        }
        self.translate_whole(&Job::new(&self.model, options)?, &texts, identity, options)
    }

    pub(super) fn translate_whole(
        &self,
        job: &Job,
        texts: &[&str],
        place_of: impl Fn(usize) -> usize,
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        let (owners, requests) = job.requests(texts, place_of)?;
        let outputs =
            self.decode(job, &requests, options, &mut |_, _, _| ControlFlow::Continue(()))?;
        gather(job, texts.len(), owners.into_iter().zip(outputs), options)
    }

    /// Gives up as soon as `go_on` says no. That is told the number of texts that are finished.
    pub(crate) fn translate_while(
        &self,
        texts: &[&str],
        options: &TranslateOptions,
        mut go_on: impl FnMut(usize) -> bool,
    ) -> Result<Option<Vec<Translation>>> {
        let (job, mut finished, mut goes_on) = (Job::new(&self.model, options)?, 0, true);
        let (owners, requests) = job.requests(texts, identity)?;
        let outputs = self.decode(&job, &requests, options, &mut |_, _, is_last| {
            finished += usize::from(is_last);
            goes_on = goes_on && go_on(finished);
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let outputs = owners.into_iter().zip(outputs);
        goes_on.then(|| gather(&job, texts.len(), outputs, options)).transpose()
    }

    /// [`translate`](Self::translate), which also hands `on_chunk` each output as it grows. A beam
    /// search hands over what all its beams agree on. If `on_chunk` breaks, decoding stops and the
    /// outputs are returned as they stand. It must not call this translator.
    ///
    /// ```no_run
    /// use std::ops::ControlFlow;
    ///
    /// let model = wgformer::Translator::load("distilbert/distilgpt2")?;
    /// model.stream(&["Once upon a time"], &Default::default(), |chunk| {
    ///     print!("{}", chunk.text);
    ///     if chunk.text.contains('.') { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    /// })?;
    /// # Ok::<(), wgformer::Error>(())
    /// ```
    pub fn stream(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
        mut on_chunk: impl FnMut(&TextChunk) -> ControlFlow<()>,
    ) -> Result<Vec<Translation>> {
        require!(!options.split_sentences, "a stream cannot split-sentences; use translate");
        let job = Job::new(&self.model, options)?;
        let (owners, requests) =
            job.requests(&texts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), identity)?;
        let mut blanks = (0..texts.len()).filter(|index| owners.binary_search(index).is_err());
        if blanks
            .try_for_each(|index| {
                on_chunk(&TextChunk { index, text: String::new(), is_last: true })
            })
            .is_break()
        {
            return gather(
                &job,
                texts.len(),
                owners.into_iter().map(|index| (index, Vec::new())),
                options,
            );
        }
        let (mut streams, mut failure) = (vec![Stream::default(); requests.len()], Ok(()));
        let outputs = self.decode(&job, &requests, options, &mut |request, tokens, is_last| {
            let index = owners[request];
            // Of several samples of a text, the first is its translation.
            if request > 0 && owners[request - 1] == index {
                return ControlFlow::Continue(());
            }
            match streams[request].advance(
                job.tokenizers.target(),
                &[&job.target_prefix, tokens].concat(),
                is_last,
            ) {
                Ok(text) if text.is_empty() && !is_last => ControlFlow::Continue(()),
                Ok(text) => on_chunk(&TextChunk { index, text, is_last }),
                Err(error) => {
                    failure = Err(error);
                    ControlFlow::Break(())
                }
            }
        })?;
        failure?;
        gather(&job, texts.len(), owners.iter().copied().zip(outputs), options)
    }

    fn decode(
        &self,
        job: &Job,
        requests: &[Request],
        options: &TranslateOptions,
        listen: Listener,
    ) -> Result<Vec<Vec<Output>>> {
        let batch_tokens = options.batch_tokens.unwrap_or(super::BATCH_TOKENS);
        require!(batch_tokens > 0, "batch-tokens must be at least 1");
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let demand = Demand::of(requests, &job.generation, batch_tokens);
        self.decoder.with(
            |decoder| decoder.serves(&demand),
            || Decoder::new(&self.model.network, &demand),
            |decoder| decoder.decode(requests, &job.generation, listen),
        )
    }
}

/// Each text's translation, from the outputs of its requests.
fn gather(
    job: &Job,
    texts: usize,
    outputs: impl Iterator<Item = (usize, Vec<Output>)>,
    options: &TranslateOptions,
) -> Result<Vec<Translation>> {
    let mut translations: Vec<Option<Translation>> = vec![None; texts];
    for (index, outputs) in outputs {
        if outputs.is_empty() {
            translations[index]
                .get_or_insert(Translation { cut_off: true, ..Translation::default() });
        }
        for Output { tokens, score, cut_off } in
            outputs.into_iter().take(options.n_best.unwrap_or(1))
        {
            let tokens = [&job.target_prefix[..], &tokens].concat();
            let text = job.tokenizers.target().decode(&tokens)?;
            let translation =
                Translation { text, score, cut_off, alternatives: Vec::new(), tokens };
            match &mut translations[index] {
                Some(first) => first.alternatives.push(translation),
                none => *none = Some(translation),
            }
        }
    }
    Ok(translations.into_iter().map(Option::unwrap_or_default).collect())
}

impl std::fmt::Debug for Translator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Translator({:?})", self.model.network.transformer.config)
    }
}
