# Builds a release from its tag, and publishes the image, the chart and the binaries. CONTRIBUTING.md has the other steps.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0
jobs:
  binaries:
    strategy:
      matrix:
        include:
          # A binary that is built with an old C library also runs on older systems.
          - {runner: ubuntu-24.04, container: "rust:1.95-bullseye"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bullseye"}
          - {runner: macos-15, container: ""}
          - {runner: macos-15-intel, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/release/version "$GITHUB_REF_NAME"
      - run: .ci/release/binaries
      - uses: actions/upload-artifact@v7
        with: {name: "binaries-${{ matrix.runner }}", path: target/dist, if-no-files-found: error}

  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/release/image
      - uses: actions/upload-artifact@v7
        with: {name: "image-${{ matrix.runner }}", path: target/dist, if-no-files-found: error}

  publish:
    needs: [binaries, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: echo "IMAGE_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: .ci/release/packages
      - uses: actions/download-artifact@v8
        with: {path: target/dist, merge-multiple: true}
      - run: .ci/release/checksums
      - run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
          .ci/release/publish "$IMAGE_REPOSITORY" "$IMAGE_REPOSITORY/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
