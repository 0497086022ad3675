name: Native tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  backends:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      SANDGATE_REQUIRE_NATIVE: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"

      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - name: Set up Linux
        if: runner.os == 'Linux'
        run: |
          make setup
          # AppArmor keeps user namespaces from ordinary users on these runners.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Set up macOS
        if: runner.os == 'macOS'
        run: |
          brew install ripgrep
          make .tools/.agents

      - name: Doctor
        run: .venv/bin/sandgate doctor
      - name: bubblewrap, Landlock and Docker
        if: ${{ !cancelled() && runner.os == 'Linux' }}
        env:
          SANDGATE_TEST_DOCKER_HOST: unix:///var/run/docker.sock
        # Only root can mount the volume that ignores case.
        run: make test ARGS="tests/native --ignore tests/native/session/test_caseless_volume.py"
      # The other native tests need Linux's backends or its tools.
      - name: Seatbelt
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: >-
          .venv/bin/pytest tests/native/backends/conformance tests/native/backends/test_direct.py
          tests/unit/backends/seatbelt tests/unit/session/clients
