# R CMD check, and a binary package that installs without Rust, on each system.
name: check

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    env:
      GITHUB_PAT: ${{ secrets.GITHUB_TOKEN }}
      # The check and the binary then share one build of the crates.
      CARGO_TARGET_DIR: ${{ github.workspace }}/build/target
    steps:
      - uses: actions/checkout@v4
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - name: Add the Rust target that Rtools links with
        if: runner.os == 'Windows'
        run: rustup target add x86_64-pc-windows-gnu
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck, any::pkgbuild
      - uses: r-lib/actions/check-r-package@v2
        with:
          check-dir: '"build/check"'
      - name: Build the binary package
        shell: Rscript {0}
        run: |
          dir.create("build/binary", recursive = TRUE)
          pkgbuild::build(dest_path = "build/binary", binary = TRUE)
      - uses: actions/upload-artifact@v4
        with:
          name: SpaceFlowR-${{ matrix.os }}
          path: build/binary/
          if-no-files-found: error
