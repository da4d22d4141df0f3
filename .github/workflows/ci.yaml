name: CI
on:
  push:
    branches: [main]
  pull_request:
  # Advisories come out whether or not the code changes.
  schedule:
    - cron: "17 5 * * 1"
permissions:
  contents: read
env:
  RUSTUP_TOOLCHAIN: 1.95.0
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          # The check of compatibility builds the last release's examples.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: .ci/upstream-crds target/upstream-crds
      - run: .ci/run
        env:
          CLUSTERPOOL_UPSTREAM_CRDS: ${{ github.workspace }}/target/upstream-crds

  newest-kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      KUBEBUILDER_ASSETS: ${{ github.workspace }}/target/kubernetes
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: |
          version=$(curl --fail --silent --location https://dl.k8s.io/release/stable.txt)
          for program in kube-apiserver kube-controller-manager kube-scheduler kubectl; do
            curl --fail --silent --location --create-dirs --output "$KUBEBUILDER_ASSETS/$program" \
              "https://dl.k8s.io/release/$version/bin/linux/amd64/$program"
          done
          chmod +x "$KUBEBUILDER_ASSETS"/*
      - run: cargo test --workspace --test suite

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --locked check advisories
