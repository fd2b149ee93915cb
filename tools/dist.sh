#!/usr/bin/env bash
# Builds the release tarball into build/dist. The crates are added last, so that the vignettes reuse compiled ones.
set -euo pipefail
tools/build.sh build/dist
tarball=$(echo build/dist/SpaceFlowR_*.tar.gz)
tar -xzf "$tarball" -C build/dist
Rscript tools/vendor.R build/dist/SpaceFlowR
tar -czf "$tarball" -C build/dist SpaceFlowR
rm -r build/dist/SpaceFlowR

bytes=$(($(wc -c <"$tarball")))
echo "Wrote $tarball: $bytes bytes."
[ "$bytes" -lt 10000000 ] || { echo "That is over CRAN's limit of 10 MB." >&2; exit 1; }
