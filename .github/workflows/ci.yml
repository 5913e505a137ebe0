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
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # As root, so that workers get users of their own. Without a mirror, tests of real data skip.
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run
        env:
          ECG_EDGEBENCH_MIRROR: ${{ vars.ECG_EDGEBENCH_MIRROR }}
