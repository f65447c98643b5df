//! An open device: its queue, its limits, and the errors that it reports.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};

use super::adapter::{self, Adapter};
use super::completion::CompletionCounter;
use super::mebibytes;
use super::pipeline::Pipeline;
use crate::error::{Error, Result};

/// Keeps every index into a buffer, in bytes too, well inside a shader's `u32`.
const MAX_BINDING: u64 = 1 << 30;

/// The memory budget where the back end does not report the size of its memory.
pub(super) const ASSUMED_MEMORY: u64 = 4 << 30;

pub(crate) struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Mutex<HashMap<String, Pipeline>>,
    pub(super) allocated_bytes: Arc<AtomicU64>,
    max_memory: Option<u64>,
    /// The first failure that wgpu reported outside an error scope. The device cannot be used after
    /// it.
    fault: Arc<OnceLock<Fault>>,
    /// Error scopes whose result was not ready when they were popped, as happens on the web.
    pub(super) unsettled_scopes: Mutex<Vec<PoppedScope>>,
    #[cfg(not(target_family = "wasm"))]
    pub(super) poller: super::wait::Poller,
    /// `None` on a mock device, which would never advance it.
    pub(super) completion_counter: Option<CompletionCounter>,
    /// The number of the last submission.
    pub(super) submitted: Mutex<u32>,
    #[cfg(test)]
    pub(super) submission_to_drop: Mutex<Option<u32>>,
    pub(crate) adapter: Adapter,
    /// Whether the driver only compiles shaders and runs none, so that all results are meaningless.
    pub(crate) is_mock: bool,
    pub(crate) counters: Counters,
    /// The most 32-bit words that one buffer may hold.
    pub(crate) max_buffer_words: usize,
}

pub(super) type PoppedScope = Pin<Box<dyn Future<Output = Option<wgpu::Error>> + Send>>;

/// Counts of costly calls. A steady training step changes only `submissions`.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub buffers: AtomicUsize,
    pub pipelines: AtomicUsize,
    pub bind_groups: AtomicUsize,
    pub read_backs: AtomicUsize,
    pub submissions: AtomicUsize,
    /// The submissions whose compute pass was encoded before their run.
    pub encoded_ahead: AtomicUsize,
}

enum Fault {
    Lost(String),
    OutOfMemory,
    Refused(String),
}

impl From<wgpu::Error> for Fault {
    fn from(error: wgpu::Error) -> Self {
        match error {
            wgpu::Error::OutOfMemory { .. } => Self::OutOfMemory,
            other => Self::Refused(other.to_string()),
        }
    }
}

impl From<&Fault> for Error {
    fn from(fault: &Fault) -> Self {
        match fault {
            Fault::Lost(reason) => Self::DeviceLost(reason.clone()),
            Fault::OutOfMemory => Self::OutOfMemory(
                "the driver refused an allocation; set `max_memory` below what is free".into(),
            ),
            Fault::Refused(reason) => Self::Device(reason.clone()),
        }
    }
}

