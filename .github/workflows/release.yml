# Builds the wheels and the source distribution, and runs the main job with each. A tag such as v0.2.0 also publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        # One wheel serves every Python from 3.10 on.
        include:
          - {name: linux-x86_64, runner: ubuntu-24.04}
          - {name: linux-aarch64, runner: ubuntu-24.04-arm}
          - {name: macos-x86_64, runner: macos-15-intel}
          - {name: macos-aarch64, runner: macos-15}
          - {name: windows-x86_64, runner: windows-2025}
          - {name: sdist, runner: ubuntu-24.04}
    env:
      # Lets the TLS library build on Windows with no assembler installed.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          command: ${{ matrix.name == 'sdist' && 'sdist' || 'build' }}
          args: ${{ matrix.name == 'sdist' && '--out dist' || '--out dist --release --locked' }}
          manylinux: "2_28"
          rust-toolchain: stable
      - name: Install it, and run the main job
        run: |
          python -m pip install dist/*
          python scripts/try_release.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version
        run: test -f "dist/samefit-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
