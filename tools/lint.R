# Lints every R file of the project, and fails on any finding.
# What the tests and benchmarks have in scope when they run.
library(SpaceFlowR)
library(testthat)
for (helper in Sys.glob("tests/testthat/helper*.R")) source(helper)
source("inst/benchmarks/tables.R")

lints <- lintr::lint_dir(".", exclusions = list("build"))
print(lints)
quit(status = as.integer(length(lints) > 0))
