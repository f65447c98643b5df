"""The chips whose drivers Mesa can run with no GPU, and how to run wgformer on one."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from capture import Capture, collect

LIBRARIES = "usr/lib/x86_64-linux-gnu"
# A run only compiles. One that takes this long is waiting for a result that never comes.
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Driver:
    manifest: str
    shim: str
    """The library that answers in place of the kernel's driver."""
    registers: str
    """The name of the statistic that counts a thread's registers."""
    spills: str
    scratch: str
    """The name of the statistic for scratch memory, which holds spills and large arrays."""


RADV = Driver("radeon_icd", "libamdgpu_noop_drm_shim.so", "VGPRs", "Spilled VGPRs", "Scratch size")
NVK = Driver(
    "nouveau_icd", "libnouveau_noop_drm_shim.so", "Number of GPRs", "Spills to memory", "SLM size"
)
HONEYKRISP = Driver("asahi_icd", "libasahi_noop_drm_shim.so", "GPRs", "Spills", "Scratch")


@dataclass(frozen=True)
class Chip:
    driver: Driver
    environment: dict[str, str]


CHIPS = {
    "navi21": Chip(RADV, {"AMDGPU_GPU_ID": "navi21"}),
    "navi31": Chip(RADV, {"AMDGPU_GPU_ID": "navi31"}),
    "gfx1201": Chip(RADV, {"AMDGPU_GPU_ID": "gfx1201"}),
    "nv176": Chip(NVK, {"NOUVEAU_CHIPSET": "176", "NVK_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}),
    "apple": Chip(HONEYKRISP, {}),
}

LIMITS = {"own": {}, "webgpu": {"WGFORMER_LIMITS": "webgpu"}}


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Runner:
    wgformer: Path
    mesa: Path
    """Where Debian's packages are unpacked."""
    layer: Path

    def run(self, chip: Chip, limits: str, arguments: list[str], folder: Path) -> Capture:
        folder.mkdir(parents=True)
        libraries = self.mesa / LIBRARIES
        # These drivers need a newer libc than the system's, and so the loader that came with it.
        loader = [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", str(libraries)]
        shim = ["--preload", f"{libraries}/{chip.driver.shim}"]
        command = [*loader, *shim, str(self.wgformer), *arguments]
        settings = {
            **chip.environment,
            **LIMITS[limits],
            "VK_DRIVER_FILES": f"{self.mesa}/usr/share/vulkan/icd.d/{chip.driver.manifest}.json",
            "VK_LAYER_PATH": str(self.layer),
            "VK_INSTANCE_LAYERS": "VK_LAYER_WGFORMER_capture",
            "VK_LOADER_LAYERS_DISABLE": "~implicit~",
            "CAPTURE_FOLDER": str(folder),
            "MESA_SHADER_CACHE_DISABLE": "true",
            "WGPU_BACKEND": "vulkan",
            "WGPU_DEBUG": "1",
            "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER": "1",
            "WGFORMER_MOCK_DEVICE": "1",
            # The user's own cache may hold variants that were tuned for a real card of this name.
            "WGFORMER_CACHE": str(folder / "cache"),
        }
        log = folder / "log.txt"
        log.write_text(f"wgformer {shlex.join(arguments)}\n")
        with log.open("a") as messages:
            try:
                done = subprocess.run(
                    command,
                    cwd=folder,
                    env=os.environ | settings,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=messages,
                    encoding="utf-8",
                    timeout=TIMEOUT_SECONDS,
                    check=True,
                )
            except subprocess.SubprocessError as error:
                raise RunFailed("failed") from error
        if not (folder / "dispatches.txt").exists():
            raise RunFailed("no capture")
        return collect(folder, done.stdout)
