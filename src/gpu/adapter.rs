//! Finds this machine's adapters and picks one.

use std::fmt;

use serde::Serialize;

use super::context::ASSUMED_MEMORY;
use super::matrix_units::has_matrix_units;
use crate::error::{Error, Result, note, require};

/// The kind of hardware behind an adapter, from the most to the least preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AdapterKind {
    /// A card with its own memory.
    Discrete,
    /// A GPU that shares the processor's memory.
    Integrated,
    /// A virtual machine's GPU, or one of unknown kind.
    Other,
    /// A driver that runs shaders on the processor: for trying and testing, not for speed.
    Software,
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One GPU under one graphics API (Vulkan, Metal or DX12).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The name that the driver gives.
    pub name: String,
    /// `vulkan`, `metal`, `dx12` or, in a browser, `webgpu`.
    pub backend: String,
    /// Discrete, integrated or software.
    pub kind: AdapterKind,
    /// The driver's name and version. In a browser, the browser's.
    pub driver: String,
    /// The optional shader features it has, of `f16`, `subgroups`, `cooperative-matrix` and
    /// `timestamps`.
    pub features: Vec<String>,
    /// The sizes of the square cooperative matrices (tensor core tiles) that it supports, with f16
    /// inputs and f32 sums.
    pub cooperative_matrix_sides: Vec<u32>,
    /// The smallest and largest subgroup.
    pub subgroup_sizes: [u32; 2],
    /// The largest buffer that a shader can bind.
    pub max_binding_bytes: u64,
    /// The memory that the threads of a workgroup can share.
    pub max_shared_bytes: u32,
    /// The most threads in a workgroup.
    pub max_workgroup_threads: u32,
    /// The default limit on device memory: four fifths of the adapter's, or less
    /// while other programs hold much of it. `None` if the driver does not report its memory, and
    /// then 4 GiB are assumed.
    pub memory_budget_bytes: Option<u64>,
    /// Whether its architecture is known to have matrix units, whatever the driver claims.
    #[serde(skip)]
    pub(crate) has_matrix_units: bool,
    /// The name and version of the shader compiler that runs before the driver's own.
    #[serde(skip)]
    pub(crate) compiler: String,
    /// The vendor's and the device's PCI ids, which are the same under every back end.
    #[serde(skip)]
    pci_ids: [u32; 2],
}

impl fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({}, {}, {})", self.name, self.backend, self.kind, self.driver)
    }
}

/// Lists the adapters, the default one first. `WGPU_BACKEND` narrows the list, and
/// `WGFORMER_LIMITS=webgpu` restricts each to WebGPU's default limits, with no optional feature.
///
/// # Errors
/// [`Error::NoAdapter`], with how to install a driver, where there is none.
#[cfg(not(target_family = "wasm"))]
pub fn adapters() -> Result<Vec<Adapter>> {
    let found = super::block_on(ranked())?;
    report_if_software(&found[0].0);
    Ok(found.into_iter().map(|(adapter, _)| adapter).collect())
}

/// The adapter with this index or part of a name, or the default one.
pub(super) async fn choose(wanted: Option<&str>) -> Result<(Adapter, wgpu::Adapter)> {
    let mut found = ranked().await?;
    let Some(wanted) = wanted else {
        report_if_software(&found[0].0);
        return Ok(found.swap_remove(0));
    };
    let wanted = wanted.trim().to_lowercase();
    // A number is an index where there is such an adapter, and else part of a name, as in "4090".
    let by_index = wanted.parse().ok().filter(|&index| index < found.len());
    let by_name = || {
        let matches = |adapter: &Adapter| adapter.name.to_lowercase().contains(&wanted);
        found.iter().position(|(adapter, _)| wanted.len() > 1 && matches(adapter))
    };
    let Some(index) = by_index.or_else(by_name) else {
        let list =
            found.iter().enumerate().map(|(index, (each, _))| format!("\n  {index}: {each}"));
        let list: String = list.collect();
        return Err(Error::Setting(format!("no device matches {wanted:?}; choose one of:{list}")));
    };
    Ok(found.swap_remove(index))
}

async fn ranked() -> Result<Vec<(Adapter, wgpu::Adapter)>> {
    let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let backends = settings.backends;
    let instance = wgpu::Instance::new(settings);
    let found = if cfg!(target_family = "wasm") {
        // A browser gives one adapter, and by default a laptop's weaker one.
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        instance.request_adapter(&options).await.into_iter().collect()
    } else {
        instance.enumerate_adapters(backends).await
    };
    let described = found.into_iter().map(|each| {
        let (features, limits) = offer(&each)?;
        Ok((describe(&each, features, limits), each))
    });
    let mut found: Vec<_> = described.collect::<Result<_>>()?;
    rank(&mut found);
    if found.is_empty() { Err(no_adapter()) } else { Ok(found) }
}

