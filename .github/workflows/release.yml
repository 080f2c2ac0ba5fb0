name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  # Built once, so that every controller ships the same agents.
  agents:
    runs-on: ubuntu-24.04
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid wexec | sed 's/.*@//')"
      - name: Build the static agents
        run: |
          mkdir agents
          for architecture in x86_64 aarch64; do
            cargo xtask agent "$architecture"
            cp "target/agents/$architecture-unknown-linux-gnu/agent/wexec-agent" "agents/$architecture"
          done
      - uses: actions/upload-artifact@v5
        with:
          name: agents
          path: agents
          if-no-files-found: error

  # The committed components need no approval from users, so they must be what the sources give.
  modules:
    runs-on: ubuntu-24.04
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo xtask modules --check

  packages:
    needs: [agents, modules]
    strategy:
      matrix:
        # The container's glibc decides how old a system the packages run on.
        include:
          - name: linux-x86_64
            runner: ubuntu-24.04
            container: rust:1.95.0-bookworm
          - name: linux-aarch64
            runner: ubuntu-24.04-arm
            container: rust:1.95.0-bookworm
          - name: macos-aarch64
            runner: macos-15
            container: ""
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v6
        with:
          name: agents
          path: agents
      - run: cargo xtask dist --agents agents
      - uses: actions/upload-artifact@v5
        with:
          name: packages-${{ matrix.name }}
          path: target/packages
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: packages-*
          merge-multiple: true
      - name: Draft the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum wexec* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes wexec* SHA256SUMS
