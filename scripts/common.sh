# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=${CARGO_TARGET_DIR:-target}
wgformer=$target/release/wgformer

# Mesa complains on every start where there is no desktop to have set this.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}

install_debian_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Needs the built binary. Off Debian, its own message names what to install.
ensure_gpu_driver() {
    "$wgformer" devices > /dev/null 2>&1 && return
    if command -v apt-get > /dev/null; then
        echo "No GPU driver was found. Installing Mesa's: mesa-vulkan-drivers and libvulkan1." >&2
        install_debian_packages mesa-vulkan-drivers libvulkan1
    fi
    "$wgformer" devices > /dev/null
}
