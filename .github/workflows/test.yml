# Runs the tests on each system's software or virtual GPU, and builds the command for it.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Linux (lavapipe), system: ubuntu-24.04, backend: vulkan }
          - { name: Windows (WARP and DXC), system: windows-2025, backend: dx12, compiler: dxc }
          - { name: Windows (WARP and FXC), system: windows-2025, backend: dx12, compiler: fxc }
          - { name: macOS (Metal), system: macos-15, backend: metal }
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
      WGPU_DX12_COMPILER: ${{ matrix.compiler || 'auto' }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - name: Install DXC
        if: matrix.compiler == 'dxc'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd "$RUNNER_TEMP"
          gh release download v1.8.2502 --repo microsoft/DirectXShaderCompiler --pattern 'dxc_*.zip' --output dxc.zip
          7z x -odxc dxc.zip
          cygpath --windows "$PWD/dxc/bin/x64" >> "$GITHUB_PATH"
      # On Linux it installs Mesa's software adapter.
      - run: scripts/test

  binary:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # An older Ubuntu, so that the binary needs no recent glibc.
          - { target: x86_64-unknown-linux-gnu, system: ubuntu-22.04, program: wgformer }
          - { target: x86_64-pc-windows-msvc, system: windows-2025, program: wgformer.exe }
          - { target: aarch64-apple-darwin, system: macos-15, program: wgformer }
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: cargo check --locked --no-default-features
      - run: cargo build --release --locked
      # An archive keeps the program's permission to run, which an artifact drops.
      - run: |
          target/release/${{ matrix.program }} --version
          tar -czf wgformer-${{ matrix.target }}.tar.gz README.md LICENSE-* -C target/release ${{ matrix.program }}
      - uses: actions/upload-artifact@v4
        with:
          name: wgformer-${{ matrix.target }}
          path: wgformer-${{ matrix.target }}.tar.gz
          if-no-files-found: error
