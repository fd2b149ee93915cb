#!/usr/bin/env bash
# build.sh FOLDER: builds the source tarball, with its vignettes and without crates, into a new FOLDER.
set -euo pipefail
source=$PWD
rm -rf "$1"
mkdir -p "$1"
cd "$1"
R CMD build "$source"
