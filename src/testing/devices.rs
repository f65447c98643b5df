//! The devices that tests run on. All keep bounds checks on, and none runs the self-check or uses
//! the user's cache.

use std::path::Path;
use std::sync::Mutex;

use super::report_untested;
use crate::gpu::Gpu;
use crate::kernels::{Device, DeviceOptions, DriverCache};

/// The devices of tests that have ended.
static IDLE: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// A device that goes back to [`IDLE`] when its test's thread ends.
struct Lease(Device);

impl Drop for Lease {
    fn drop(&mut self) {
        IDLE.lock().unwrap().push(self.0.clone());
    }
}

impl Device {
    /// The calling test's device. Later tests reuse it, with its compiled shaders. Tests that run at
    /// the same time get one each, because lavapipe compiles on one thread for each device.
    pub(crate) fn for_tests() -> Self {
        thread_local! {
            static LEASE: Lease = {
                let idle = IDLE.lock().unwrap().pop();
                Lease(idle.unwrap_or_else(Device::private))
            };
        }
        LEASE.with(|lease| lease.0.clone())
    }

    /// A device that no other test uses. Fails, with the remedy, where there is no adapter.
    pub(crate) fn private() -> Self {
        let options = DeviceOptions::default().bounds_checks(true);
        let mut device = Self::open(&options).unwrap_or_else(|error| panic!("{error}"));
        device.cache = Default::default();
        device.runs_self_check = false;
        device
    }

    /// A private device whose features or limits are changed, to simulate another adapter.
    pub(crate) fn pretending(change: impl FnOnce(&mut Gpu)) -> Self {
        let mut device = Self::private();
        change(device.gpu_mut());
        device
    }

    /// The same GPU, as a new process with this cache folder would open it.
    pub(crate) fn with_cache(&self, folder: &Path) -> Self {
        let mut device = self.clone();
        device.cache = DriverCache::open(Some(folder.into()), self.adapter()).into();
        device
    }

    /// The same device, with the default variants of a hardware GPU.
    pub(crate) fn as_hardware(&self) -> Self {
        let mut device = self.clone();
        device.traits.software = false;
        device.traits.matrix_units = true;
        device
    }

    /// Whether the adapter has f16. If not, the test's output says that `part` was not tested.
    pub(crate) fn can_test_f16(&self, part: &str) -> bool {
        let has_f16 = self.adapter().has("f16");
        if !has_f16 {
            report_untested(format!("{part}, which needs f16"));
        }
        has_f16
    }
}
