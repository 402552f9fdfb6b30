name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    # Ubuntu 24.04's own MPICH starts separate jobs of one rank each.
    container:
      # The instruction budgets are for this version of Rust.
      image: rust:1.95-bookworm
      options: --shm-size 1g --init
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # The checkout belongs to another user than the container's.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # scripts/derive-versions reads two libraries from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  containers:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        library: [openmpi-apt, mpich-apt, intel-2021.17]
    steps:
      - uses: actions/checkout@v4
      - run: containers/run ${{ matrix.library }}

  cluster:
    runs-on: ubuntu-24.04
    container:
      image: rust:1-bookworm
      options: --shm-size 1g --init --privileged
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        library: [openmpi-apt, mpich-apt]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/matrix --cluster ${{ matrix.library }}
