name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # As root, so that the tests on loop devices, cgroups and launchers run too.
      - run: |
          sudo git config --global --add safe.directory "$PWD"
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" "CARGO_HOME=$HOME/.cargo" .ci/run

  oldest-rust:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: |
          oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install --profile minimal "$oldest"
          cargo "+$oldest" check --locked

  licences:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses
