name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The snapshot of the public API depends on this version of rustdoc.
      - run: rustup toolchain install 1.95.0 --profile default && rustup default 1.95.0
      - run: .ci/upstream-crds target/upstream-crds
      - run: .ci/run
        env:
          CLUSTERPOOL_UPSTREAM_CRDS: ${{ github.workspace }}/target/upstream-crds