/// Sorts by kind. Ties keep wgpu's order, in which Vulkan comes before DX12, unless a later back end
/// offers far more of the same GPU's memory. On Windows, Vulkan may see only 256 MiB of an AMD
/// integrated GPU's.
fn rank<T>(found: &mut [(Adapter, T)]) {
    found.sort_by_key(|(adapter, _)| adapter.kind);
    for index in 0..found.len() {
        let first = &found[index].0;
        let Some(budget) = first.memory_budget_bytes.filter(|&bytes| bytes < ASSUMED_MEMORY) else {
            continue;
        };
        let has_more_memory = |(other, _): &(Adapter, T)| {
            (other.pci_ids, other.kind) == (first.pci_ids, first.kind)
                && other.backend != first.backend
                && other.memory_budget_bytes.is_some_and(|bytes| bytes > 2 * budget)
        };
        if let Some(offset) = found[index..].iter().position(has_more_memory) {
            found.swap(index, index + offset);
        }
    }
}

/// Says that a default adapter that runs on the processor is slow, and how to get the GPU.
fn report_if_software(adapter: &Adapter) {
    if adapter.kind != AdapterKind::Software {
        return;
    }
    let remedy = if cfg!(target_os = "linux") {
        "install your card's Vulkan driver; in a container, pass the GPU in, and for NVIDIA's set \
         NVIDIA_DRIVER_CAPABILITIES=graphics,compute,utility"
    } else if cfg!(target_family = "wasm") {
        "turn on the browser's graphics acceleration, and update your card's driver"
    } else {
        "install your card's driver"
    };
    let message = format!(
        "no GPU was found, so a software adapter runs on the processor, which is slow. To use a \
         GPU, {remedy}.{}",
        narrowing_variables()
    );
    // These exist where Linux has a driver for a GPU, even if Vulkan cannot reach it.
    let device_files = ["/dev/nvidiactl", "/dev/dri/renderD128", "/dev/dxg"];
    if device_files.iter().any(|path| std::path::Path::new(path).exists()) {
        log::warn!("{message}");
    } else {
        note!("{message}");
    }
}

/// wgpu does not expose naga's version, so a test compares this with `Cargo.lock`.
const NAGA_VERSION: &str = "31.0.1";

/// The optional features that some shader variant, or a benchmark, can use.
const FEATURES: [(wgpu::Features, &str); 4] = [
    (wgpu::Features::SHADER_F16, "f16"),
    (wgpu::Features::SUBGROUP, "subgroups"),
    (wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX, "cooperative-matrix"),
    (wgpu::Features::TIMESTAMP_QUERY, "timestamps"),
];

/// The features and limits to open an adapter with.
pub(super) fn offer(adapter: &wgpu::Adapter) -> Result<(wgpu::Features, wgpu::Limits)> {
    let wanted = std::env::var_os("WGFORMER_LIMITS").unwrap_or_default();
    if wanted.eq_ignore_ascii_case("webgpu") {
        let limits = wgpu::Limits::defaults().or_worse_values_from(&adapter.limits());
        return Ok((wgpu::Features::empty(), limits));
    }
    require!(wanted.is_empty(), "WGFORMER_LIMITS must be `webgpu` or unset, and is {wanted:?}");
    let mut useful = FEATURES.iter().fold(wgpu::Features::empty(), |all, (flag, _)| all | *flag);
    // lavapipe 26.2 lists cooperative matrices at any vector width, but has them only with subgroups
    // of 8. With 4, wgpu panics as it opens the device; with 16, the driver crashes on the shader.
    let info = adapter.get_info();
    if info.name.starts_with("llvmpipe") && info.subgroup_max_size != 8 {
        useful.remove(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    }
    Ok((adapter.features() & useful, adapter.limits()))
}

/// Whether `WGFORMER_MOCK_DEVICE` says that the driver compiles shaders and computes nothing.
pub(super) fn is_mock() -> Result<bool> {
    let value = std::env::var_os("WGFORMER_MOCK_DEVICE").unwrap_or_default();
    require!(
        value.is_empty() || value == "0" || value == "1",
        "WGFORMER_MOCK_DEVICE must be 1, 0 or unset, and is {value:?}"
    );
    Ok(value == "1")
}

impl Adapter {
    /// Describes a discrete card that can run every shader variant.
    pub(crate) fn with_every_feature() -> Self {
        Self {
            name: "a GPU".into(),
            backend: "vulkan".into(),
            kind: AdapterKind::Discrete,
            driver: String::new(),
            features: FEATURES.map(|(_, name)| name.into()).into(),
            cooperative_matrix_sides: vec![8, 16],
            subgroup_sizes: [32, 64],
            max_binding_bytes: 1 << 30,
            max_shared_bytes: 32 << 10,
            max_workgroup_threads: 1024,
            memory_budget_bytes: None,
            has_matrix_units: true,
            compiler: String::new(),
            pci_ids: [0; 2],
        }
    }

    pub(crate) fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|name| name == feature)
    }
}

