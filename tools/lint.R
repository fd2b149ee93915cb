# Lints every R file of the project, and fails on any finding.
# What the tests and benchmarks have in scope when they run.
library(SpaceFlowR)
library(testthat)
source("tests/testthat/helper.R")
source("inst/benchmarks/sections.R")

lints <- lintr::lint_dir(".", exclusions = list("build"))
print(lints)
quit(status = as.integer(length(lints) > 0))
