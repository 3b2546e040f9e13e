# Each job is one stage of .ci/run. GitHub has not run this workflow yet: only actionlint has checked it.
#
# Two stages are not here, and a maintainer runs them before a release:
#   captures  needs recordings of real machines, which are not in this repository.
#   sandbox   needs cgroup v1 or the hybrid layout, and GitHub's runners have only v2.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  # New vulnerabilities become known while the code stays the same.
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.stage }}
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, vulnerabilities, unit]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          # go.mod names the first 1.26, whose standard library lacks the later security fixes.
          go-version: "1.26"
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.stage == 'lint'
        with:
          init-shell: none
      - run: .ci/run ${{ matrix.stage }}

  # It downloads about 25 GB of ROCm, which is more disk than GitHub promises for a standard runner. The
  # repository variable INTEGRATION_RUNNER can name a larger one.
  integration:
    runs-on: ${{ vars.INTEGRATION_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 120
    container:
      image: golang:1.26-bookworm
      # The tests make namespaces and mounts, and boot systemd in a cgroup of its own.
      options: --privileged --init
    env:
      # The checkout belongs to another user than the container's, so git would refuse to describe it.
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run integration
