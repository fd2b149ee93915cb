#!/usr/bin/env bash
# Packs the CUDA build with a cut-down copy of conda-forge's R, for a GPU host without R or a network.
set -euo pipefail
prefix=$CACHE/conda
stage=build/gpu-check/spaceflowr-gpu-check
archive=build/spaceflowr-gpu-check.tar.xz
rm -rf build/gpu-check
mkdir -p "$stage"/R/{bin,library} "$stage"/{lib,stubs}

cp -rL "$prefix"/lib/R/{etc,lib,modules,share} "$stage/R/"
cp -rL "$prefix/lib/R/bin/exec" "$stage/R/bin/"
for package in base compiler graphics grDevices grid methods stats tools utils lattice Matrix cli rlang; do
  cp -rL "$prefix/lib/R/library/$package" "$stage/R/library/"
done
cp -r build/library-cuda/SpaceFlowR "$stage/R/library/"
rm -rf "$stage"/R/library/*/{doc,help,html,po,tests} "$stage"/R/modules/{internet,R_X11,R_de}.so \
  "$stage/R/library/grDevices/libs/cairo.so"

# The environment's shared libraries that these need, found from where the originals lie.
(cd "$stage/R" && find . -type f \( -name '*.so' -o -path './bin/exec/R' \)) | while read -r file; do
  [ -e "$prefix/lib/R/$file" ] || continue
  ldd "$prefix/lib/R/$file"
done | awk -v prefix="$prefix/" 'index($3, prefix) == 1 && $1 !~ /^libR/ { print $1, $3 }' | sort -u -k 1,1 |
  while read -r name path; do cp -L "$path" "$stage/lib/$name"; done

# The toolkit's libraries are too large to carry. Its stubs let the package load on a host without them.
ldd "$stage/R/library/SpaceFlowR/libs/SpaceFlowR.so" | awk '$1 ~ /^lib(cublas|curand|nvrtc)/ { print $1, $3 }' |
  while read -r name path; do cp -L "$(dirname "$path")/stubs/${name%%.so*}.so" "$stage/stubs/$name"; done

cp tools/gpu-check/{run.sh,check.R,baseline.py} "$stage/"
tar -C build/gpu-check -c spaceflowr-gpu-check | xz -T0 >"$archive"
bytes=$(wc -c <"$archive")
echo "Wrote $archive ($((bytes / 1000000)) MB). Unpack it and run spaceflowr-gpu-check/run.sh."
[ "$bytes" -lt 60000000 ] || { echo "That is over the limit of 60 MB." >&2; exit 1; }
