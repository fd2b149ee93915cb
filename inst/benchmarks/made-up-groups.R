# made-up-groups.R RESULT: the p-values of expression between random halves of simulated patients, who differ in every
# gene and in their depth.
library(SpaceFlowR)

set.seed(1)
study <- SimulateTissue(10000, 500, 4, "list", n.samples = 10)
patient <- as.integer(study$sample)
levels <- matrix(exp(stats::rnorm(5000, sd = 0.3)), 500) * rep(stats::runif(10, 0.3, 1), each = 500)
means <- as.matrix(study$counts) * levels[, patient]
counts <- array(stats::rpois(length(means), means), dim(means), dimnames(means))
p <- replicate(10, simplify = FALSE, TestConditions(
  counts, patient %in% sample(10, 5), "expression",
  replicate.by = patient, group.by = study$truth, verbose = FALSE
)$p_val)
saveRDS(unlist(p), commandArgs(trailingOnly = TRUE))
