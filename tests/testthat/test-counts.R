test_that("every kind of matrix gives the same fit", {
  dense <- as.matrix(tissue$counts)
  kinds <- list(
    dense, `storage.mode<-`(dense, "integer"), as.data.frame(dense), unname(dense),
    Matrix::Matrix(dense, sparse = FALSE),
    methods::as(tissue$counts, "TsparseMatrix"), methods::as(tissue$counts, "RsparseMatrix")
  )
  for (counts in kinds) expect_same_fit(quick_matrix(counts))
})

test_that("control probes are left out, and genes with similar names stay", {
  counts <- tissue$counts
  rownames(counts)[1:3] <- c("Negr1", "BLNK", "Blank")
  probes <- tissue$counts[1:5, ]
  rownames(probes) <- c("Blank-12", "NegPrb3", "NegControlProbe_00042", "BLANK_0006", "DEPRECATED_ENSG00000183791")
  expect_match(said(fit <- quick_matrix(rbind(probes, counts), verbose = TRUE)), "5 control probes")
  expect_same_fit(fit)
})

test_that("empty cells, empty genes and a small panel of non-integers are kept and handled", {
  counts <- tissue$counts[1:28, ] * 0.37
  counts[, 1:30] <- 0
  counts[5, ] <- 0
  for (run in list(RunSpaceFlow, RunStDGCC)) {
    fit <- quick_matrix(counts, run = run)
    expect_true(all(is.finite(fit$psm)) && !anyNA(fit$domain) && length(fit$domain) == 400)
    expect_identical(fit$model$features, rownames(counts)[-5])
  }
})

test_that("more than 2^31 cells x genes stay sparse", {
  counts <- tissue$counts
  counts@Dim[1] <- 6000000L
  counts@Dimnames[1] <- list(NULL)
  expect_same_fit(quick_matrix(counts))
})

test_that("bad counts are refused with their cause", {
  with_value <- function(value) `[<-`(tissue$counts, 7, 9, value = value)
  expect_error(quick_matrix(with_value(-1)), 'negative.*"gene7".*"cell9"')
  expect_error(quick_matrix(with_value(NA)), "missing")
  expect_error(quick_matrix(with_value(Inf)), "infinite")
  expect_error(quick_matrix(tissue$counts * 0), "all zero")
  expect_error(quick_matrix(Matrix::t(tissue$counts)), "transposed")
  expect_error(quick_matrix(unname(t(as.matrix(tissue$counts)))), "transposed")
  expect_error(quick_matrix(matrix("1", 5, 400)), "must be numbers")
  expect_error(quick_matrix(list(tissue$counts, tissue$counts)), "Merge")
  expect_error(quick_matrix(tissue$counts[, 1:2]), "at least 3 cells")
})
