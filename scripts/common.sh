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

fail() {
    echo "$*" >&2
    exit 1
}

# ensure_conda PREFIX FILE PACKAGE...: installs the packages, unless the prefix has that file.
ensure_conda() {
    [[ -e $1/$2 ]] && return
    command -v micromamba > /dev/null ||
        fail "This installs ${*:3} from conda-forge, and needs micromamba on the PATH."
    micromamba create --quiet --yes --prefix "$1" --override-channels -c conda-forge "${@:3}" >&2
}

ensure_debian() {
    local package status missing=()
    for package; do
        status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2> /dev/null || true)
        [[ $status == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} == 0)) || install_debian_packages "${missing[@]}"
}

# use_rust_for TARGET: sets `cargo` to a command that builds for it. That is rustup's where it can add
# the target, and otherwise conda-forge's. Its standard libraries need its own build of Rust, but not
# the C compiler that comes with that.
# shellcheck disable=SC2034
use_rust_for() {
    cargo=(cargo)
    [[ -d $(rustc --print target-libdir --target "$1") ]] && return
    rustup target add "$1" 2> /dev/null && return
    local rust
    rust=$(realpath -m "$target/tools/rust-$1")
    ensure_conda "$rust" "lib/rustlib/$1" --no-deps 'rust>=1.95' \
        "rust-std-$(uname -m)-unknown-linux-gnu" "rust-std-$1"
    cargo=(env PATH="$rust/bin:$PATH" cargo)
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
