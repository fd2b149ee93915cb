#!/usr/bin/env bash
# Runs the core's tests as 64-bit ARM code under qemu, and compares a fit with this machine's. Apple's processors take
# that SIMD path. Needs rustup and root, on Debian for x86-64.
set -euo pipefail
target=aarch64-unknown-linux-gnu
if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-g++ >/dev/null; then
  apt-get update && apt-get install -y qemu-user g++-aarch64-linux-gnu
fi
rustup target add $target

core=(--release --locked --manifest-path src/rust/Cargo.toml -p spaceflow-core)
on_arm() {
  CARGO_TARGET_DIR=$CARGO_TARGET_DIR-arm CXX=aarch64-linux-gnu-g++ \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
    cargo "$@" "${core[@]}" --target $target
}

on_arm test --lib
on_arm run --example fit >build/fit-arm.txt
cargo run "${core[@]}" --example fit >build/fit-x86.txt
paste build/fit-x86.txt build/fit-arm.txt | awk '
  { same += $1 == $3; gap += ($2 > $4 ? $2 - $4 : $4 - $2) }
  END {
    printf "%.2f%% of %d cells have the same domain, and their pSM differs by %.5f on average.\n", 100 * same / NR, NR, gap / NR
    exit !(NR > 0 && same >= 0.99 * NR && gap <= 0.01 * NR)
  }'
