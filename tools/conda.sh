#!/usr/bin/env bash
# conda.sh PREFIX PACKAGE...: adds conda-forge packages to an environment, which it makes if need be.
set -euo pipefail
prefix=$1
shift
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "Cannot install $*. Install micromamba (or mamba, or conda), or install these yourself, and try again." >&2
  exit 1
}
action=create
[ -d "$prefix/conda-meta" ] && action=install
echo "Installing from conda-forge into $prefix: $*"
"$conda" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
