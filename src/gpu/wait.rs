//! Waits for the device as futures that need no particular async runtime.
//!
//! Natively, wgpu makes progress only inside `Device::poll`, which blocks. Under [`block_on`] that
//! call runs on the calling thread, so the blocking API pays for no thread switch. Under any other
//! executor it runs on a poller thread, and the future returns `Pending` until it is woken. On the
//! web the browser calls wgpu's callbacks, and nothing is polled.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

use super::Gpu;
use crate::error::{Error, Result};

/// Identifies one `Queue::submit`. The default stands for the latest one.
#[derive(Clone, Default)]
pub(super) struct Submission {
    /// wgpu's submission index. It is `None` on the web, and before the first submission.
    pub index: Option<wgpu::SubmissionIndex>,
    /// Counts this device's submissions from 1.
    pub number: u32,
}

/// A value that a callback sets once, and that one task at a time can await any number of times.
#[derive(Clone)]
pub(super) struct Signal<T>(Arc<Mutex<(Option<T>, Option<Waker>)>>);

impl<T: Clone> Signal<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn set(&self, value: T) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.0 = Some(value);
        let waker = state.1.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub fn is_set(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.is_some()
    }

    pub async fn wait(&self) -> T {
        poll_fn(|context| {
            let (value, waker) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(value) = value {
                return Poll::Ready(value.clone());
            }
            *waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await
    }
}

/// A request to map a staging buffer, which completes when a submission has finished with it.
#[derive(Clone)]
pub(super) struct Mapping {
    pub submission: Submission,
    result: Signal<std::result::Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    pub fn request(buffer: &wgpu::Buffer, mode: wgpu::MapMode, submission: Submission) -> Self {
        let result = Signal::new();
        let sender = result.clone();
        buffer.map_async(mode, .., move |mapped| sender.set(mapped));
        Self { submission, result }
    }

    /// Waits until the buffer is mapped. It can be called again after its future was dropped.
    pub async fn wait(&self, gpu: &Gpu) -> Result<()> {
        if cfg!(not(target_family = "wasm")) && !self.result.is_set() {
            gpu.wait_for(self.submission.clone()).await?;
        }
        // Another thread's poll may run the callback, a moment after our own poll has returned.
        let mapped = self.result.wait().await;
        gpu.settle_error_scopes().await?;
        mapped.map_err(mapping_failed)
    }
}

/// We map only valid ranges of our own buffers, so a failure means that the device is gone.
pub(super) fn mapping_failed(error: impl std::fmt::Display) -> Error {
    Error::DeviceLost(error.to_string())
}

#[cfg(target_family = "wasm")]
impl Gpu {
    /// Waits until all submitted work has finished. The web cannot wait for one submission.
    pub(super) async fn wait_for(&self, _: Submission) -> Result<()> {
        let done = Signal::new();
        let sender = done.clone();
        self.queue.on_submitted_work_done(move || sender.set(()));
        done.wait().await;
        self.settle_error_scopes().await
    }
}

#[cfg(not(target_family = "wasm"))]
pub(crate) use native::{Poller, block_on};

#[cfg(not(target_family = "wasm"))]
mod native {
    use std::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::{OnceLock, mpsc};

    use super::{Error, Gpu, Result, Signal, Submission};

    thread_local! {
        static INSIDE_BLOCK_ON: Cell<bool> = const { Cell::new(false) };
    }

    /// Runs a future to completion on this thread. Every blocking function of the library is an
    /// async one inside a call to this. Calls may nest.
    pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                INSIDE_BLOCK_ON.set(self.0);
            }
        }
        let _restore = Restore(INSIDE_BLOCK_ON.replace(true));
        pollster::block_on(future)
    }

    type Job = Box<dyn FnOnce() + Send>;

    /// The thread that makes blocking calls for futures. It starts with the first job, and ends
    /// when the device is dropped.
    #[derive(Default)]
    pub(crate) struct Poller(OnceLock<std::io::Result<mpsc::Sender<Job>>>);

    impl Poller {
        /// Makes a blocking call without blocking an executor other than [`block_on`].
        pub async fn run<T>(&self, call: impl FnOnce() -> T + Send + 'static) -> Result<T>
        where
            T: Clone + Send + 'static,
        {
            if INSIDE_BLOCK_ON.get() {
                return Ok(call());
            }
            let jobs = self.0.get_or_init(|| {
                let (sender, jobs) = mpsc::channel::<Job>();
                let thread = std::thread::Builder::new().name("wgformer-poller".into());
                // A job ends by calling an executor's waker. If that panics, other tasks go on.
                let run = |job| drop(catch_unwind(AssertUnwindSafe(job)));
                thread.spawn(move || jobs.into_iter().for_each(run)).map(|_| sender)
            });
            let jobs = jobs.as_ref().map_err(|error| {
                Error::Device(format!("cannot start a thread to wait for the device: {error}"))
            })?;
            let result = Signal::new();
            let sender = result.clone();
            jobs.send(Box::new(move || sender.set(call()))).expect("the thread outlives `jobs`");
            Ok(result.wait().await)
        }
    }

    impl Gpu {
        /// Waits until a submission has finished.
        pub(in crate::gpu) async fn wait_for(&self, submission: Submission) -> Result<()> {
            self.check_health()?;
            let device = self.device.clone();
            let wait = wgpu::PollType::Wait { submission_index: submission.index, timeout: None };
            // wgpu's `poll` panics when the device is lost during the wait.
            let poll = move || {
                let polled = catch_unwind(AssertUnwindSafe(|| device.poll(wait))).ok()?;
                Some(polled.map(drop).map_err(|error| error.to_string()))
            };
            let polled = self.poller.run(poll).await?;
            self.settle_error_scopes().await?;
            match polled {
                Some(result) => result.map_err(Error::Device),
                None => Err(Error::DeviceLost("the driver stopped responding".into())),
            }
        }
    }
}
