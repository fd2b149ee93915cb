#!/usr/bin/env bash
# Builds the package with CUDA into build/library-cuda. It needs no GPU.
set -euo pipefail
if ! command -v nvcc >/dev/null; then
  toolkit=$CACHE/cuda
  [ -x "$toolkit/bin/nvcc" ] || tools/conda.sh "$toolkit" cuda-version=13.0 cuda-nvcc-impl cuda-nvcc-tools \
    cuda-cudart-dev cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev
  export PATH=$PATH:$toolkit/bin
fi
export SPACEFLOWR_CUDA=1 CARGO_TARGET_DIR=$CARGO_TARGET_DIR-cuda
tools/install.sh build/library-cuda
# Where cargo puts it differs between its versions.
ptx=$(find "$CARGO_TARGET_DIR/release/build" -name kernels.ptx -exec ls -t {} + | head -n 1)
written=$(grep -c '^KERNEL(' src/rust/core/src/embed/nn/gpu/kernels.cu)
compiled=$(grep -c '\.entry ' "$ptx")
echo "Compiled $compiled of $written kernels."
[ "$compiled" -eq "$written" ]
# `make lint` cannot see the code that needs nvcc.
prefix=$(dirname "$(dirname "$(command -v nvcc)")")
[ -n "${CUDA_HOME:-}" ] || CUDA_HOME=$(dirname "$(dirname "$(find -L "$prefix" -path '*/include/cuda.h' -print -quit)")")
export CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-80} CUDA_HOME CUDA_PATH=$CUDA_HOME PATH=$PATH:$prefix/nvvm/bin
cargo clippy --release --locked --features cuda --manifest-path src/rust/Cargo.toml --workspace -- -D warnings
