# Merged samples that do not have the same genes.
sample <- rep_len(1:2, 400)
apart <- tissue$counts
apart[1:10, sample == 1] <- 0
apart[91:100, sample == 2] <- 0

as_layers <- function(counts, is_listed) {
  parts <- lapply(1:2, function(own) bare_seurat(counts[is_listed(counts[, sample == own]), sample == own]))
  object <- merge(parts[[1]], parts[[2]])
  cells <- match(colnames(object), colnames(counts))
  object$section <- sample[cells]
  object$truth <- tissue$truth[cells]
  object
}

test_that("a fit uses the genes that all panels share", {
  expect_match(said(fit <- quick_matrix(apart, sample.by = sample, verbose = TRUE)), "80 of 100 genes")
  expect_same_fit(fit, quick_matrix(tissue$counts[11:90, ], sample.by = sample))
  # One silent gene is biology, and a small core lacks genes by chance.
  counts <- tissue$counts
  counts[1, sample == 1] <- 0
  counts[2:30, 385:400] <- 0
  expect_length(quick_matrix(counts, sample.by = replace(sample, 385:400, 3))$model$features, 100)
})

test_that("each gene is tested in the samples that measured it", {
  own <- paste0("gene", 1:10)
  for (test in c("score", "wilcox")) {
    found <- every_marker(apart, sample.by = sample, features = own, test = test)
    alone <- every_marker(apart[, sample == 2], tissue$truth[sample == 2], features = own, test = test)
    expect_equal(columns_of(found[names(alone)]), columns_of(alone))
  }
  found <- trends_of(apart, psm = tissue$gradient, sample.by = sample, features = own, test = "spearman")
  alone <- trends_of(apart[, sample == 2], psm = tissue$gradient[sample == 2], features = own, test = "spearman")
  expect_equal(found[c("correlation", "pct")], alone[c("correlation", "pct")], tolerance = 0.01, ignore_attr = TRUE)

  score <- function(db, ...) signals_of(db = db, ..., max.p = 1, overexpressed.only = FALSE)
  pairs <- data.frame(ligand = own, receptor = paste0("gene", 11:20))
  alone <- score(pairs, apart[, sample == 2], group.by = tissue$truth[sample == 2])
  expect_gt(nrow(alone), 10)
  expect_equal(columns_of(score(pairs, apart, sample.by = sample)), columns_of(alone))
  expect_identical(nrow(score(data.frame(ligand = own, receptor = "gene95"), apart, sample.by = sample)), 0L)
})

test_that("genes that a condition silences keep their zeros", {
  bulk <- SummariseDomains(apart, tissue$truth, sample.by = sample, verbose = FALSE)$counts
  expect_identical(rowSums(bulk), Matrix::rowSums(apart))
})

test_that("layers lose no gene: a panel's are unknown elsewhere, and a transcriptome's are zero", {
  skip_if_not_installed("Seurat")
  sums_of <- function(object) SummariseDomains(object, "truth", sample.by = "section", verbose = FALSE)$counts
  is_detected <- function(counts) Matrix::rowSums(counts) > 0
  expected <- SummariseDomains(apart, tissue$truth, sample.by = sample, verbose = FALSE)$counts
  found <- sums_of(as_layers(apart, is_detected))[rownames(apart), ]
  expect_identical(found, replace(expected, cbind(c(1:10, 91:100), c(outer(rep(c(0, 3), each = 10), 1:3, "+"))), NA))
  local_mocked_bindings(max_panel_genes = 50)
  expect_identical(sums_of(as_layers(apart, is_detected))[rownames(apart), ], expected)
})
