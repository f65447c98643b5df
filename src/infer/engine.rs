//! The decoding engine's public interface: `submit`, `cancel` and `step`, on text.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::decoding::{Progress, SequenceId};
use super::output_processor::OutputProcessor;
use super::preprocessor::Preprocessor;
use super::{TranslateOptions, Translation, Translator};
use crate::error::Result;

/// Identifies a request to one [`Engine`]. Later requests have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) usize);

/// What a step did for one request.
#[derive(Debug)]
#[non_exhaustive]
pub struct RequestUpdate {
    /// The request.
    pub id: RequestId,
    /// The new text. A request's updates, end to end, are the text of its translation. A beam search
    /// gives only the text that all its beams agree on.
    pub text: String,
    /// The translation or the error, in a request's last update.
    pub result: Option<Result<Translation>>,
}

/// Decodes requests that come and go at any time, each with its own settings.
///
/// All engines of a [`Translator`], and all calls to it on any thread, share the same batches
/// (continuous batching). A request's result does not depend on the others, beyond rounding. There is
/// no background thread: decoding advances when someone calls `step`. Dropping an engine cancels its
/// requests.
///
/// ```no_run
/// use wgformer::{TranslateOptions, Translator};
///
/// let mut engine = Translator::load("google-t5/t5-small")?.engine();
/// let german = TranslateOptions::default().prefix("translate English to German: ");
/// engine.submit("A dog runs.", &german.clone().beam(4))?;
/// engine.submit("A cat sleeps.", &german.temperature(0.7))?;
/// while !engine.is_idle() {
///     for update in engine.step() {
///         if let Some(result) = update.result {
///             println!("{:?}: {}", update.id, result?.text);
///         }
///     }
/// }
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Engine {
    translator: Translator,
    /// Tells this engine's requests from those of others that share the scheduler.
    caller: u64,
    submitted: usize,
    /// The requests whose last update has not been returned.
    unfinished: BTreeMap<RequestId, OutputProcessor>,
    /// Blank texts, which need no decoding.
    blank: Vec<RequestId>,
}

impl Engine {
    pub(super) fn new(translator: Translator) -> Self {
        let caller = translator.core.new_caller();
        Self { translator, caller, submitted: 0, unfinished: BTreeMap::new(), blank: Vec::new() }
    }

    /// Tokenizes `text` and queues it. It joins the batch as soon as there is room.
    ///
    /// # Errors
    /// Invalid options, or a text that is longer than the model's positions. No other request is
    /// affected.
    pub fn submit(&mut self, text: &str, options: &TranslateOptions) -> Result<RequestId> {
        let id = RequestId(self.submitted);
        self.submit_all(&[text], options, true)?;
        Ok(id)
    }

    /// Queues every text or, on an error, none. Their ids are consecutive. Unless `streams` is set,
    /// each has only its last update.
    pub(super) fn submit_all(
        &mut self,
        texts: &[&str],
        options: &TranslateOptions,
        streams: bool,
    ) -> Result<()> {
        let preprocessor = Arc::new(Preprocessor::new(&self.translator.model, options)?);
        let mut sequences = Vec::new();
        for (text, requests) in texts.iter().zip(preprocessor.requests(texts, streams)?) {
            let id = RequestId(self.submitted);
            self.submitted += 1;
            self.unfinished.insert(id, OutputProcessor::new(preprocessor.clone(), text, &requests));
            if requests.is_empty() {
                self.blank.push(id);
            }
            let ids = (0..).map(|part| SequenceId { caller: self.caller, text: id.0, part });
            sequences.extend(ids.zip(requests));
        }
        self.translator.core.submit(sequences);
        Ok(())
    }

    /// Drops a request, which gets no more updates. Its rows of the batch and of the key/value cache
    /// are free for the next step. Returns whether it was still unfinished.
    pub fn cancel(&mut self, id: RequestId) -> bool {
        self.translator.core.cancel(|each| each.caller == self.caller && each.text == id.0);
        self.blank.retain(|&other| other != id);
        self.unfinished.remove(&id).is_some()
    }

    /// Whether every request has had its last update, or has been cancelled.
    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Advances the batch by one token, and returns the updates of this engine's requests. There are
    /// none while they wait for room. The device starts on the next token before this returns.
    #[cfg(not(target_family = "wasm"))]
    pub fn step(&mut self) -> Vec<RequestUpdate> {
        crate::gpu::block_on(self.step_async())
    }

    /// The async form of [`step`](Self::step). It is cancel safe: if the future is dropped, as in a
    /// `select!`, the next call returns its updates.
    pub async fn step_async(&mut self) -> Vec<RequestUpdate> {
        let has_only_blanks = self.blank.len() == self.unfinished.len();
        let progress = match has_only_blanks {
            true => Vec::new(),
            false => self.translator.core.step(self.caller).await,
        };
        self.updates(progress)
    }

    /// Finishes every request with the tokens that it has.
    pub(super) fn stop(&mut self) -> Vec<RequestUpdate> {
        self.updates(self.translator.core.stop(self.caller))
    }

    fn updates(&mut self, progress: Vec<(SequenceId, Progress)>) -> Vec<RequestUpdate> {
        let blank = std::mem::take(&mut self.blank);
        let mut updates: Vec<_> = blank.into_iter().map(|id| self.last_update(id)).collect();
        for (sequence, progress) in progress {
            let id = RequestId(sequence.text);
            // An earlier part of the same text may have failed.
            let Some(output) = self.unfinished.get_mut(&id) else { continue };
            let new_text = match progress {
                Progress::Running(tokens) => output.stream(&tokens),
                Progress::Finished(outputs) => outputs.map(|outputs| {
                    output.finish_part(sequence.part, outputs);
                    String::new()
                }),
            };
            match new_text {
                Ok(_) if output.is_finished() => updates.push(self.last_update(id)),
                Ok(text) if text.is_empty() => {}
                Ok(text) => updates.push(RequestUpdate { id, text, result: None }),
                Err(error) => {
                    self.cancel(id);
                    updates.push(RequestUpdate {
                        id,
                        text: String::new(),
                        result: Some(Err(error)),
                    });
                }
            }
        }
        updates
    }

    fn last_update(&mut self, id: RequestId) -> RequestUpdate {
        let output = self.unfinished.remove(&id).expect("a request finishes once");
        match output.finish() {
            Ok((text, translation)) => RequestUpdate { id, text, result: Some(Ok(translation)) },
            Err(error) => RequestUpdate { id, text: String::new(), result: Some(Err(error)) },
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if !self.is_idle() {
            self.translator.core.cancel(|each| each.caller == self.caller);
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Engine({} unfinished requests)", self.unfinished.len())
    }
}
