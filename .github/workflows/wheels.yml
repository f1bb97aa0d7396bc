name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      # It is one static file, so a copy in the checkout also runs in the Linux container.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ github.workspace }}/build/micromamba
          init-shell: none
      - run: pipx run 'cibuildwheel>=3,<4'
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl
