#!/bin/sh
# older-rustc.sh RUSTC ARGUMENT...: how cargo runs Rust 1.85 and 1.86.
#
# candle calls `is_multiple_of`. Those compilers have it, exactly as 1.87 made it stable, but behind a switch. It is
# turned on for candle alone. The last candle without it lacks CUDA 13, and builds its matrix library twice.
case "${CARGO_PKG_NAME:-}" in
candle-*) RUSTC_BOOTSTRAP=1 exec "$@" "-Zcrate-attr=feature(unsigned_is_multiple_of)" ;;
*) exec "$@" ;;
esac
