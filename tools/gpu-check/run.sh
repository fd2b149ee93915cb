#!/usr/bin/env bash
# run.sh [cuda|cpu]: compares a device with the CPU, then times it beside PyTorch Geometric.
# PYTHON names an interpreter that has PyTorch Geometric.
set -euo pipefail
cd "$(dirname "$0")"
export PYTHON=${PYTHON:-python3} HOST_LIBRARY_PATH=${LD_LIBRARY_PATH:-}

# The toolkit's libraries come from a CUDA installation or from PyTorch's wheels; the stubs go last.
wheels=$("$PYTHON" -c 'import glob, sys; print(":".join(f for p in sys.path for f in glob.glob(p + "/nvidia/*/lib")))')
system=$(PATH=$PATH:/sbin ldconfig -p | awk '/libcublas\.so/ { sub("/[^/]*$", "", $NF); printf "%s:", $NF }')
export LD_LIBRARY_PATH=$PWD/R/lib:$PWD/lib:$HOST_LIBRARY_PATH:${CUDA_HOME:-/usr/local/cuda}/lib64:$wheels:$system$PWD/stubs
export R_HOME=$PWD/R R_SHARE_DIR=$PWD/R/share R_DEFAULT_PACKAGES=methods,stats,utils R_LIBS= R_LIBS_USER=NULL TZ=UTC
exec R/bin/exec/R --no-echo --no-init-file --no-restore --file=check.R --args "${1:-cuda}"
