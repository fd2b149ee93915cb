#!/usr/bin/env bash
# with-r.sh "PACKAGES" COMMAND: runs COMMAND with Rust, and with an R that has the package's imports and PACKAGES.
# OWN_R=no passes over the user's own R.
set -euo pipefail
read -ra packages <<<"cli ggplot2 Matrix rlang $1"

PATH=$PATH:$HOME/.cargo/bin
# An installation can do with 1.85, through `src/older-rustc.sh`. cargo on its own cannot.
needed=88
found=$(rustc --version 2>/dev/null | cut -d. -f2) || found=0
if [ "$found" -lt "$needed" ]; then
  [ -x "$CACHE/rust/bin/cargo" ] || tools/conda.sh "$CACHE/rust" "rust>=1.$needed"
  PATH=$CACHE/rust/bin:$PATH
fi

# As `configure` chooses them, so that the tests share the package's crates.
[ "$(rustc --version | cut -d. -f2)" -lt 89 ] || export RUST_FEATURES="--features avx512"

mkdir -p build/library
own=$CACHE/library-$(Rscript -e 'cat(format(getRversion()[, 1:2]), basename(dirname(dirname(R.home()))), sep = "-")' 2>/dev/null) || own=
if [ "${OWN_R:-yes}" = yes ] && [ -n "$own" ] && Rscript tools/install_missing.R "$own" "${packages[@]}"; then
  export R_LIBS=$PWD/build/library:$own${R_LIBS:+:$R_LIBS}
else
  missing=()
  for package in "${packages[@]}"; do
    [ -d "$CACHE/conda/lib/R/library/$package" ] || missing+=("r-$(tr '[:upper:]' '[:lower:]' <<<"$package")")
  done
  [ ${#missing[@]} -eq 0 ] || tools/conda.sh "$CACHE/conda" r-base=4.5 "${missing[@]}"
  # Packages built for another R must stay out of sight.
  export PATH=$CACHE/conda/bin:$PATH R_LIBS=$PWD/build/library R_LIBS_USER=NULL
fi
exec bash -c "$2"
