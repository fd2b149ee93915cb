skip_if_not_installed("SpatialExperiment")

spe <- small_tissue(as = "SpatialExperiment")
fitted <- quick(spe)

test_that("results go to reducedDim, colData and metadata", {
  expect_same_fit(fitted)
  expect_identical(fitted$spaceflow_domain, reference$domain)
  expect_identical(fitted$spaceflow_psm, reference$psm)
  expect_identical(S4Vectors::metadata(fitted)$SpaceFlowR$spaceflow$model, reference$model)
  expect_true(methods::validObject(fitted))
})

test_that("a SingleCellExperiment needs coords, and may be delayed or logged", {
  sce <- function(...) SingleCellExperiment::SingleCellExperiment(list(...), colData = as.data.frame(tissue$coords))
  expect_error(quick(sce(counts = tissue$counts)), "no spatial coordinates")
  expect_same_fit(quick(sce(counts = DelayedArray::DelayedArray(tissue$counts)), coords = c("x", "y")))
  expect_same_fit(quick_matrix(DelayedArray::DelayedArray(as.matrix(tissue$counts))))
  logged <- log1p(tissue$counts)
  expect_same_fit(quick(sce(logcounts = logged), coords = tissue$coords), quick_matrix(logged, layer = "data"))
})

test_that("repeated barcodes are matched by position, also after reordering", {
  two <- small_tissue(as = "SpatialExperiment", n.samples = 2)
  plain <- small_tissue(as = "list", n.samples = 2)
  colnames(two) <- rep(paste0("barcode", 1:200), 2)
  two <- quick(two)
  expect_same_fit(two, quick_matrix(plain$counts, plain$coords, sample.by = plain$sample))
  expect_equal(drawn(PlotPSM(two[, 400:1]))[c("x", "y")], drawn(PlotPSM(two))[400:1, c("x", "y")], ignore_attr = TRUE)
  expect_identical(RunPSM(two[, 400:201], root.cell = 3)$spaceflow_psm[3], 0)
  expect_error(RunPSM(two, root.cell = "barcode1"), "2 cells")
})

test_that("spots off the tissue get NA", {
  spe$in_tissue <- rep(c(FALSE, TRUE), c(25, 375))
  object <- FindDomains(quick(spe), n.domains = 2)
  expect_identical(which(is.na(object$spaceflow_domain)), 1:25)
  expect_identical(embedding_of(object)[-(1:25), ], embedding_of(quick_matrix(tissue$counts[, -(1:25)])))
})

test_that("an object holds several fits, and the latest is the default", {
  object <- FindDomains(quick(fitted, run = RunStDGCC, epochs = 2), n.domains = 2)
  expect_identical(nlevels(object$stdgcc_domain), 2L)
  expect_identical(object$spaceflow_domain, fitted$spaceflow_domain)
  expect_identical(read_fit(quick(object), NULL, NULL)$name, "spaceflow")
})

test_that("objects that were fitted apart and then joined must be fitted again", {
  other <- quick(spe, seed = 1)
  other$sample_id <- "other"
  joined <- SingleCellExperiment::cbind(fitted, other)
  expect_error(FindDomains(joined), "again")
  expect_identical(nlevels(FindDomains(quick(joined), n.domains = 2)$spaceflow_domain), 2L)
})

test_that("an object without an assay or coordinates is refused", {
  expect_error(quick(SpatialExperiment::SpatialExperiment()), "no named assay")
  expect_error(quick(SpatialExperiment::SpatialExperiment(list(counts = tissue$counts))), "no spatial coordinates")
  expect_error(quick(spe, assay = "spliced"), "assay")
})
