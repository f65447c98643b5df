//! The decoding engine's public interface: `submit`, `cancel` and `step`, on text.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use futures_util::future::{BoxFuture, FutureExt};

use super::constrained::{self, Draft};
use super::decoding::{Progress, SequenceId};
use super::output_processor::OutputProcessor;
use super::preprocessor::Preprocessor;
use super::{TranslateOptions, Translation, Translator};
use crate::error::{Error, Result};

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
    /// gives only the text that all its beams agree on. With `keep_markup`, or with a glossary's term,
    /// the text comes whole in the last update.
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
    /// The texts with markup or terms, which are decoded in several rounds.
    jobs: Vec<Job>,
}

struct Job {
    ids: Vec<RequestId>,
    /// A translation for each id. The mutex only makes the engine `Sync`.
    future: Mutex<BoxFuture<'static, Result<Vec<Translation>>>>,
}

impl Engine {
    pub(super) fn new(translator: Translator) -> Self {
        let caller = translator.core.new_caller();
        let (unfinished, blank, jobs) = Default::default();
        Self { translator, caller, submitted: 0, unfinished, blank, jobs }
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
        let mut plain = Vec::new();
        let mut drafts = Vec::new();
        let mut ids = Vec::new();
        for (index, &text) in texts.iter().enumerate() {
            match Draft::new(&preprocessor, index, text)? {
                Some(draft) => {
                    drafts.push(draft);
                    ids.push(RequestId(self.submitted + index));
                }
                None => plain.push((index, text)),
            }
        }
        let mut sequences = Vec::new();
        for (&(index, text), requests) in plain.iter().zip(preprocessor.requests(&plain, streams)?)
        {
            let id = RequestId(self.submitted + index);
            self.unfinished.insert(id, OutputProcessor::new(preprocessor.clone(), text, &requests));
            if requests.is_empty() {
                self.blank.push(id);
            }
            let ids = (0..).map(|part| SequenceId { caller: self.caller, text: id.0, part });
            sequences.extend(ids.zip(requests));
        }
        self.translator.core.submit(sequences);
        self.submitted += texts.len();
        if !drafts.is_empty() {
            let future = constrained::translate(self.translator.clone(), preprocessor, drafts);
            self.jobs.push(Job { ids, future: Mutex::new(future.boxed()) });
        }
        Ok(())
    }

    /// Drops a request, which gets no more updates. Its rows of the batch and of the key/value cache
    /// are free for the next step. Returns whether it was still unfinished.
    pub fn cancel(&mut self, id: RequestId) -> bool {
        self.translator.core.cancel(|each| each.caller == self.caller && each.text == id.0);
        self.blank.retain(|&other| other != id);
        let had_job = self.jobs.extract_if(.., |job| job.ids == [id]).count() > 0;
        self.unfinished.remove(&id).is_some() || had_job
    }

    /// Whether every request has had its last update, or has been cancelled.
    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty() && self.jobs.is_empty()
    }

    /// Advances the batch by one token, and returns the updates of this engine's requests. There are
    /// none while they wait for room. The device starts on the next token before this returns.
    /// If all of them have markup or terms, it goes on until one has finished.
    #[cfg(not(target_family = "wasm"))]
    pub fn step(&mut self) -> Vec<RequestUpdate> {
        crate::gpu::block_on(self.step_async())
    }

    /// The async form of [`step`](Self::step). It is cancel safe: if the future is dropped, as in a
    /// `select!`, the next call returns its updates.
    pub async fn step_async(&mut self) -> Vec<RequestUpdate> {
        let Self { translator, caller, unfinished, blank, jobs, .. } = self;
        let is_decoding = blank.len() < unfinished.len();
        let has_nothing_to_wait_for = !is_decoding && (jobs.is_empty() || !blank.is_empty());
        let mut step = is_decoding.then(|| translator.core.step(*caller).boxed());
        let (mut updates, progress) = std::future::poll_fn(|context| {
            let mut updates = Vec::new();
            jobs.retain_mut(|job| {
                let future = job.future.get_mut().unwrap_or_else(PoisonError::into_inner);
                let Poll::Ready(result) = future.poll_unpin(context) else { return true };
                updates.extend(job.last_updates(&result));
                false
            });
            match step.as_mut().map(|step| step.poll_unpin(context)) {
                Some(Poll::Ready(progress)) => Poll::Ready((updates, progress)),
                _ if updates.is_empty() && !has_nothing_to_wait_for => Poll::Pending,
                _ => Poll::Ready((updates, Vec::new())),
            }
        })
        .await;
        drop(step);
        updates.extend(self.updates(progress));
        updates
    }

    /// Finishes every request with the tokens that it has. One with markup or terms is dropped.
    pub(super) fn stop(&mut self) -> Vec<RequestUpdate> {
        self.jobs.clear();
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

impl Job {
    fn last_updates(&self, result: &Result<Vec<Translation>>) -> Vec<RequestUpdate> {
        let update = |(index, &id): (usize, &RequestId)| {
            let result = result.as_ref().map(|all| all[index].clone()).map_err(Error::duplicate);
            let text = result.as_ref().map(|each| each.text.clone()).unwrap_or_default();
            RequestUpdate { id, text, result: Some(result) }
        };
        self.ids.iter().enumerate().map(update).collect()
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
        write!(formatter, "Engine({} unfinished requests)", self.unfinished.len() + self.jobs.len())
    }
}
