source(system.file("benchmarks", "simulations.R", package = "SpaceFlowR"), local = TRUE)

fit_fully <- function(planted, ...) quick(planted$counts, coords = planted$coords, ..., epochs = NULL)

# The default recipe's values of cells x genes `counts`, less their expectation at each cell's depth.
depth_neutral <- function(counts, target) {
  totals <- rowSums(counts)
  deviations <- apply(log1p(counts / totals * target), 2, sd)
  exponents <- log2(target / totals)
  knots <- floor(min(exponents)):ceiling(max(exponents))
  vapply(seq_len(ncol(counts)), function(gene) {
    value <- function(scaled) pmin(log1p(scaled) / deviations[gene], 10)
    expected <- totals * sum(counts[, gene]) / sum(totals)
    dispersion <- max(0, (sum((counts[, gene] - expected)^2 / expected) / (length(totals) - 1) - 1) / mean(expected))
    mean <- expected[1] / totals[1] * target
    baselines <- vapply(pmax(2^knots, mean / 30), function(molecule) {
      sum(value(0:2000 * molecule) * dnbinom(0:2000, mu = mean / molecule, size = 1 / dispersion))
    }, 0)
    value(counts[, gene] / totals * target) - approx(knots, baselines, exponents)$y
  }, totals) |> `colnames<-`(colnames(counts))
}

test_that("the stored weights reproduce the default embedding in base R", {
  fit <- quick_matrix(radius = 110, smoothing = 3, input.pcs = 12, n.dims = 12, network.share = 0.5)
  stages <- stages_of(fit)
  network <- stages$embedder$denoiser
  layers <- network$encoder$layers
  totals <- Matrix::colSums(tissue$counts)
  x <- depth_neutral(t(as.matrix(tissue$counts)), sort(totals)[201] / (8 + 0.3 * sort(totals)[201] / 100))
  project <- function(x, projection) sweep(x, 2, projection$centre) %*% projection$axes
  z <- project(x, stages$features$projection) / network$input_scale
  near <- as.matrix(dist(tissue$coords)) <= 110
  step <- near / outer(rowSums(near), rowSums(near), pmax)
  diag(step) <- 1 - rowSums(step) + diag(step)
  rectify <- function(x, slopes) pmax(x, 0) + sweep(pmin(x, 0), 2, slopes, "*")
  hidden <- rectify(cbind(z, 1) %*% layers[[1]]$weight, layers[[1]]$slopes) %*% layers[[2]]$weight
  hidden <- rectify(sweep(step %*% step %*% hidden, 2, layers[[2]]$biases[[2]], "+"), layers[[2]]$slopes)
  blend <- step %*% (cbind(hidden, 1) %*% t(network$decoder) + step %*% step %*% z) / 2
  expect_equal(unname(project(blend, network$output)), embedding_of(fit), tolerance = 2e-3)
})

test_that("the spatial rule keeps the genes with the lowest Geary's C", {
  fit <- quick_matrix(radius = 110, n.features = 30, scale.factor = 100)
  x <- depth_neutral(t(as.matrix(tissue$counts)), 100)
  edges <- which(as.matrix(dist(tissue$coords)) <= 110 & !diag(400), arr.ind = TRUE)
  geary <- colMeans((x[edges[, 1], ] - x[edges[, 2], ])^2) / apply(x[edges[, 1], ], 2, var)
  expect_setequal(fit$model$features, names(sort(geary))[1:30])
})

test_that("noisier tissue is smoothed more", {
  steps <- vapply(c(30, 300, 3000), function(depth) {
    planted <- SimulateTissue(1500, 100, 4, as = "list", depth = depth)
    quick(planted$counts, coords = planted$coords, n.domains = 1, epochs = 1)$model$smoothing
  }, 0)
  expect_true(steps[1] > steps[2] && steps[2] > steps[3])
})

test_that("the planted number of domains is chosen, reported and plotted", {
  for (planted_number in c(3, 6)) {
    planted <- SimulateTissue(1500, 200, planted_number, as = "list")
    expect_match(said(fit <- fit_fully(planted, verbose = TRUE)), paste("Chose", planted_number, "domains"))
    expect_gt(CompareDomains(fit$domain, planted$truth)$ARI, 0.9)
    curve <- drawn(PlotDomainNumber(fit))
    expect_equal(curve$x[which.max(curve$y)], planted_number)
  }
  expect_error(PlotDomainNumber(FindDomains(fit, n.domains = 4)), "not chosen")
})

