#!/usr/bin/env bash
# test-install.sh TARBALL: installs the package in both ways that users do, outside the checkout, and runs the
# README's example on each.
set -euo pipefail
export TARBALL CHECKOUT=$PWD
TARBALL=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
awk '/^```r$/ {inside = 1; next} inside && /^```$/ {exit} inside' README.md >"$scratch/readme.R"
grep -q RunSpaceFlow "$scratch/readme.R"
cd "$scratch"
mkdir tarball git cargo-home

run_example() {
  test -d "$1/SpaceFlowR"
  R_LIBS=$scratch/$1:${R_LIBS:-} Rscript readme.R
  test -s Rplots.pdf
  rm Rplots.pdf
  echo "Installed from $1, and ran the README's example."
}

# As from RStudio: Rust is only where rustup put it, and not on the PATH.
bare=$PATH
[ ! -x "$HOME/.cargo/bin/cargo" ] || bare=$(tr : '\n' <<<"$PATH" | grep -vF "$HOME/.cargo/bin" | paste -sd:)
env -u CARGO_TARGET_DIR PATH="$bare" CARGO_HOME="$scratch/cargo-home" CARGO_NET_OFFLINE=true \
  Rscript -e 'install.packages(Sys.getenv("TARBALL"), lib = "tarball", repos = NULL)'
# This fails if the build wrote there.
rmdir cargo-home
run_example tarball

# The last commit, with crates from the registry. Those already compiled in CARGO_TARGET_DIR are reused.
# Told no version, remotes would ask Bioconductor's server for one, though no dependency is fetched.
R_BIOC_VERSION=${R_BIOC_VERSION:-3.21} Rscript -e 'remotes::install_git(paste0("file://", Sys.getenv("CHECKOUT")),
  git = "external", lib = "git", dependencies = FALSE, force = TRUE)'
run_example git
