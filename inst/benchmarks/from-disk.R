# from-disk.R RESULT: fits one simulated tissue of 500 genes from HDF5 files, at 100,000 and at 5 million cells.
library(SpaceFlowR)
# It cannot be loaded in a child first.
invisible(loadNamespace("HDF5Array"))
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))

# Written by a child process, so that its memory does not count.
write_tissue <- function(cells, file) {
  tissue <- SimulateTissue(cells, 500, 8, "list", layout = "scattered", depth = 50)
  HDF5Array::writeTENxMatrix(tissue$counts, file, "counts", level = 1, verbose = FALSE)
  list(coords = unname(tissue$coords), label = tissue$truth, n.domains = 8)
}

rows <- lapply(c(1e5, 5e6), function(cells) {
  file <- tempfile(tmpdir = "build", fileext = ".h5")
  on.exit(unlink(file))
  section <- parallel::mccollect(parallel::mcparallel(write_tissue(cells, file)))[[1]]
  if (inherits(section, "try-error")) stop(section)
  section$counts <- HDF5Array::TENxMatrix(file, "counts")
  cost <- cost_of(fit_section(section, RunSpaceFlow))
  dataset <- list(counts = section$counts, cells = seq_len(cells))
  estimate <- SpaceFlowR:::estimate_bytes(dataset, cost$value$model$settings, NULL) / 2^20
  data.frame(cells, cost[-1], estimate, ARI = score(section, cost$value))
})
saveRDS(do.call(rbind, rows), commandArgs(trailingOnly = TRUE))
