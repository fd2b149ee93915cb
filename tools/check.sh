#!/usr/bin/env bash
# check.sh TARBALL [OPTION...]: runs R CMD check --as-cran beside TARBALL, offline. A warning fails it.
set -euo pipefail
cd "$(dirname "$1")"
mkdir -p repository/src/contrib
: >repository/src/contrib/PACKAGES
repository=file://$PWD/repository
echo "options(repos = sapply(c('CRAN', 'BioCsoft', 'BioCann', 'BioCexp'), \(name) '$repository'))" >profile.R
R_PROFILE_USER=$PWD/profile.R R_CRAN_WEB=$repository R_CRAN_SRC=$repository \
  _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false \
  R CMD check --as-cran --no-manual "${@:2}" "$(basename "$1")"
! grep -E '^Status:.*(ERROR|WARNING)' SpaceFlowR.Rcheck/00check.log
