# The guide's Slurm plan must give the results of one process.
library(SpaceFlowR)
study <- SimulateTissue(n.cells = 2000, n.genes = 200, n.domains = 4, n.samples = 2, as = "list")
run <- function(step, ...) step(study$counts, ..., coords = study$coords, sample.by = study$sample, verbose = FALSE)
model <- GetModel(run(RunSpaceFlow, 4))
results <- function() {
  lapply(list(run(PredictDomains, model), run(RunSpaceFlow, 4, joint = FALSE)), `[`, c("domain", "psm", "embedding"))
}

here <- results()
resources <- list(mincpus = 8, mem = "16G", time = "1:00:00")
future::plan(future.batchtools::batchtools_slurm, resources = resources)
stopifnot(identical(results(), here))
