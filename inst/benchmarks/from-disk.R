# from-disk.R RESULT [BINS...]: fits simulated bins of 2,000 genes from an HDF5 file, and then finds their markers.
library(SpaceFlowR)
# It cannot be loaded in a child first.
invisible(loadNamespace("HDF5Array"))
for (file in c("sections.R", "simulations.R")) source(system.file("benchmarks", file, package = "SpaceFlowR"))
arguments <- commandArgs(trailingOnly = TRUE)

# In 10x Genomics' format, a block at a time. A child process does it, so that its memory does not count.
write_tissue <- function(side, file) {
  set.seed(1)
  sink <- HDF5Array::TENxRealizationSink(
    c(2000L, as.integer(side^2)),
    type = "integer",
    filepath = file,
    group = "counts",
    level = 1
  )
  grid <- DelayedArray::RegularArrayGrid(dim(sink), c(2000L, as.integer(min(side^2, 5e5))))
  blocks <- lapply(seq_along(grid), function(block) {
    bins <- simulate_bins(side, 2000, 15, IRanges::start(grid[[block]])[2], dim(grid[[block]])[2])
    DelayedArray::write_block(sink, grid[[block]], methods::as(bins$counts, "SVT_SparseMatrix"))
    bins[c("coords", "label")]
  })
  DelayedArray::close(sink)
  list(
    coords = do.call(rbind, lapply(blocks, `[[`, "coords")),
    label = unlist(lapply(blocks, `[[`, "label")),
    n.domains = 8
  )
}

rows <- lapply(ceiling(sqrt(as.numeric(arguments[-1]))), function(side) {
  file <- tempfile(tmpdir = "build", fileext = ".h5")
  on.exit(unlink(file))
  section <- parallel::mccollect(parallel::mcparallel(write_tissue(side, file)))[[1]]
  if (inherits(section, "try-error")) stop(section)
  section$counts <- HDF5Array::TENxMatrix(file, "counts")
  fit <- cost_of(fit_section(section, RunSpaceFlow))
  markers <- cost_of(FindDomainMarkers(fit$value, counts = section$counts, verbose = FALSE))
  data.frame(bins = side^2, fit = fit[-1], markers = markers[-1], ARI = score(section, fit$value))
})
saveRDS(do.call(rbind, rows), arguments[1])
