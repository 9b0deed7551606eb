# Runs the journeys that are written for the lab's stand-in on real k3s releases. See docs/lab.md.
name: Journeys on k3s releases

on:
  workflow_dispatch:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  journeys:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # One journey builds a cluster with an earlier release, which it takes from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      # The lab takes kubectl from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run the journeys
        # Git refuses root a checkout that belongs to the runner's user.
        run: |
          sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
          sudo env "PATH=$PATH" CI=true K3S_LAB_KIND=release scripts/test journeys