test_that("domains are numbered along the pSM, and doubtful cells are the wrong ones", {
  planted <- SimulateTissue(1500, 100, 5, as = "list", depth = 40, layout = "scattered")
  fit <- fit_fully(planted, n.domains = 5, root.cell = which.min(planted$gradient))
  is_right <- as.integer(fit$domain) == as.integer(planted$truth)
  expect_gt(mean(is_right), 0.85)
  expect_true(all(fit$confidence >= 0 & fit$confidence <= 1))
  expect_gt(mean(fit$confidence[is_right]), mean(fit$confidence[!is_right]) + 0.2)
  finer <- FindDomains(fit, n.domains = 8, threads = 2)
  expect_false(is.unsorted(tapply(finer$psm, finer$domain, mean)))
  expect_false(is.unsorted(rev(table(FindDomains(fit, n.domains = 8, numbering = "size", threads = 2)$domain))))
})

test_that("small nests and thin lines survive the smoothing", {
  withr::local_seed(1)
  spots <- simulate_fine_structures(50, is.spots = TRUE)
  expect_gt(min(recovery(fit_fully(spots, n.domains = 5)$domain, spots$truth)$overlap), 0.75)
  cells <- simulate_fine_structures(70)
  found <- recovery(fit_fully(cells, n.domains = 5)$domain, cells$truth)
  expect_setequal(found$domain, 1:5)
  # Most of a line of single cells is like its surroundings, so only part of it can be told.
  expect_true(all(found$overlap > c(0.85, 0.85, 0.6, 0.7, 0.3)))
})

test_that("a resolution selects Leiden, and a small panel still gets 50 dimensions", {
  fit <- quick_matrix(tissue$counts[1:20, ], resolution = 0.5)
  settings <- fit$clusterings$domain$settings
  expect_identical(settings[c("cluster.method", "resolution")], list(cluster.method = "leiden", resolution = 0.5))
  expect_identical(ncol(fit$embedding), 50L)
  expect_error(quick_matrix(resolution = 1, cluster.method = "consensus"), "no `resolution`")
  expect_error(quick_matrix(input.pcs = NULL), "paper")
})

test_that("batches are aligned without evening out an absent or a private domain", {
  withr::local_seed(1)
  cohort <- simulate_uneven_cohort(4500)
  domains <- fit_fully(cohort, sample.by = cohort$sample, n.domains = 6)$domain
  found <- recovery(domains, cohort$truth)
  expect_gt(min(found$overlap), 0.8)
  expect_lt(mean(domains[cohort$sample == "sample2"] == found$domain[2]), 0.02)
  expect_lt(mean(domains[cohort$sample != "sample3"] == found$domain[6]), 0.02)
  # Each section's first layer, against the distance between two layers.
  cohorts <- list(cohort, simulate_uneven_cohort(4500), simulate_uneven_cohort(4500))
  apart <- function(...) mean(vapply(cohorts, apart_in, 0, ...))
  apart_in <- function(cohort, ...) {
    embedding <- fit_fully(cohort, sample.by = cohort$sample, n.domains = 1, ...)$embedding
    centre <- function(sample, layer) colMeans(embedding[cohort$sample == sample & cohort$truth == layer, ])
    sum((centre("sample1", 1) - centre("sample2", 1))^2) / sum((centre("sample1", 1) - centre("sample1", 3))^2)
  }
  for (run in list(RunSpaceFlow, function(...) RunStDGCC(..., hidden = 32, n.dims = 16))) {
    expect_lt(apart(run = run), apart(run = run, batch.by = FALSE) / 5)
  }
})

test_that("a sample of one domain alone is not moved onto another", {
  planted <- SimulateTissue(2400, 100, 4, as = "list")
  expect_warning(fit <- fit_fully(planted, sample.by = planted$truth == 4, n.domains = 4), "one batch each")
  expect_gt(min(recovery(fit$domain, planted$truth)$overlap), 0.9)
})

test_that("learning from a sample labels every cell as well as learning from all", {
  planted <- SimulateTissue(6000, 100, 4, as = "list", layout = "scattered")
  root <- which.min(planted$gradient)
  for (method in c("consensus", "leiden", "mixture")) {
    fit <- fit_fully(planted, n.domains = 4, sample.size = 2000, root.cell = root, cluster.method = method)
    expect_gt(CompareDomains(fit$domain, planted$truth)$ARI, 0.85)
    expect_gt(cor(fit$psm, planted$gradient, method = "spearman"), 0.93)
    expect_identical(fit$psm[root], 0)
  }
})
