//! An open device: its queue, its limits, and the errors that it reports.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::adapter::{self, Adapter};
use super::pipeline::Pipeline;
use super::{mebibytes, video_memory};
use crate::error::{Error, Result};

/// Keeps every index into a buffer, in bytes too, well inside a shader's `u32`.
const LARGEST_BINDING: u64 = 1 << 30;

pub(crate) struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Mutex<HashMap<String, Pipeline>>,
    pub(super) allocated_bytes: Arc<AtomicU64>,
    max_memory: Option<u64>,
    /// The first failure that wgpu reported outside an error scope. The device is useless after.
    fault: Arc<OnceLock<Fault>>,
    pub(crate) adapter: Adapter,
    /// Whether the driver only compiles shaders, so that nothing read back from it means anything.
    pub(crate) is_mock: bool,
    pub(crate) counters: Counters,
    /// The most 32-bit words that one buffer may hold.
    pub(crate) max_buffer_words: usize,
}

/// How often each costly thing has happened. A steady training step moves none of them.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub buffers: AtomicUsize,
    pub pipelines: AtomicUsize,
    pub bind_groups: AtomicUsize,
    pub read_backs: AtomicUsize,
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
                "the driver refused an allocation; set --max-memory below what is free".into(),
            ),
            Fault::Refused(reason) => Self::Device(reason.clone()),
        }
    }
}

impl Gpu {
    pub fn open(wanted: Option<&str>, max_memory: Option<u64>) -> Result<Self> {
        let (adapter, handle) = adapter::choose(wanted)?;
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
        let (device, queue) = pollster::block_on(handle.request_device(&request))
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
        let is_mock = adapter::is_mock()?;
        if is_mock {
            log::warn!(
                "WGFORMER_MOCK_DEVICE is set, so results and times mean nothing: the self-check and \
                 tuning are off, and no cache, checkpoint or model is written"
            );
        }
        Ok(Self {
            device,
            queue,
            pipelines: Mutex::default(),
            allocated_bytes: Arc::default(),
            max_memory,
            fault: Arc::default(),
            max_buffer_words: (adapter.max_binding_bytes.min(LARGEST_BINDING) / 4) as usize,
            adapter,
            is_mock,
            counters: Counters::default(),
        })
    }

    /// The bytes of all buffers that are alive.
    pub fn allocated_bytes(&self) -> u64 {
        self.allocated_bytes.load(Relaxed)
    }

    /// Says whether `bytes` more would fit, and if not, what to change.
    pub fn require_room(&self, purpose: &str, bytes: u64) -> Result<()> {
        let needed = self.allocated_bytes() + bytes;
        let (budget, remedy) = match (self.max_memory, self.adapter.memory_budget_bytes) {
            (Some(budget), _) => (budget, "--max-memory allows"),
            (None, Some(budget)) => (budget, "without --max-memory the device can spare"),
            (None, None) => {
                (video_memory::ASSUMED, "without --max-memory the device is taken to have")
            }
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

    /// Blocks until everything submitted so far has run.
    pub fn finish(&self) -> Result<()> {
        self.wait_for(None)
    }

    pub(super) fn wait_for(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.healthy()?;
        let wait = wgpu::PollType::Wait { submission_index, timeout: None };
        // wgpu's `poll` panics when the device is lost during the wait.
        let waited = catch_unwind(AssertUnwindSafe(|| self.device.poll(wait)));
        self.healthy()?;
        let waited = waited.map_err(|_| Error::DeviceLost("it stopped answering".into()))?;
        waited.map(drop).map_err(|error| Error::Device(error.to_string()))
    }

    pub(super) fn healthy(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Creates something, and turns wgpu's complaint into an error that leaves the device usable.
    pub(super) fn guarded<T>(&self, create: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|f| self.device.push_error_scope(f));
        let created = create();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        self.healthy()?;
        errors.into_iter().next().map_or(Ok(created), |error| Err((&Fault::from(error)).into()))
    }
}

#[cfg(test)]
impl Gpu {
    /// Does to the device what a driver's reset would.
    pub fn lose(&self) {
        self.device.destroy();
    }

    /// The bytes that wgpu's allocator has handed out, on the back ends that tell.
    pub fn allocator_bytes(&self) -> Option<u64> {
        self.device.generate_allocator_report().map(|report| report.total_allocated_bytes)
    }
}
