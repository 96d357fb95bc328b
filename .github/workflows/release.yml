# Builds and tests the wheels. For a tag such as v0.3.0, it puts them in a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  linux-and-macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install 'cibuildwheel>=3.2' && cibuildwheel
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: wheelhouse/*.whl

  # Cross-compiled, so that these are built as the wheel that CI runs under Wine is.
  windows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          sudo apt-get update
          sudo apt-get install -y clang-19 lld-19 g++-mingw-w64-x86-64-posix
          for version in 3.11 3.12 3.13 3.14; do scripts/windows/wheel "$version"; done
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/*.whl

  test-windows:
    needs: windows
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          name: windows
          path: dist
      - run: |
          version=${{ matrix.python }}
          wheel=$(echo dist/*-"cp${version/./}"-*.whl)
          pip install "${wheel}[serve,train]" hypothesis pytest pytest-timeout
          pytest tests/files tests/system/test_system.py
          python scripts/try_commands.py

  release:
    if: github.ref_type == 'tag'
    needs: [sdist, linux-and-macos, test-windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
