//! The public handle to a GPU.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::builders::builders;
use crate::error::{Error, Result};
use crate::gpu::{Adapter, AdapterKind, Gpu};
use crate::kernels::selection::DeviceTraits;
use crate::kernels::{DriverCache, Need, Operation, PinnedVariants, Variant, WeightFormat};

/// How to open a [`Device`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
    /// Keeps wgpu's bounds checks and loop limits in every shader, at some cost in speed. By
    /// default they are removed, because the host checks every size before a dispatch.
    pub bounds_checks: bool,
    /// Keeps the library from reading or writing any cache on disk. The self-check then runs in
    /// every process, tuned choices are not kept, and a model cannot be loaded by its hub id. Files
    /// and folders that the caller names are still used.
    pub no_disk: bool,
}

builders!(DeviceOptions {
    adapter: some into String,
    max_memory: some u64,
    variants: Vec<(String, String)>,
    cache: some into PathBuf,
    bounds_checks: bool,
    no_disk: bool,
});

/// The floating-point precision of training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Everything in 32-bit floats.
    #[default]
    F32,
    /// Matmul's operands and the activations that the backward pass reads are f16, and the loss is
    /// scaled to keep gradients in range. Master weights, sums, softmax and the residual stream are
    /// f32.
    Mixed,
}

/// An open GPU. Clones share it, and so can threads.
#[derive(Clone)]
pub struct Device {
    backing: Backing,
    pub(crate) cache: Arc<DriverCache>,
    pub(crate) traits: DeviceTraits,
    pub(crate) forced: BTreeMap<&'static str, &'static Variant>,
    pub(crate) pins: Arc<PinnedVariants>,
    /// The format of matmul's operands in training, and of the activations saved for the backward
    /// pass.
    pub(crate) activation_format: WeightFormat,
    /// Whether programs use short submissions with pauses between them, to keep the desktop
    /// responsive.
    pub(crate) gentle: bool,
    /// Whether shaders keep wgpu's bounds checks.
    pub(crate) bounds_checks: bool,
    /// Whether a variant must pass its self-check before a model uses it.
    pub(crate) runs_self_check: bool,
    no_disk: bool,
}

#[derive(Clone)]
enum Backing {
    Open(Arc<Gpu>),
    /// Only an adapter's description. That is enough to choose variants and record launches, but
    /// not to run them.
    Described(Arc<Adapter>),
}

impl Device {
    /// Opens the default adapter.
    #[cfg(not(target_family = "wasm"))]
    pub fn new() -> Result<Self> {
        Self::open(&DeviceOptions::default())
    }

    /// Opens the adapter that `options` name.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        crate::gpu::block_on(Self::open_async(options))
    }

    /// [`open`](Self::open) as a future, for any async runtime.
    pub async fn open_async(options: &DeviceOptions) -> Result<Self> {
        Self::on(Gpu::open(options.adapter.as_deref(), options.max_memory).await?, options)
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
        let traits = DeviceTraits {
            software: gpu.adapter.kind == AdapterKind::Software,
            half: forced.values().any(|variant| variant.is_half()),
            matrix_units: gpu.adapter.has_matrix_units,
        };
        // A mock driver gives a real card's name, and must not touch what is known of that card.
        #[cfg(not(target_family = "wasm"))]
        let cache = if gpu.is_mock || options.no_disk {
            DriverCache::default()
        } else {
            DriverCache::open(options.cache.clone(), &gpu.adapter)
        };
        #[cfg(target_family = "wasm")]
        let cache = DriverCache::default();
        Ok(Self {
            runs_self_check: !gpu.is_mock,
            no_disk: options.no_disk,
            backing: Backing::Open(Arc::new(gpu)),
            cache: Arc::new(cache),
            traits,
            forced,
            pins: Arc::default(),
            activation_format: WeightFormat::F32,
            gentle: false,
            bounds_checks: options.bounds_checks,
        })
    }

    /// Records launches as `adapter` would get them, on a machine that may have no GPU.
    pub(crate) fn described(adapter: Adapter) -> Self {
        Self {
            traits: DeviceTraits {
                software: adapter.kind == AdapterKind::Software,
                half: false,
                matrix_units: adapter.has_matrix_units,
            },
            backing: Backing::Described(Arc::new(adapter)),
            cache: Arc::default(),
            forced: BTreeMap::new(),
            pins: Arc::default(),
            activation_format: WeightFormat::F32,
            gentle: false,
            bounds_checks: false,
            runs_self_check: false,
            no_disk: true,
        }
    }

    /// The adapter that was opened.
    pub fn adapter(&self) -> &Adapter {
        match &self.backing {
            Backing::Open(gpu) => &gpu.adapter,
            Backing::Described(adapter) => adapter,
        }
    }

    /// Fails if earlier work has shown that the device is lost or broken. All later work on it then
    /// fails too. This does not wait for the device.
    pub fn check_health(&self) -> Result<()> {
        match &self.backing {
            Backing::Open(gpu) => gpu.check_health(),
            Backing::Described(_) => Ok(()),
        }
    }

    /// Whether the library may keep caches on disk. See [`DeviceOptions::no_disk`].
    pub(crate) fn may_use_disk(&self) -> bool {
        !self.no_disk
    }

    /// The open GPU. Recording an operation must not call this, because the `shaders` command
    /// records without a GPU.
    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        match &self.backing {
            Backing::Open(gpu) => gpu,
            Backing::Described(_) => panic!("a described device has only its `adapter()`"),
        }
    }

    /// The same GPU, with this variant forced for the operation.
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
                device.traits.half = true;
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
    /// The GPU of a device that has no clones yet.
    pub(crate) fn gpu_mut(&mut self) -> &mut Gpu {
        let Backing::Open(gpu) = &mut self.backing else { panic!("the device is not open") };
        Arc::get_mut(gpu).expect("the device has no clones")
    }
}
