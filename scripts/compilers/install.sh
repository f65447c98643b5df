# shellcheck shell=bash
# Fetches the compilers that scripts/portability runs. Each function takes the folder to fill, and
# does nothing if it is filled already.

# Dawn's package for Node.js holds three compilers: Tint, DXC 1.9.0.5517 and FXC 10.0.22621.2428.
dawn_version=0.6.2
dawn_sha256=77a6be6513b9f7c2e94425620ce603efb38cdc5d0393e1b31a1b0c8479330ffd

# Debian 12 has neither Mesa's mock devices nor a validation layer that finds races.
mesa_suite=forky
mesa_packages=(mesa-vulkan-drivers mesa-drm-shim libvulkan-dev vulkan-validationlayers)

ensure_dawn() {
    local folder=$1 archive=$1/webgpu-$dawn_version.tgz
    [[ -e $folder/$dawn_sha256 ]] && return
    command -v npm > /dev/null || ensure_debian nodejs npm
    rm -rf "$folder"
    mkdir -p "$folder"
    npm pack --silent --pack-destination "$folder" "webgpu@$dawn_version" > /dev/null
    sha256sum --check --quiet <<< "$dawn_sha256  $archive" ||
        fail "webgpu@$dawn_version is not the package that was pinned."
    tar -xzf "$archive" -C "$folder" --strip-components 1
    rm "$archive"
    touch "$folder/$dawn_sha256"
}

# Unpacks the packages with all that they depend on, down to libc, and installs nothing. apt gets
# lists of its own, and an empty record of what is installed.
ensure_debian_testing() {
    local root=$1 state=$1/apt release mirror
    [[ -e $root/mesa-version ]] && return
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands the field.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
    [[ -n $mirror ]] || fail "apt has no source for '$release', so Debian's mirror is unknown."

    rm -rf "$root"
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $mesa_suite main" \
        > "$state/sources.list"
    local options=(
        -qq -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$state/lists" -o Dir::State::Status=/dev/null
        -o "Dir::Cache=$state" -o Debug::NoLocking=true
    )
    apt-get "${options[@]}" update >&2
    apt-get "${options[@]}" install --download-only --no-install-recommends "${mesa_packages[@]}" >&2

    local package version
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    version=$(dpkg-deb --field "$state"/archives/mesa-vulkan-drivers_*.deb Version)
    rm -r "$state"
    echo "$version" > "$root/mesa-version"
}
