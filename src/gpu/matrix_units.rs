//! Which GPUs really have matrix units.
//!
//! An adapter's claim is not enough. AMD's own driver offers cooperative matrices on every GPU, and
//! wgpu offers them on Intel Macs. Where the hardware lacks them they are slow, or wrong.

const AMD: u32 = 0x1002;
const NVIDIA: u32 = 0x10de;

/// An architecture that is not listed can still use them, if they are forced or win in tuning.
pub(super) fn has_matrix_units(info: &wgpu::AdapterInfo) -> bool {
    match (info.backend, info.vendor, info.device) {
        (wgpu::Backend::Metal, ..) => info.name.starts_with("Apple M"),
        // Mesa's driver offers them only from RDNA 3 on.
        (_, AMD, _) if info.driver == "radv" => true,
        // The cards of RDNA 3 and RDNA 4.
        (_, AMD, 0x7440..=0x749f | 0x7550..=0x759f) => true,
        // The integrated GPUs of RDNA 3 and RDNA 3.5.
        (_, AMD, 0x1114 | 0x150e | 0x1586 | 0x15bf | 0x15c8) => true,
        // TU117 and TU116, as in the GTX 1650 and 1660, are the Turing chips without tensor cores.
        (_, NVIDIA, 0x1f80..=0x1fff | 0x2180..=0x21ff) => false,
        // Volta and later.
        (_, NVIDIA, 0x1d80..) => true,
        _ => false,
    }
}

#[test]
fn only_known_architectures_have_matrix_units() {
    use wgpu::Backend::{Metal, Vulkan};
    let mut info = wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, Vulkan);
    for (name, backend, vendor, device, driver, expected) in [
        ("AMD Radeon RX 6800", Vulkan, AMD, 0x73bf, "AMD proprietary driver", false),
        ("AMD Radeon RX 6500 XT", Vulkan, AMD, 0x743f, "AMD proprietary driver", false),
        ("AMD Radeon RX 7900 XTX", Vulkan, AMD, 0x744c, "AMD proprietary driver", true),
        ("AMD Radeon RX 9070 XT", Vulkan, AMD, 0x7550, "AMD proprietary driver", true),
        ("AMD Radeon Graphics (RADV GFX1201)", Vulkan, AMD, 0, "radv", true),
        ("NVIDIA GeForce GTX 1660", Vulkan, NVIDIA, 0x2184, "NVIDIA", false),
        ("NVIDIA GeForce RTX 3060", Vulkan, NVIDIA, 0x2503, "NVIDIA", true),
        ("Apple M2", Metal, 0, 0, "", true),
        ("Apple Paravirtual device", Metal, 0, 0, "", false),
        ("AMD Radeon Pro 5500M", Metal, AMD, 0, "", false),
        ("Intel(R) UHD Graphics 630", Metal, 0, 0, "", false),
    ] {
        info = wgpu::AdapterInfo {
            name: name.into(),
            backend,
            vendor,
            device,
            driver: driver.into(),
            ..info
        };
        assert_eq!(has_matrix_units(&info), expected, "{name}");
    }
}
