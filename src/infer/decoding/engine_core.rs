//! One model's scheduler and runner, shared by all threads and tasks that decode with it.
//!
//! There is no background thread. A caller that needs progress runs the next step for everyone, and
//! callers that arrive meanwhile wait for that same step. A caller that is busy, or has gone away,
//! therefore holds up nobody.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use futures_util::lock::Mutex as AsyncMutex;

use super::capacity::Requirements;
use super::request::{Output, Progress, Request, SequenceId};
use super::runner::{ModelRunner, SharedNetwork, SharedScheduler};
use crate::error::Result;
use crate::kernels::Executable;

pub(crate) struct EngineCore {
    scheduler: SharedScheduler,
    runner: Arc<AsyncMutex<ModelRunner>>,
    /// The latest step. Any caller can poll it, and it outlives a caller that stops polling.
    step: Mutex<Option<Shared<BoxFuture<'static, ()>>>>,
    callers: AtomicU64,
}

impl EngineCore {
    /// Takes no memory on the device until the first step.
    pub fn new(network: SharedNetwork) -> Self {
        let scheduler = SharedScheduler::default();
        let runner = Arc::new(AsyncMutex::new(ModelRunner::new(network, scheduler.clone())));
        Self { scheduler, runner, step: Mutex::default(), callers: AtomicU64::default() }
    }

    /// A fresh value for [`SequenceId::caller`].
    pub fn new_caller(&self) -> u64 {
        self.callers.fetch_add(1, Relaxed)
    }

    pub fn submit(&self, mut requests: Vec<(SequenceId, Request)>) {
        // Longest first, so that the last steps are not spent on one long sentence.
        requests.sort_by_key(|(_, each)| std::cmp::Reverse(each.source.len() + each.prompt.len()));
        self.scheduler.lock().submit(requests);
    }

    /// Says that a request of this size will come, so that smaller ones before it do not cause programs
    /// to be built that it would have to replace.
    pub fn announce(&self, request: &Request) {
        self.scheduler.lock().announce(request);
    }

    /// Forgets the chosen requests, and frees their cache slots at once.
    pub fn cancel(&self, is_chosen: impl Fn(SequenceId) -> bool) {
        self.scheduler.lock().cancel(is_chosen);
    }

    /// Finishes a caller's requests with the tokens that they have, and returns their progress.
    pub fn stop(&self, caller: u64) -> Vec<(SequenceId, Progress)> {
        let mut scheduler = self.scheduler.lock();
        scheduler.stop(|id| id.caller == caller);
        scheduler.take_progress(caller)
    }

    /// Returns what is new for `caller`, after one step. If other callers' steps have already made
    /// progress for it, no step is run. Dropping the future loses nothing.
    pub async fn step(&self, caller: u64) -> Vec<(SequenceId, Progress)> {
        let progress = self.scheduler.lock().take_progress(caller);
        if !progress.is_empty() {
            return progress;
        }
        self.join_or_start_step().await;
        self.scheduler.lock().take_progress(caller)
    }

    fn join_or_start_step(&self) -> Shared<BoxFuture<'static, ()>> {
        let mut step = self.step.lock().unwrap_or_else(PoisonError::into_inner);
        step.take_if(|step| step.peek().is_some());
        let runner = self.runner.clone();
        let start = || async move { runner.lock().await.step().await }.boxed().shared();
        step.get_or_insert_with(start).clone()
    }

    /// Decodes `requests` to their ends, and returns the outputs of each. Dropping the future cancels
    /// them.
    pub async fn decode(&self, requests: &[Request]) -> Result<Vec<Vec<Output>>> {
        let caller = self.new_caller();
        let _cancel = CancelOnDrop { core: self, caller };
        let ids = (0..).map(|text| SequenceId { caller, text, part: 0 });
        self.submit(ids.zip(requests.iter().cloned()).collect());
        let mut results = std::collections::BTreeMap::new();
        while results.len() < requests.len() {
            // Under `block_on` a step never waits, and other futures of this task need their turn.
            yield_now().await;
            for (id, progress) in self.step(caller).await {
                if let Progress::Finished(result) = progress {
                    results.insert(id, result);
                }
            }
        }
        results.into_values().collect()
    }

    /// Builds the programs that `requests` will need, before anything has been submitted.
    pub async fn build_programs_for(&self, requests: &[Request]) -> Result<()> {
        self.runner.lock().await.rebuild(Requirements::of(requests.iter())).await
    }

    /// Shows `inspect` the encoder's program, if there is one, and then the decoder's.
    pub async fn with_executables<T>(&self, inspect: impl FnOnce(&[&Executable]) -> T) -> T {
        let runner = self.runner.lock().await;
        inspect(&runner.executables().collect::<Vec<_>>())
    }

    #[cfg(test)]
    pub fn used_slots(&self) -> [usize; 2] {
        self.scheduler.lock().used_slots()
    }
}

async fn yield_now() {
    let mut has_yielded = false;
    let poll = |context: &mut Context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    };
    std::future::poll_fn(poll).await;
}

struct CancelOnDrop<'a> {
    core: &'a EngineCore,
    caller: u64,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.core.cancel(|id| id.caller == self.caller);
    }
}
