name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ci:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # As root, so that workers get users of their own. Without a mirror, tests of real data skip.
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run
        env:
          ECG_EDGEBENCH_MIRROR: ${{ vars.ECG_EDGEBENCH_MIRROR }}

  # Every test that `.ci/run` leaves out to keep within its time.
  thorough:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.12
            3.11
      - run: .ci/install-harbor "$RUNNER_TEMP/harbor"
      # The last -m counts.
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run
        env:
          ECG_EDGEBENCH_MIRROR: ${{ vars.ECG_EDGEBENCH_MIRROR }}
          ECG_EDGEBENCH_HARBOR: ${{ runner.temp }}/harbor
          PYTEST_ARGS: -m thorough
