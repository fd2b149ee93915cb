test_that("an HDF5Array gives the results of the same counts in memory", {
  skip_if_not_installed("HDF5Array")
  two <- small_tissue(as = "list", n.samples = 2)
  counts <- rbind(two$counts, Blank_1 = 1)
  on_disk <- HDF5Array::writeHDF5Array(counts, withr::local_tempfile(), "counts", with.dimnames = TRUE)
  # Several blocks for each request.
  local_mocked_bindings(block_values = 15000, block_runs = 40)
  fit <- function(counts, ...) quick_matrix(counts, two$coords, sample.by = two$sample, n.domains = 3, ...)
  parts <- c("embedding", "domain", "psm")
  for (arguments in list(list(), list(recipe = "paper"), list(joint = FALSE))) {
    expect_identical(do.call(fit, c(list(on_disk), arguments))[parts], do.call(fit, c(list(counts), arguments))[parts])
  }
  fitted <- fit(counts)
  label <- function(counts) PredictDomains(counts, GetModel(fitted), coords = two$coords, sample.by = two$sample)[parts]
  expect_identical(suppressMessages(label(on_disk)), suppressMessages(label(counts)))
  markers <- function(counts) FindDomainMarkers(fitted, counts = counts, verbose = FALSE)
  expect_identical(markers(on_disk), markers(counts))
  expect_error(fit(on_disk - 1), "negative")

  experiment <- SpatialExperiment::SpatialExperiment(list(counts = on_disk), spatialCoords = two$coords)
  experiment <- quick(experiment, sample.by = two$sample, n.domains = 3)
  expect_same_fit(experiment, fitted)
  expect_s4_class(SummarizedExperiment::assay(experiment), "DelayedMatrix")
})

test_that("any matrix with `[` and `as()` is read in blocks, as BPCells' are", {
  widest <- 0
  where <- environment()
  lazy <- methods::setClass("LazyCounts", methods::representation(counts = "ANY"), where = where)
  methods::setMethod("dim", "LazyCounts", function(x) dim(x@counts), where = where)
  methods::setMethod("dimnames", "LazyCounts", function(x) dimnames(x@counts), where = where)
  methods::setMethod("[", "LazyCounts", where = where, function(x, i, j, ..., drop) {
    methods::initialize(x, counts = x@counts[, j])
  })
  methods::setAs("LazyCounts", "dgCMatrix", where = where, function(from) {
    widest <<- max(widest, ncol(from))
    from@counts
  })
  local_mocked_bindings(block_values = 15000)
  expect_same_fit(quick_matrix(lazy(counts = tissue$counts)))
  expect_identical(widest, 150)
})

test_that("a fit above the memory limit is refused, and the limit can be set", {
  expect_error(quick_matrix(max.memory = 0.01), "needs about 0.1 GB")
  withr::local_options(SpaceFlowR.max.memory = 0.01)
  expect_error(quick_matrix(), "max.memory")
  expect_same_fit(quick_matrix(max.memory = Inf))
})

test_that("counts whose file has gone are an error that says so, at every step", {
  skip_if_not_installed("HDF5Array")
  writers <- list(
    function(file) HDF5Array::writeHDF5Array(rbind(tissue$counts, Blank_1 = 1), file, "counts", with.dimnames = TRUE),
    function(file) HDF5Array::writeTENxMatrix(tissue$counts, file, "counts", verbose = FALSE)
  )
  for (write in writers) {
    file <- withr::local_tempfile()
    on_disk <- write(file)
    experiment <- quick(SpatialExperiment::SpatialExperiment(list(counts = on_disk), spatialCoords = tissue$coords))
    unlink(file)
    calls <- rlang::exprs(
      quick_matrix(on_disk), quick_matrix(on_disk, sample.by = tissue$truth, joint = FALSE), quick(experiment),
      markers_of(on_disk), markers_of(experiment), markers_of(reference, counts = on_disk),
      PlotMarkers(experiment, "gene1"), PredictDomains(on_disk, GetModel(reference), coords = tissue$coords)
    )
    for (call in calls) expect_error(suppressMessages(eval(call)), "moved or deleted", label = deparse1(call))
  }
})
