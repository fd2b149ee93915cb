library(testthat)
library(SpaceFlowR)

test_check("SpaceFlowR")
