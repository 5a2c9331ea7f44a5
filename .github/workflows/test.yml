# Runs every check on Linux, and the portable tests on a Mac.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install --yes git-crypt lsof
      - run: .ci/run

  mac:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: brew install git-crypt
      - run: scripts/test-portable
