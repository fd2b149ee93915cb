#!/bin/sh
# cuda-driver.sh RUST_LIBRARY OUTPUT COMPILER...
#
# Builds a stand-in for NVIDIA's driver, so that a CUDA build also loads on a machine without one. It is an auxiliary
# filter: where libcuda.so.1 exists, the dynamic linker takes every function from there instead.
set -eu
library=$1
output=$2
shift 2
{
  echo 'int cuGetErrorString(int code, const char **text) { *text = "no NVIDIA driver is installed"; return 0; }'
  # 100 is CUDA_ERROR_NO_DEVICE.
  readelf --syms --wide "$library" |
    awk '$7 == "UND" && $8 ~ /^cu[A-Z]/ && $8 != "cuGetErrorString" { print "int " $8 "(void) { return 100; }" }' |
    sort -u
} | "$@" -x c - -shared -fPIC -Wl,--auxiliary=libcuda.so.1 -Wl,-soname,"$output" -o "$output"
