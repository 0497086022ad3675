name: Conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  backends:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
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
      - name: Install Sandgate
        run: |
          make .venv/.dev
          mkdir -p .tools/bin
          cp "$(command -v node)" .tools/bin/

      - name: Install what the Linux backends need
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap busybox-static fuse3 ripgrep
          # AppArmor keeps user namespaces from ordinary users on these runners.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: bubblewrap, Landlock and Docker
        if: runner.os == 'Linux'
        env:
          SANDGATE_TEST_DOCKER_HOST: unix:///var/run/docker.sock
        run: .venv/bin/pytest tests/native/backends/conformance tests/native/backends/docker

      - name: Seatbelt
        if: runner.os == 'macOS'
        run: .venv/bin/pytest tests/native/backends/conformance tests/unit/backends/seatbelt