impl Gpu {
    pub async fn open(wanted: Option<&str>, max_memory: Option<u64>) -> Result<Self> {
        let (adapter, handle) = adapter::choose(wanted).await?;
        log::info!("adapter: {adapter}");
        adapter::warn_of_fxc(&handle);
        let (required_features, required_limits) = adapter::offer(&handle)?;
        let request = wgpu::DeviceDescriptor {
            label: Some("wgformer"),
            required_features,
            required_limits,
            // The default reserves blocks of 128 to 256 MiB, which no plan counts. These are 8 to 64.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            // SAFETY: this admits cooperative matrices, whose loads and stores are unchecked. Ours
            // touch only whole tiles of workgroup memory.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        };
        let (device, queue) = handle
            .request_device(&request)
            .await
            .map_err(|error| Error::Device(format!("cannot open {adapter}: {error}")))?;

        let gpu = Self::on(&handle, device, queue, max_memory)?;
        let (on_error, on_loss) = (gpu.fault.clone(), gpu.fault.clone());
        gpu.device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.into());
        }));
        gpu.device.set_device_lost_callback(move |_, reason| {
            on_loss.get_or_init(|| Fault::Lost(reason));
        });
        Ok(gpu)
    }

    /// Leaves the device's error handlers as they are, since they may be an application's.
    pub fn on(
        handle: &wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        max_memory: Option<u64>,
    ) -> Result<Self> {
        let adapter = adapter::describe(handle, device.features(), device.limits());
        #[cfg(target_family = "wasm")]
        let adapter = super::browser::with_names(adapter, &device);
        let is_mock = adapter::is_mock()?;
        if is_mock {
            log::warn!(
                "WGFORMER_MOCK_DEVICE is set, so results and times mean nothing: the self-check, the \
                 proof of completion and tuning are off, and no cache, checkpoint or model is \
                 written"
            );
        }
        let mut gpu = Self {
            device,
            queue,
            pipelines: Mutex::default(),
            allocated_bytes: Arc::default(),
            max_memory,
            fault: Arc::default(),
            unsettled_scopes: Mutex::default(),
            #[cfg(not(target_family = "wasm"))]
            poller: Default::default(),
            completion_counter: None,
            submitted: Mutex::default(),
            #[cfg(test)]
            submission_to_drop: Mutex::default(),
            max_buffer_words: (adapter.max_binding_bytes.min(MAX_BINDING) / 4) as usize,
            adapter,
            is_mock,
            counters: Counters::default(),
        };
        if !is_mock {
            let counter = gpu.catch_errors(|| CompletionCounter::new(&gpu.device))?;
            gpu.completion_counter = Some(counter);
        }
        Ok(gpu)
    }

    /// The bytes of all buffers that are alive.
    pub fn allocated_bytes(&self) -> u64 {
        self.allocated_bytes.load(Relaxed)
    }

    /// Fails with [`Error::OutOfMemory`] unless `bytes` more fit the memory budget.
    pub fn require_memory(&self, purpose: &str, bytes: u64) -> Result<()> {
        let needed = self.allocated_bytes() + bytes;
        let (budget, remedy) = match (self.max_memory, self.adapter.memory_budget_bytes) {
            (Some(budget), _) => (budget, "`max_memory` allows"),
            (None, Some(budget)) => (budget, "without `max_memory` the device can spare"),
            (None, None) => (ASSUMED_MEMORY, "without `max_memory` the device is taken to have"),
        };
        if needed <= budget {
            return Ok(());
        }
        Err(Error::OutOfMemory(format!(
            "{purpose} needs at least {}, and {remedy} {}; allow more, or use a smaller model",
            mebibytes(needed),
            mebibytes(budget),
        )))
    }

    /// Makes every later call fail with [`Error::DeviceLost`].
    pub(super) fn set_lost(&self, reason: &str) {
        self.fault.get_or_init(|| Fault::Lost(reason.into()));
    }

    pub(crate) fn check_health(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Creates a resource inside error scopes, so that a failure is returned and the device stays
    /// usable. On the web a failure is known only later, and the next wait returns it.
    pub(super) fn catch_errors<T>(&self, create: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|f| self.device.push_error_scope(f));
        let created = create();
        let mut first_error = None;
        for scope in scopes.into_iter().rev() {
            let mut popped: PoppedScope = Box::pin(scope.pop());
            match popped.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(error) => first_error = first_error.or(error),
                Poll::Pending => lock(&self.unsettled_scopes).push(popped),
            }
        }
        self.check_health()?;
        first_error.map_or(Ok(created), |error| Err((&Fault::from(error)).into()))
    }

    /// Returns the first error of the resources that were created since the last wait.
    pub async fn settle_error_scopes(&self) -> Result<()> {
        /// Hands the scopes back to the device if the future is dropped before they settle.
        struct Taken<'a>(&'a Gpu, Vec<PoppedScope>);
        impl Drop for Taken<'_> {
            fn drop(&mut self) {
                lock(&self.0.unsettled_scopes).append(&mut self.1);
            }
        }
        let mut taken = Taken(self, std::mem::take(&mut *lock(&self.unsettled_scopes)));
        taken.1.reverse();
        while let Some(scope) = taken.1.last_mut() {
            let error = scope.await;
            taken.1.pop();
            if let Some(error) = error {
                // The remaining errors follow from this one, and a cached pipeline may be invalid.
                taken.1.clear();
                lock(&self.pipelines).clear();
                let fault = Fault::from(error);
                // Work that used a buffer which was never allocated is refused too, but is no cause.
                let is_cause = matches!(
                    (&fault, self.fault.get()),
                    (Fault::OutOfMemory, Some(Fault::Refused(_)))
                );
                if !is_cause {
                    self.check_health()?;
                }
                return Err((&fault).into());
            }
        }
        self.check_health()
    }
}

/// Locks a mutex, even if a thread panicked while it held the lock.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
impl Gpu {
    /// Simulates a reset of the device by its driver.
    pub fn lose(&self) {
        self.device.destroy();
    }

    /// The bytes that wgpu's allocator has handed out, if the back end reports them.
    pub fn allocator_bytes(&self) -> Option<u64> {
        self.device.generate_allocator_report().map(|report| report.total_allocated_bytes)
    }
}
