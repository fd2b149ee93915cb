all_tests <- function(...) markers_of(..., only.pos = FALSE, min.pct = 0, logfc.threshold = 0, max.p.adj = 1)

test_that("every column matches base R, with ties, an empty cell and unlabelled cells", {
  counts <- tissue$counts[1:40, ]
  counts[, 5] <- 0
  counts[3, ] <- 0
  groups <- replace(as.character(tissue$truth), c(7, 9), c(NA, ""))
  found <- all_tests(counts, groups)
  expect_setequal(found$gene, rownames(counts)[-3])
  values <- log_normalise(counts)[, -c(7, 9)]
  expected <- t(mapply(function(gene, cluster) {
    sides <- split(values[gene, ], groups[-c(7, 9)] != cluster)
    test <- wilcox.test(sides[[1]], sides[[2]], exact = FALSE)
    means <- vapply(sides, function(side) log2((sum(expm1(side)) + 1) / length(side)), 0)
    c(log(test$p.value), test$statistic / prod(lengths(sides)), -diff(means), sapply(lapply(sides, sign), mean))
  }, found$gene, as.character(found$cluster)))
  expect_equal(with(found, cbind(log(p_val), auc, avg_log2FC, pct.1, pct.2)), expected, ignore_attr = TRUE)
  expect_equal(found$p_val_adj, ave(found$p_val, found$cluster, FUN = function(p) p.adjust(p, "BH")))
  expect_false(is.unsorted(found$p_val[found$cluster == "2"]))
})

test_that("Seurat finds the same p-values and fold changes", {
  skip_if_not_installed("Seurat")
  object <- Seurat::NormalizeData(bare_seurat(), verbose = FALSE)
  SeuratObject::Idents(object) <- tissue$truth
  theirs <- suppressMessages(Seurat::FindMarkers(object, "2", verbose = FALSE))
  ours <- subset(all_tests(), cluster == "2")
  ours <- ours[match(rownames(theirs), ours$gene), ]
  expect_equal(log(ours$p_val), log(theirs$p_val))
  expect_equal(ours$avg_log2FC, theirs$avg_log2FC)
})

test_that("limits only drop rows, and logged values give the same table", {
  every <- all_tests()
  kept <- subset(every, p_val_adj <= 0.05 & avg_log2FC >= 0.1 & auc > 0.5 & pmax(pct.1, pct.2) >= 0.01)
  expect_gt(nrow(kept), 20)
  expect_identical(columns_of(markers_of()), columns_of(kept))
  expect_equal(markers_of(log_normalise(tissue$counts), layer = "data"), markers_of())
  chosen <- all_tests(features = c("gene9", "gene2"))
  expect_identical(chosen$p_val, subset(every, gene %in% c("gene9", "gene2"))$p_val)
})

test_that("the order of cells does not matter, and a constant gene is no marker", {
  order <- withr::with_seed(1, sample(400))
  expect_equal(markers_of(tissue$counts[, order], tissue$truth[order]), markers_of(), ignore_attr = "grouping")
  flat <- all_tests(matrix(1, 2, 400), layer = "data")
  expect_identical(flat$p_val, rep(1, 6))
  none <- markers_of(matrix(1, 2, 400))
  expect_identical(dim(none), c(0L, 8L))
})

test_that("genes that follow the pSM match cor.test()", {
  psm <- replace(round(tissue$gradient, 2), 4, NA)
  found <- FindPSMGenes(tissue$counts, psm = psm, max.p.adj = 1, min.pct = 0, threads = 2, verbose = FALSE)
  tests <- apply(log_normalise(tissue$counts)[found$gene, ], 1, cor.test, psm, method = "spearman", exact = FALSE)
  expect_identical(nrow(found), 100L)
  expect_equal(found$correlation, unname(vapply(tests, `[[`, 0, "estimate")))
  expect_equal(log(found$p_val), log(unname(vapply(tests, `[[`, 0, "p.value"))))
  expect_false(is.unsorted(-abs(found$correlation)))
  expect_error(FindPSMGenes(tissue$counts), "Pass `psm`")
  expect_error(FindPSMGenes(tissue$counts, psm = tissue$truth), "numbers")
  expect_error(FindPSMGenes(tissue$counts, psm = rep(1, 400)), "not all the same")
})
