# Builds what a release consists of, and attaches it to a draft. A person publishes it: see CONTRIBUTING.md.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0
jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/release/version "$GITHUB_REF_NAME"
      - run: .ci/release/binaries
      - uses: actions/upload-artifact@v4
        with: {name: "binaries-${{ matrix.runner }}", path: target/dist, if-no-files-found: error}

  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/release/image
      - uses: actions/upload-artifact@v4
        with: {name: "image-${{ matrix.runner }}", path: target/dist, if-no-files-found: error}

  draft:
    needs: [build, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/release/packages
      - uses: actions/download-artifact@v4
        with: {path: target/dist, merge-multiple: true}
      - run: .ci/release/checksums
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
