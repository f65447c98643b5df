//! The public handle to a GPU, together with the shader variants chosen for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{OPERATIONS, Operation, Variant};
use crate::error::{Error, Result};
use crate::gpu::{Adapter, AdapterKind, Gpu};

/// How to open a [`Device`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// An index into [`adapters`](crate::adapters), or part of an adapter's name. By default, the
    /// first: discrete before integrated before software.
    pub adapter: Option<String>,
    /// The most device memory to allocate, in bytes. Without it, plans keep within 4 GiB.
    pub max_memory: Option<u64>,
    /// Shader variants to use in place of the defaults, as (operation, variant).
    pub variants: Vec<(String, String)>,
}

/// An open GPU. Clones share it, and so can threads.
#[derive(Clone)]
pub struct Device {
    gpu: Arc<Gpu>,
    forced: BTreeMap<&'static str, &'static Variant>,
}

impl Device {
    /// Opens the default adapter.
    pub fn new() -> Result<Self> {
        Self::open(&DeviceOptions::default())
    }

    /// Opens the adapter that `options` name.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        let forced = options.variants.iter().map(|(operation, name)| {
            let operation = find_operation(operation)?;
            let variant = operation.variant(name).ok_or_else(|| {
                unknown(
                    &format!("{} variant", operation.name),
                    name,
                    operation.variants.iter().map(|v| v.name),
                )
            })?;
            Ok((operation.name, variant))
        });
        let forced = forced.collect::<Result<_>>()?;
        let gpu = Gpu::open(options.adapter.as_deref(), options.max_memory)?;
        let device = Self { gpu: Arc::new(gpu), forced };
        for operation in OPERATIONS.iter().filter(|operation| operation.variants.len() > 1) {
            log::info!("variant: {}={}", operation.name, device.variant(operation, 0).name);
        }
        Ok(device)
    }

    /// The adapter that was opened.
    pub fn adapter(&self) -> &Adapter {
        &self.gpu.adapter
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    pub(crate) fn is_software(&self) -> bool {
        self.adapter().kind == AdapterKind::Software
    }

    /// The same GPU with one choice changed.
    pub(crate) fn with_variant(&self, operation: &Operation, variant: &'static Variant) -> Self {
        let mut device = self.clone();
        device.forced.insert(operation.name, variant);
        device
    }

    /// The chosen variant or, where rows of `columns` are too wide for that one, the first that fits.
    pub(crate) fn variant(&self, operation: &Operation, columns: usize) -> &'static Variant {
        let default =
            if self.is_software() { operation.on_software } else { operation.on_hardware };
        let chosen = self.forced.get(operation.name).copied().or(operation.variant(default));
        let mut candidates = chosen.into_iter().chain(operation.variants);
        candidates
            .find(|variant| columns <= variant.max_columns)
            .expect("some variant takes any width")
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Device({})", self.adapter())
    }
}

pub(crate) fn find_operation(name: &str) -> Result<&'static Operation> {
    let found = OPERATIONS.iter().copied().find(|operation| operation.name == name);
    found.ok_or_else(|| unknown("operation", name, OPERATIONS.iter().map(|each| each.name)))
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = known.collect::<Vec<_>>().join(", ");
    Error::Setting(format!("there is no {kind} `{name}`; choose one of {known}"))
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
        Self::new().unwrap_or_else(|error| panic!("{error}"))
    }

    /// A device that pretends to bind only this much, so that small weights are sharded.
    pub(crate) fn with_binding_limit(words: usize) -> Self {
        let mut device = Self::private();
        Arc::get_mut(&mut device.gpu).expect("nobody shares it yet").max_buffer_words = words;
        device
    }
}
