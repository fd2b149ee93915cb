# Data in which only the depth, the batch or the noise differs; and beside it, a planted answer that must survive.
withr::local_seed(1)
places <- square(30)
along <- places[, 1] / 30
expect_structureless <- function(code) expect_warning(code, class = "spaceflow_no_structure")

test_that("shuffled positions, a gradient of depth and batches alone give one domain, a flat pSM and a warning", {
  shuffled <- unname(tissue$coords)[sample(400), ]
  batches <- rep(1:2, each = 450)
  inputs <- list(
    list(tissue$counts, shuffled), list(draw_counts(30 * 30^along), places),
    list(draw_counts(rep(300, 900), fold = outer(exp(rnorm(150)), batches, "^")), places, sample.by = batches),
    list(t(scale(t(log_normalise(tissue$counts)))), shuffled),
    list(tissue$counts, shuffled, run = RunStDGCC, hidden = 8)
  )
  for (input in inputs) {
    expect_structureless(fit <- do.call(quick_matrix, input))
    expect_identical(c(nlevels(fit$domain), range(fit$psm)), c(1, 0, 0))
    expect_true("no_structure" %in% codes_of(fit))
  }
  expect_structureless(forced <- FindDomains(fit, n.domains = 3, threads = 2))
  expect_identical(c(nlevels(forced$domain), max(forced$confidence)), c(3, 0))
  expect_structureless(expect_identical(RunPSM(fit, root.cell = 1, threads = 2)$psm, fit$psm))
  expect_structureless(expect_identical(max(RunPSM(fit, needs.structure = FALSE, threads = 2)$psm), 1))
  expect_structureless(expect_identical(max(quick_matrix(coords = shuffled, recipe = "paper")$psm), 1))
})

test_that("chance seldom passes for structure, and faint or rare structure is seen", {
  has_structure <- function(counts, coords = places) {
    fit <- suppressWarnings(quick_matrix(counts, coords, epochs = 1, n.domains = 1, n.starts = 1))
    !lacks_structure(fit$parts[[1]])
  }
  expect_lte(sum(replicate(25, has_structure(draw_counts(20 * 10^along, 40)))), 1)
  wide <- square(90)
  expect_true(has_structure(draw_counts(rep(10, 8100), fold = 1 + 0.6 * outer(1:150 <= 20, wide[, 1] > 45)), wide))
  is_nest <- rowSums((places - 15)^2) < 10
  expect_true(has_structure(draw_counts(rep(300, 900), fold = 1 + 9 * outer(1:150 <= 20, is_nest))))
})

test_that("beside real domains, a step in depth makes none", {
  truth <- places[, 2] > 15
  counts <- draw_counts(ifelse(along > 0.5, 1500, 100), 300, fold = 1 + 0.7 * outer(1:300 <= 30, truth))
  agreement <- function(...) CompareDomains(quick_matrix(counts, places, n.domains = 2, ...)$domain, truth)$ARI
  expect_gt(agreement(), 0.85)
  expect_lt(agreement(correct.depth = FALSE), 0.2)
})

test_that("depth alone makes no marker, pSM gene or signal, though the peers' tests find them", {
  deep <- along > 0.7
  counts <- draw_counts(ifelse(deep, 400, 130))
  expect_lt(mean(every_marker(counts, deep)$p_val < 0.05), 0.08)
  expect_identical(nrow(markers_of(counts, deep)), 0L)
  expect_gt(nrow(markers_of(counts, deep, test = "wilcox")), 10)
  expect_identical(sum(trends_of(counts, psm = along)$p_val_adj < 0.05), 0L)
  expect_gt(sum(trends_of(counts, psm = along, test = "spearman")$p_val_adj < 0.05), 10)
  called <- function(...) {
    mean(signals_of(counts, group.by = deep, max.p = 1, overexpressed.only = FALSE, ...)$pval <= 0.05)
  }
  expect_lt(called(), 0.08)
  expect_gt(called(test = "permutation"), 0.15)
})

test_that("a batch effect makes no marker, and a group that is a sample gets none", {
  sample <- rep(1:2, each = 450)
  groups <- rbinom(900, 1, c(0.1, 0.7)[sample])
  fold <- 1 + outer(1:150 <= 30, sample == 2) + 2 * outer(1:150 == 40, groups == 1)
  counts <- draw_counts(rep(600, 900), fold = fold)
  found <- markers_of(counts, groups, sample.by = sample, logfc.threshold = 0.3)
  expect_identical(with(found, list(gene, n.samples, n.holding)), list("gene40", 2L, 2L))
  expect_equal(found$avg_log2FC, log2(3), tolerance = 0.1)
  expect_warning(none <- markers_of(counts, sample, sample.by = sample), class = "spaceflow_groups_are_samples")
  expect_identical(nrow(none), 0L)
})

test_that("smooth genes that are unrelated to a region seldom have a small spatial p-value", {
  wide <- square(48)
  wave <- function(gene) {
    cos(wide %*% matrix(rnorm(60, sd = 1 / 3), 2) + rep(runif(30, 0, 7), each = 2304)) %*% rep(0.15, 30)
  }
  region <- rowSums((wide - 22)^2) < 200
  fold <- exp(t(vapply(1:200, wave, numeric(2304))))
  fold[1, ] <- 1 + 2 * region
  counts <- draw_counts(rep(600, 2304), 200, fold)
  markers <- every_marker(counts, region, coords = wide, ident.1 = TRUE)
  for (found in list(markers, trends_of(counts, psm = wide[, 1], coords = wide))) {
    expect_gt(mean(found$p_val < 0.05), 0.4)
    expect_lt(mean(found$p_val_spatial < 0.05), 0.1)
  }
  expect_lt(markers$p_val_spatial[markers$gene == "gene1"], 0.005)
})

test_that("cells that are like nothing in the model get no domain, and confidence falls on the way", {
  bands <- ceiling(places[, 2] / 10)
  fold <- 1 + 3 * outer(rep_len(1:6, 150), bands, "==")
  model <- GetModel(quick_matrix(draw_counts(rep(500, 900), fold = fold), places, n.domains = 3))
  predict <- function(change) {
    counts <- draw_counts(rep(500, 900), fold = fold * change)
    PredictDomains(counts, model, coords = places, threads = 2, verbose = FALSE)
  }
  expect_false(anyNA(predict(exp(rnorm(150, sd = 0.4)))$domain))
  other_organ <- rnorm(150) - 1.5 * sin(1:150)
  expect_warning(foreign <- predict(exp(other_organ)), class = "spaceflow_foreign_cells")
  expect_true(all(is.na(foreign$domain) & is.na(foreign$psm) & foreign$confidence == 0))
  withr::local_pdf(NULL)
  expect_no_error(print(PlotDomains(foreign)))

  # The right half turns into that organ, and the left stays as it is.
  expect_warning(mixed <- predict(exp(outer(other_organ, pmax(0, 2 * along - 1)))), "like nothing")
  confidence <- tapply(mixed$confidence, places[, 1], mean)
  expect_false(anyNA(mixed$domain[along <= 0.5]))
  expect_identical(sum(!is.na(mixed$domain[along > 0.95])), 0L)
  expect_gte(sum(confidence > 0.05 & confidence < 0.9), 2)
})
