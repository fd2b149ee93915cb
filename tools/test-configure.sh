#!/usr/bin/env bash
# Runs configure in a scratch copy, with stand-ins for Rust, and checks what it says and writes.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{bin,src/rust}
cp configure configure.win "$scratch"
cp src/Makevars.in "$scratch/src"
cp src/rust/Cargo.toml "$scratch/src/rust"
cd "$scratch"
for command in sh sed cut tr uname dirname mkdir; do ln -s "$(command -v $command)" bin/; done

stand_in() {
  rm -f "bin/$1"
  printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
  chmod +x "bin/$1"
}

# expect SCRIPT STATUS PATTERN [VARIABLE=VALUE...]: the pattern is looked for in the output and in the file that was written.
passed=0
expect() {
  local status=0
  rm -f src/Makevars src/Makevars.win
  env -i HOME="$scratch" PATH="$scratch/bin" "${@:4}" sh "$1" >output 2>&1 || status=$?
  if [ $status != "$2" ] || ! grep -rqE "$3" output src; then
    echo "$1 should end with status $2 and give '$3'. It ended with $status and said: $(cat output)" >&2
    exit 1
  fi
  passed=$((passed + 1))
}

expect configure 1 'needs Rust 1\.[0-9]+ or later, and cargo was not found.*rustup.rs'
stand_in cargo true
stand_in rustc false
expect configure 1 'rustup default stable'
stand_in rustc 'echo rustc 1.63.0'
expect configure 1 'found rustc 1.63.0.*rustup update'
stand_in rustc 'echo rustc 1.200.0'
expect configure.win 1 'rustup target add x86_64-pc-windows-gnu'
mkdir 'rustc 1.200.0'
expect configure.win 0 '^RUST_LIBRARY = rust/target/x86_64-pc-windows-gnu/release/'

# Rust where rustup puts it, and not on the PATH: cargo must still find rustc when make runs it.
mkdir -p .cargo/bin
stand_in cargo 'echo "built by $(rustc) and $CC"'
mv bin/cargo bin/rustc .cargo/bin/
expect configure 0 'Using rustc'
built=$(env -i PATH="$scratch/bin" "$(command -v make)" --silent -C src -f Makevars rust CC='clang -arch x' 2>&1 || true)
[ "$built" = 'built by rustc 1.200.0 and clang -arch x' ] || { echo "make without Rust on the PATH: $built" >&2; exit 1; }
passed=$((passed + 1))

stand_in nvcc true
expect configure 1 'no include/cuda.h.*CUDA_HOME' SPACEFLOWR_CUDA=1
mkdir -p targets/x86_64-linux/include
touch targets/x86_64-linux/include/cuda.h
expect configure 0 "CUDA_HOME='$scratch/targets/x86_64-linux'" SPACEFLOWR_CUDA=1
stand_in nvidia-smi 'echo 7.5'
expect configure 1 'this GPU has 75. Unset SPACEFLOWR_CUDA' SPACEFLOWR_CUDA=1

stand_in uname 'echo Darwin'
expect configure 0 'MACOSX_DEPLOYMENT_TARGET=13.0' MACOSX_DEPLOYMENT_TARGET=13.0
expect configure 0 '^PKG_LIBS = "[^"]*" *$'
echo "test result: $passed passed; 0 failed;"
