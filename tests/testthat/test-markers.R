all_tests <- function(..., test = "wilcox") every_marker(..., test = test)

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
  every <- every_marker()
  kept <- subset(every, p_val_adj <= 0.05 & avg_log2FC >= 0.1 & pmax(pct.1, pct.2) >= 0.01)
  expect_gt(nrow(kept), 20)
  expect_identical(columns_of(markers_of()), columns_of(kept))
  expect_equal(markers_of(log_normalise(tissue$counts), layer = "data"), markers_of())
  chosen <- every_marker(features = c("gene9", "gene2"))
  expect_identical(chosen$p_val, subset(every, gene %in% c("gene9", "gene2"))$p_val)
})

test_that("the order of cells does not matter, and a constant gene is no marker", {
  order <- withr::with_seed(1, sample(400))
  expect_equal(markers_of(tissue$counts[, order], tissue$truth[order]), markers_of(), ignore_attr = "grouping")
  for (test in c("score", "wilcox")) expect_identical(all_tests(matrix(1, 2, 400), test = test)$p_val, rep(1, 6))
  none <- markers_of(matrix(1, 2, 400))
  expect_identical(dim(none), c(0L, 8L))
})

test_that("genes that follow the pSM match cor.test()", {
  psm <- replace(round(tissue$gradient, 2), 4, NA)
  found <- trends_of(psm = psm, test = "spearman")
  tests <- apply(log_normalise(tissue$counts)[found$gene, ], 1, cor.test, psm, method = "spearman", exact = FALSE)
  expect_identical(nrow(found), 100L)
  expect_equal(found$correlation, unname(vapply(tests, `[[`, 0, "estimate")))
  expect_equal(log(found$p_val), log(unname(vapply(tests, `[[`, 0, "p.value"))))
  expect_false(is.unsorted(-abs(found$correlation)))
  expect_error(FindPSMGenes(tissue$counts), "Pass `psm`")
  expect_error(FindPSMGenes(tissue$counts, psm = tissue$truth), "numbers")
  expect_error(FindPSMGenes(tissue$counts, psm = rep(1, 400)), "not all the same")
})

# The score test of one gene, written out with a Poisson regression. `x` is each cell's covariate.
score_by_hand <- function(counts, gene, x, sample, tile) {
  depth <- Matrix::colSums(counts)
  fitted <- fitted(glm(counts[gene, ] ~ factor(sample) + offset(log(depth)), poisson, control = list(epsilon = 1e-12)))
  excess <- counts[gene, ] - fitted
  x <- residuals(lm(x ~ factor(sample), weights = depth))
  pooled <- sum(x^2 * fitted * ave(excess^2, sample) / ave(fitted, sample))
  p <- 2 * pnorm(-abs(sum(x * excess)) / sqrt(max(sum((x * excess)^2), pooled)))
  leverage <- proportions(rowsum(x^2 * fitted, paste(sample, tile)))
  residual <- rowsum(x * excess, paste(sample, tile)) - leverage * sum(x * excess)
  t <- sum(x * excess) / sqrt(1.5 * sum(residual^2 / (1 - leverage)))
  shares <- residuals(lm(counts[gene, ] / depth ~ factor(sample), weights = depth))
  correlation <- cov.wt(cbind(x, shares), depth, cor = TRUE)$cor[1, 2]
  c(log(p), log(max(p, 2 * pt(-abs(t), 1 / sum(leverage^2) - 1))), correlation)
}

test_that("the score tests match a Poisson regression in base R", {
  made <- SimulateTissue(640, 30, 3, as = "list", n.samples = 2, layout = "scattered")
  quarter <- function(values) ceiling(4 * rank(values) / length(values))
  strip <- ave(made$coords[, 1], made$sample, FUN = quarter)
  tile <- paste(strip, ave(made$coords[, 2], made$sample, strip, FUN = quarter))
  by_hand <- function(gene, x) score_by_hand(made$counts, gene, x, made$sample, tile)

  found <- every_marker(made$counts, made$truth, coords = made$coords, sample.by = made$sample)
  expected <- mapply(function(gene, group) by_hand(gene, made$truth == group), found$gene, as.character(found$cluster))
  expect_equal(log(rbind(found$p_val, found$p_val_spatial)), expected[1:2, ], ignore_attr = TRUE)
  found <- trends_of(made$counts, psm = made$gradient, coords = made$coords, sample.by = made$sample)
  stretch <- ceiling(rank(made$gradient) / 80)
  # The trend, or else the stretch that stands out most.
  expected <- vapply(found$gene, function(gene) {
    stretches <- vapply(1:8, function(own) by_hand(gene, stretch == own), numeric(3))
    trend <- by_hand(gene, rank(made$gradient))
    c(pmin(0, log(2) + trend[1:2], log(16) + stretches[1:2, which.min(stretches[1, ])]), trend[3])
  }, numeric(3))
  expect_equal(with(found, rbind(log(p_val), log(p_val_spatial), correlation)), expected, ignore_attr = TRUE)
})

test_that("one group is compared with named others", {
  found <- every_marker(ident.1 = 1, ident.2 = "3")
  is_used <- tissue$truth != 2
  expected <- droplevels(subset(every_marker(tissue$counts[, is_used], tissue$truth[is_used]), cluster == "1"))
  expect_identical(columns_of(found), columns_of(expected))
  expect_identical(levels(markers_of(ident.1 = 1:2)$cluster), "1 + 2")
  expect_s3_class(PlotMarkers(tissue$counts, markers_of(ident.1 = 1:2)), "ggplot")
  expect_error(markers_of(ident.1 = 4), 'one or more of "1", "2", "3"')
  expect_error(markers_of(ident.1 = 1, ident.2 = 1), 'one or more of "2", "3"')
  expect_error(markers_of(ident.2 = 1), "ident.1")
  expect_error(markers_of(ident.1 = 1:3), "no group to compare")
})

test_that("the background holds only the genes that could have been called", {
  counts <- tissue$counts
  counts[1:5, -(1:4)] <- 0
  expect_identical(names(attr(markers_of(counts), "background")), rownames(counts)[-(1:5)])
})
