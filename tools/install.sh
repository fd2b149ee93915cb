#!/usr/bin/env bash
# install.sh LIBRARY: builds the package into LIBRARY. Cargo rebuilds only what has changed.
set -euo pipefail
mkdir -p "$1"
R CMD INSTALL --preclean --clean --library="$1" .