/// An open device may have fewer features and lower limits than its adapter.
pub(super) fn describe(
    adapter: &wgpu::Adapter,
    features: wgpu::Features,
    limits: wgpu::Limits,
) -> Adapter {
    use wgpu::CooperativeScalarType::{F16, F32};
    let info = adapter.get_info();
    let has_matrices = features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    let features = FEATURES.into_iter().filter(|(flag, _)| features.contains(*flag));
    let matrices = adapter.cooperative_matrix_properties().into_iter().filter(|matrix| {
        has_matrices
            && (matrix.ab_type, matrix.cr_type) == (F16, F32)
            && [matrix.n_size, matrix.k_size] == [matrix.m_size; 2]
            && !matrix.saturating_accumulation
    });
    let after_naga = match info.backend {
        wgpu::Backend::Dx12 if uses_fxc(adapter) => " and FXC",
        wgpu::Backend::Dx12 => " and DXC",
        _ => "",
    };
    Adapter {
        has_matrix_units: has_matrix_units(&info),
        compiler: format!("naga {NAGA_VERSION}{after_naga}"),
        pci_ids: [info.vendor, info.device],
        name: info.name,
        backend: info.backend.to_str().into(),
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
            wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
            wgpu::DeviceType::Cpu => AdapterKind::Software,
        },
        driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
        features: features.map(|(_, name)| name.into()).collect(),
        cooperative_matrix_sides: matrices.map(|matrix| matrix.m_size).collect(),
        subgroup_sizes: [info.subgroup_min_size, info.subgroup_max_size],
        max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        max_shared_bytes: limits.max_compute_workgroup_storage_size,
        max_workgroup_threads: limits.max_compute_invocations_per_workgroup,
        #[cfg(not(target_family = "wasm"))]
        memory_budget_bytes: super::video_memory::budget(adapter),
        #[cfg(target_family = "wasm")]
        memory_budget_bytes: None,
    }
}

/// wgpu compiles for DX12 with DXC where it finds that, and otherwise with Windows's own FXC. It
/// does not say which, but FXC knows no subgroups.
fn uses_fxc(adapter: &wgpu::Adapter) -> bool {
    adapter.get_info().backend == wgpu::Backend::Dx12
        && !adapter.features().contains(wgpu::Features::SUBGROUP)
}

pub(super) fn warn_of_fxc(adapter: &wgpu::Adapter) {
    if uses_fxc(adapter) {
        log::warn!(
            "without DXC, DX12 compiles shaders slowly and has no f16 or subgroups; put \
             dxcompiler.dll (1.8.2502 or later, from \
             https://github.com/microsoft/DirectXShaderCompiler/releases) beside this program"
        );
    }
}

fn no_adapter() -> Error {
    let remedy = if cfg!(target_os = "windows") {
        "Install your card's driver from AMD, Intel or NVIDIA. If an old dxcompiler.dll is on the \
         PATH, set WGPU_DX12_COMPILER=fxc."
    } else if cfg!(target_family = "wasm") {
        "Use a browser with WebGPU, on a page from HTTPS or localhost."
    } else if cfg!(target_os = "macos") {
        "wgformer needs Metal, which some virtual machines lack."
    } else {
        "Install a Vulkan driver: `apt install mesa-vulkan-drivers libvulkan1` (Debian, Ubuntu), \
         `dnf install mesa-vulkan-drivers vulkan-loader` (Fedora), or NVIDIA's own. Mesa includes \
         a software adapter that needs no GPU."
    };
    Error::NoAdapter(format!("no GPU adapter was found. {remedy}{}", narrowing_variables()))
}

/// A sentence for each environment variable that is set and may hide an adapter.
fn narrowing_variables() -> String {
    let variables = ["WGPU_BACKEND", "WGPU_DX12_COMPILER", "VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
    let sentences = variables.into_iter().filter_map(|variable| {
        let value = std::env::var(variable).ok()?;
        Some(format!(" {variable}={value} narrows the search; try without it."))
    });
    sentences.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_of_a_gpu_that_has_its_memory_comes_first() {
        let first = |entries: &[(u32, &str, Option<u64>)]| {
            let adapter = |&(device, backend, mebibytes): &(u32, &str, Option<u64>)| Adapter {
                backend: backend.into(),
                pci_ids: [0x1002, device],
                memory_budget_bytes: mebibytes.map(|mebibytes| mebibytes << 20),
                ..Adapter::with_every_feature()
            };
            let mut found: Vec<_> = entries.iter().map(adapter).zip(0..).collect();
            rank(&mut found);
            found[0].1
        };
        let small = (1, "vulkan", Some(204));
        assert_eq!(first(&[small, (2, "vulkan", Some(900)), (1, "dx12", Some(6_500))]), 2);
        assert_eq!(first(&[small, (2, "dx12", Some(6_500))]), 0);
        assert_eq!(first(&[small, (1, "dx12", None)]), 0);
        assert_eq!(first(&[(1, "vulkan", Some(3_200)), (1, "dx12", Some(3_300))]), 0);
    }

    #[test]
    fn the_compilers_version_is_the_locked_one() {
        let lock_file = include_str!("../../Cargo.lock").replace('\r', "");
        assert!(lock_file.contains(&format!("name = \"naga\"\nversion = \"{NAGA_VERSION}\"")));
    }
}
