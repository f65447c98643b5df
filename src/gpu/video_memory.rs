//! Finds an adapter's memory budget. wgpu does not report video memory, so this queries each back
//! end directly.

use wgpu::hal::api;

/// The sizes that a back end reports, in bytes.
#[derive(Clone, Copy)]
struct VideoMemory {
    total: u64,
    /// What this process could allocate now, given what other programs are using.
    available: u64,
}

impl VideoMemory {
    /// Four fifths of the card, which leaves room for the desktop and the driver. On a busy card it
    /// is 90% of what is available. It is rounded down to tenths of the card, because the budget
    /// decides how batches are split, and should not change with every window that opens.
    fn budget(self) -> u64 {
        const MIB: u64 = 1 << 20;
        let tenths = (9 * self.available / self.total).min(8);
        self.total * tenths / 10 / MIB * MIB
    }
}

/// The memory budget in bytes, if the back end reports its memory.
pub(super) fn budget(adapter: &wgpu::Adapter) -> Option<u64> {
    let info = adapter.get_info();
    let mut memory = match info.backend {
        #[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
        wgpu::Backend::Vulkan => ask_vulkan(adapter)?,
        #[cfg(target_vendor = "apple")]
        wgpu::Backend::Metal => ask_metal(adapter)?,
        #[cfg(windows)]
        wgpu::Backend::Dx12 => ask_dx12(adapter)?,
        _ => return None,
    };
    if info.device_type == wgpu::DeviceType::Cpu {
        // SwiftShader and older lavapipes allocate from the host, and report 2 GiB however much it
        // has.
        if memory.total <= 2 << 30 {
            return None;
        }
        // The host's free memory changes by the second.
        memory.available = memory.total;
    }
    (memory.total > 0).then(|| memory.budget())
}

#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
fn ask_vulkan(adapter: &wgpu::Adapter) -> Option<VideoMemory> {
    use ash::vk;
    // SAFETY: the handle is only read, and only while `adapter` keeps it alive.
    let adapter = unsafe { adapter.as_hal::<api::Vulkan>() }?;
    let (shared, card) = (adapter.shared_instance(), adapter.raw_physical_device());
    let (instance, capabilities) = (shared.raw_instance(), adapter.physical_device_capabilities());
    // SAFETY: `card` is one of this instance's devices.
    let layout = unsafe { instance.get_physical_device_memory_properties(card) };
    // wgpu's allocator puts buffers in the first type that is local to the device.
    let is_local = |each: &&vk::MemoryType| {
        each.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
    };
    let heap = layout.memory_types_as_slice().iter().find(is_local)?.heap_index as usize;
    let total = layout.memory_heaps[heap].size;

    let version = shared.instance_api_version().min(capabilities.properties().api_version);
    if version < vk::API_VERSION_1_1 || !capabilities.supports_extension(vk::EXT_MEMORY_BUDGET_NAME)
    {
        return Some(VideoMemory { total, available: total });
    }
    let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut question = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
    // SAFETY: Vulkan 1.1 has this function, and the device has the extension that is asked about.
    unsafe { instance.get_physical_device_memory_properties2(card, &mut question) };
    Some(VideoMemory { total, available: budgets.heap_budget[heap] })
}

#[cfg(target_vendor = "apple")]
fn ask_metal(adapter: &wgpu::Adapter) -> Option<VideoMemory> {
    use objc2_metal::MTLDevice;
    // SAFETY: the handle is only read, and only while `adapter` keeps it alive.
    let adapter = unsafe { adapter.as_hal::<api::Metal>() }?;
    let total = adapter.raw_device().recommendedMaxWorkingSetSize();
    Some(VideoMemory { total, available: total })
}

#[cfg(windows)]
fn ask_dx12(adapter: &wgpu::Adapter) -> Option<VideoMemory> {
    use windows::Win32::Graphics::Dxgi::DXGI_MEMORY_SEGMENT_GROUP_LOCAL;
    let is_discrete = adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
    // SAFETY: the handle is only read, and only while `adapter` keeps it alive.
    let adapter = unsafe { adapter.as_hal::<api::Dx12>() }?;
    let card = adapter.raw_adapter();
    let available = card.query_video_memory_info(DXGI_MEMORY_SEGMENT_GROUP_LOCAL).ok()?.Budget;
    // SAFETY: the call takes no argument, and only describes the adapter.
    let sizes = unsafe { card.GetDesc1() }.ok()?;
    let borrowed = if is_discrete { 0 } else { sizes.SharedSystemMemory };
    Some(VideoMemory { total: (sizes.DedicatedVideoMemory + borrowed) as u64, available })
}

#[cfg(test)]
mod tests {
    use super::VideoMemory;
    use crate::gpu::{Gpu, block_on};

    #[test]
    fn the_budget_is_steady_on_an_idle_card_and_shrinks_on_a_busy_one() {
        let of_8_gib = |available: u64| {
            VideoMemory { total: 8192 << 20, available: available << 20 }.budget() >> 20
        };
        assert_eq!([8192, 7900, 7300].map(of_8_gib), [6553; 3]);
        assert_eq!([7000, 4000, 3700, 500].map(of_8_gib), [5734, 3276, 3276, 0]);
    }

    #[test]
    fn the_budget_is_the_cards_unless_max_memory_is_set() {
        for (max_memory, card, budget, reason) in [
            (None, Some(6 << 30), 6 << 30, "can spare 6144.0 MiB"),
            (None, None, 4 << 30, "taken to have 4096.0 MiB"),
            (Some(7 << 30), Some(6 << 30), 7 << 30, "allows 7168.0 MiB"),
        ] {
            let mut gpu = block_on(Gpu::open(None, max_memory)).unwrap();
            gpu.adapter.memory_budget_bytes = card;
            gpu.require_memory("it", budget).unwrap();
            let refusal = gpu.require_memory("it", budget + 1).unwrap_err().to_string();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
