#!/usr/bin/env bash
# in-trixie.sh COMMAND [FOLDER...]: runs COMMAND in a Debian trixie folder, which has Bioconductor, an older Seurat, and
# the oldest Rust that the package supports.
# It sees the checkout and each FOLDER. Needs root, on Debian or a system like it.
set -euo pipefail
root=$CACHE/trixie
packages="r-base-core r-cran-seurat r-bioc-spatialexperiment r-cran-testthat r-cran-withr gcc g++ make libc6-dev rustc cargo"
packages+=" r-bioc-org.hs.eg.db r-bioc-go.db r-bioc-hdf5array r-bioc-dropletutils r-cran-hdf5r r-cran-sf"
packages+=" r-bioc-edger r-bioc-limma r-cran-dt r-bioc-bioccheck"
packages+=" r-cran-knitr r-cran-rmarkdown r-cran-magick r-cran-patchwork pandoc qpdf devscripts xz-utils"

if [ "$(cat "$root/installed" 2>/dev/null)" != "$packages" ]; then
  if [ ! -x "$root/usr/bin/apt-get" ] || [ -d "$root/debootstrap" ]; then
    command -v debootstrap >/dev/null || { apt-get update && apt-get install -y debootstrap; }
    mirror=$(awk '/^URIs:/ {print $2; exit}' /etc/apt/sources.list.d/debian.sources 2>/dev/null || true)
    mkdir -p "$root"
    debootstrap --variant=minbase trixie "$root" ${mirror:+"$mirror"}
  fi
  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  chroot "$root" sh -c "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages"
  echo "$packages" >"$root/installed"
fi

cargo fetch --locked --manifest-path src/rust/Cargo.toml
target=$PWD/build/target-trixie
cargo_home=${CARGO_HOME:-$HOME/.cargo}

# The mounts exist only in the new namespace, and end with it.
unshare --mount bash -ec '
  root=$1 command=$2 cargo_home=$3 target=$4
  for folder in /dev /proc "$PWD" "$cargo_home" "${@:5}"; do
    mkdir -p "$root$folder"
    mount --rbind "$folder" "$root$folder"
  done
  exec chroot "$root" env -i --chdir="$PWD" HOME=/root LANG=C.UTF-8 PATH=/usr/bin \
    CARGO_HOME="$cargo_home" CARGO_TARGET_DIR="$target" CARGO_NET_OFFLINE=true \
    R_LIBS="$PWD/build/library-trixie" bash -c "$command"
' in-trixie "$root" "$1" "$cargo_home" "$target" "${@:2}"
