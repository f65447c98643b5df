//! The public handle to a GPU.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::driver_cache::DriverCache;
use super::operation::Target;
use super::{Need, Operation, Pins, Variant, WeightFormat};
use crate::error::{Error, Result};
use crate::gpu::{Adapter, AdapterKind, Gpu};

/// How to open a [`Device`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// An index into [`adapters`](crate::adapters), or part of an adapter's name. By default, the
    /// first: discrete before integrated before software.
    pub adapter: Option<String>,
    /// The most device memory to allocate, in bytes. By default, [`Adapter::memory_budget_bytes`].
    pub max_memory: Option<u64>,
    /// Shader variants to use in place of the defaults, as (operation, variant).
    pub variants: Vec<(String, String)>,
    /// Where tuned choices and the results of self-checks are kept. By default, the folder that
    /// `WGFORMER_CACHE` names, or else `wgformer` in the user's cache folder.
    pub cache: Option<PathBuf>,
}

/// The arithmetic of training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Everything in 32-bit floats.
    #[default]
    F32,
    /// Matmul's operands and the activations that the backward pass reads are f16, and the loss is
    /// scaled to suit. Master weights, sums, softmax and the residual stream are f32.
    Mixed,
}

/// An open GPU. Clones share it, and so can threads.
#[derive(Clone)]
pub struct Device {
    backing: Backing,
    pub(crate) cache: Arc<DriverCache>,
    pub(crate) target: Target,
    pub(crate) forced: BTreeMap<&'static str, &'static Variant>,
    pub(crate) pins: Arc<Pins>,
    /// How training stores matmul's operands, and the activations that it keeps.
    pub(crate) activation_format: WeightFormat,
    /// Whether programs leave the GPU to the desktop between short submissions.
    pub(crate) gentle: bool,
    /// Whether shaders keep wgpu's bounds checks.
    pub(crate) guarded: bool,
    /// Whether a variant must pass its self-check before a model uses it.
    pub(super) wary: bool,
}

#[derive(Clone)]
enum Backing {
    Open(Arc<Gpu>),
    /// Enough to choose variants and record their launches, but not to run them.
    Described(Arc<Adapter>),
}

impl Device {
    /// Opens the default adapter.
    pub fn new() -> Result<Self> {
        Self::open(&DeviceOptions::default())
    }

    /// Opens the adapter that `options` name.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        Self::on(Gpu::open(options.adapter.as_deref(), options.max_memory)?, options)
    }

    /// Works on a device that the application has opened, within its features and limits. WebGPU's
    /// defaults are enough. Its error handlers stay the application's, and `options.adapter` is unused.
    ///
    /// This needs the `unstable-wgpu` feature, and changes with wgpu's version.
    #[cfg(feature = "unstable-wgpu")]
    pub fn from_wgpu(
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        options: &DeviceOptions,
    ) -> Result<Self> {
        Self::on(Gpu::on(adapter, device.clone(), queue.clone(), options.max_memory)?, options)
    }

    fn on(gpu: Gpu, options: &DeviceOptions) -> Result<Self> {
        let forced = options.variants.iter().map(|(operation, variant)| {
            let operation = Operation::named(operation)?;
            if let Some(successor) = operation.successor_of(variant) {
                log::warn!("{}={variant} has been replaced by {successor}", operation.name);
            }
            Ok((operation.name, operation.variant(variant)?))
        });
        let forced: BTreeMap<_, _> = forced.collect::<Result<_>>()?;
        for (operation, variant) in &forced {
            if let Some(need) = variant.unmet_need(&gpu.adapter) {
                return Err(Error::Setting(format!(
                    "{operation}={} needs {need}, which {} lacks",
                    variant.name, gpu.adapter.name
                )));
            }
        }
        let target = Target {
            software: gpu.adapter.kind == AdapterKind::Software,
            half: forced.values().any(|variant| variant.is_half()),
        };
        // A mock driver gives a real card's name, and must not touch what is known of that card.
        let cache = if gpu.is_mock {
            DriverCache::default()
        } else {
            DriverCache::open(options.cache.clone(), &gpu.adapter)
        };
        Ok(Self {
            wary: !gpu.is_mock,
            backing: Backing::Open(Arc::new(gpu)),
            cache: Arc::new(cache),
            target,
            forced,
            pins: Arc::default(),
            activation_format: WeightFormat::F32,
            gentle: false,
            guarded: false,
        })
    }

    /// Records launches as `adapter` would get them, on a machine that may have no GPU.
    pub(super) fn described(adapter: Adapter) -> Self {
        Self {
            target: Target { software: adapter.kind == AdapterKind::Software, half: false },
            backing: Backing::Described(Arc::new(adapter)),
            cache: Arc::default(),
            forced: BTreeMap::new(),
            pins: Arc::default(),
            activation_format: WeightFormat::F32,
            gentle: false,
            guarded: false,
            wary: false,
        }
    }

    /// The adapter that was opened.
    pub fn adapter(&self) -> &Adapter {
        match &self.backing {
            Backing::Open(gpu) => &gpu.adapter,
            Backing::Described(adapter) => adapter,
        }
    }

    /// An operation must record its launches without this, so that `shaders` needs no GPU.
    pub(crate) fn gpu(&self) -> &Gpu {
        match &self.backing {
            Backing::Open(gpu) => gpu,
            Backing::Described(_) => panic!("a described device has only its `adapter()`"),
        }
    }

    /// The same GPU with one choice changed.
    pub(crate) fn with_variant(&self, operation: &Operation, variant: &'static Variant) -> Self {
        let mut device = self.clone();
        device.forced.insert(operation.name, variant);
        device
    }

    pub(crate) fn with_gentle_pace(&self, gentle: bool) -> Self {
        Self { gentle, ..self.clone() }
    }

    /// The same GPU, choosing variants of this precision where it can.
    pub(crate) fn with_precision(&self, precision: Precision) -> Self {
        let mut device = self.clone();
        match precision {
            Precision::F32 => {}
            Precision::Mixed if self.adapter().has("f16") => {
                device.target.half = true;
                device.activation_format = WeightFormat::F16;
            }
            Precision::Mixed => {
                log::warn!("this adapter lacks {}, so the precision is f32", Need::F16)
            }
        }
        device
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Device({})", self.adapter())
    }
}

#[cfg(test)]
impl Device {
    /// One device for all tests, so that each shader compiles once.
    pub(crate) fn for_tests() -> Self {
        static SHARED: std::sync::LazyLock<Device> = std::sync::LazyLock::new(Device::private);
        SHARED.clone()
    }

    /// A device that no other test uses. Fails with the remedy where there is no adapter.
    pub(crate) fn private() -> Self {
        let device = Self::new().unwrap_or_else(|error| panic!("{error}"));
        Self { cache: Arc::default(), guarded: true, wary: false, ..device }
    }

    /// A private device that pretends to be less than it is.
    pub(crate) fn pretending(change: impl FnOnce(&mut Gpu)) -> Self {
        let mut device = Self::private();
        let Backing::Open(gpu) = &mut device.backing else { unreachable!("it was just opened") };
        change(Arc::get_mut(gpu).expect("nobody shares it yet"));
        device
    }

    /// The same GPU, as a new process with this cache folder would open it.
    pub(crate) fn with_cache(&self, folder: &std::path::Path) -> Self {
        Self {
            cache: Arc::new(DriverCache::open(Some(folder.into()), self.adapter())),
            ..self.clone()
        }
    }

    /// The same device, with the defaults that a GPU gets.
    pub(crate) fn as_hardware(&self) -> Self {
        Self { target: Target { software: false, ..self.target }, ..self.clone() }
    }
}
