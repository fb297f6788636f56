name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The tests need Debian 12's packages, and the right to mount and to start containers.
    container:
      image: golang:1.26-bookworm
      options: --privileged --cgroupns=host --volume /tmp --volume /var/tmp
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: mamba-org/setup-micromamba@v1
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: make packages
      - uses: actions/upload-artifact@v4
        with: {name: packages, path: dist}
