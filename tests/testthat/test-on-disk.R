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

# Counts as BPCells offers them, with only `[` and `as()`. `reads` lists the cells of each read.
reads <- new.env()
lazy <- local({
  where <- new.env(parent = globalenv())
  make <- methods::setClass("LazyCounts", methods::representation(counts = "ANY"), where = where)
  methods::setMethod("dim", "LazyCounts", function(x) dim(x@counts), where = where)
  methods::setMethod("dimnames", "LazyCounts", function(x) dimnames(x@counts), where = where)
  methods::setMethod("[", "LazyCounts", where = where, function(x, i, j, ..., drop) {
    methods::initialize(x, counts = x@counts[if (missing(i)) TRUE else i, if (missing(j)) TRUE else j, drop = FALSE])
  })
  methods::setAs("LazyCounts", "dgCMatrix", where = where, function(from) {
    reads$cells <- c(reads$cells, ncol(from))
    from@counts
  })
  function(counts) make(counts = counts)
})

cells_read <- function(code) {
  reads$cells <- NULL
  force(code)
  reads$cells
}

test_that("any matrix with `[` and `as()` is read in blocks", {
  local_mocked_bindings(block_values = 15000)
  expect_identical(max(cells_read(expect_same_fit(quick_matrix(lazy(tissue$counts))))), 150L)
})

test_that("the later steps stream counts that are too many to load, and give the same results", {
  local_mocked_bindings(shelf_values = 6000)
  unit <- rep(1:8, 50)
  panels <- tissue$counts
  panels[1:10, unit > 4] <- 0
  steps <- list(
    function(x) every_marker(x, coords = tissue$coords, sample.by = unit > 4),
    function(x) markers_of(x, test = "wilcox"),
    function(x) trends_of(x, psm = tissue$gradient, features = paste0("gene", 90:3)),
    signals_of,
    function(x) SummariseDomains(x, tissue$truth, sample.by = unit, verbose = FALSE),
    function(x) MapCommunication(x, simple_pairs, coords = tissue$coords, verbose = FALSE),
    function(x) FindSpatialGenes(x, coords = tissue$coords, verbose = FALSE),
    function(x) PlotFeatures(x, c("gene99", "gene2"), coords = tissue$coords)$data
  )
  before <- list.files(tempdir())
  for (counts in list(panels, Matrix::Matrix(log_normalise(tissue$counts), sparse = TRUE))) {
    for (step in steps) expect_equal(step(lazy(counts)), step(counts))
  }
  expect_identical(list.files(tempdir()), before)
})

test_that("markers read each cell once, besides a few for a first look", {
  local_mocked_bindings(shelf_values = 2e4)
  large <- SimulateTissue(3000, 50, as = "list")
  expect_lt(sum(cells_read(markers_of(lazy(large$counts), large$truth))), 3000 + 600)
})

test_that("a layer in memory does not pull in those on disk", {
  odd <- seq(1, 400, 2)
  parts <- list(tissue$counts[100:1, odd], lazy(tissue$counts[-5, -odd]))
  expect_null(cells_read(joined <- join_layers(parts, tissue$counts, NULL)$counts))
  expected <- tissue$counts
  expected[5, -odd] <- 0
  expect_identical(cells_read(block <- read_columns(joined[-1, ], c(9, 2, 4), NULL)), 2L)
  expect_equal(as.matrix(block), as.matrix(expected[-1, c(9, 2, 4)]))
  expect_same_fit(quick_matrix(joined), quick_matrix(expected))
})

test_that("a fit above the memory limit is refused, and the limit can be set", {
  expect_error(quick_matrix(max.memory = 0.01), "needs about 0.0[89].* GB")
  withr::local_options(SpaceFlowR.max.memory = 0.01)
  expect_error(quick_matrix(), "max.memory")
  expect_same_fit(quick_matrix(max.memory = Inf))
  later <- rlang::exprs(
    markers_of(),
    trends_of(psm = 1:400),
    signals_of(),
    FindDomains(reference),
    FindPAGA(reference),
    FindPatches(reference)
  )
  for (call in later) expect_error(eval(call), class = "spaceflow_memory_limit")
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
