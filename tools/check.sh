#!/usr/bin/env bash
# Runs R CMD check on the source tarball, without needing CRAN or Bioconductor.
set -euo pipefail
source=$PWD
mkdir -p build/check/repository/src/contrib
cd build/check
: >repository/src/contrib/PACKAGES
echo "options(repos = sapply(c('CRAN', 'BioCsoft', 'BioCann', 'BioCexp'), \(name) 'file://$PWD/repository'))" >profile.R
rm -f ./*.tar.gz
R CMD build "$source"
R_PROFILE_USER=$PWD/profile.R _R_CHECK_FORCE_SUGGESTS_=false R CMD check --no-manual SpaceFlowR_*.tar.gz
