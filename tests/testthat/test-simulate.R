test_that("the simulated counts are sparse, overdispersed and as deep as asked", {
  made <- SimulateTissue(n.cells = 900, n.genes = 300, n.domains = 3, as = "list", depth = 500)
  expect_identical(dim(made$counts), c(300L, 900L))
  expect_equal(median(Matrix::colSums(made$counts)), 500, tolerance = 0.1)
  counts <- as.matrix(made$counts)
  expect_gt(mean(counts == 0), 0.3)
  expect_gt(median(apply(counts, 1, var) / rowMeans(counts)), 1.1)
  expect_identical(as.vector(table(made$truth)), rep(300L, 3))
  expect_false(is.unsorted(made$truth[order(made$gradient)]))
})

test_that("the seed decides the tissue", {
  expect_identical(small_tissue(as = "list"), tissue)
  expect_false(identical(small_tissue(as = "list", seed = 1)$counts, tissue$counts))
})

test_that("the Seurat object is the one that Seurat would make", {
  skip_if_not_installed("Seurat")
  object <- small_tissue()
  expect_true(methods::validObject(object))
  object@images <- list()
  metadata <- data.frame(tissue[c("truth", "gradient", "sample")], row.names = colnames(object))
  expect_equal(object, bare_seurat(meta.data = metadata))
})

test_that("impossible tissues are refused", {
  expect_error(SimulateTissue(n.cells = 10, n.domains = 11), "n.domains")
  expect_error(SimulateTissue(n.cells = 1e7, n.genes = 1e4), "n.genes")
  expect_error(SimulateTissue(as = "AnnData"), "as")
  expect_error(SimulateTissue(sed = 1), "sed")
})
