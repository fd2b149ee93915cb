# Sparse bins, rare structures, many regions, and domains within domains.
withr::local_seed(1)
fit_fully <- function(counts, coords, ...) quick_matrix(counts, coords, ..., epochs = NULL)
agreement <- function(found, truth) CompareDomains(found, truth)$ARI

# Sparse counts of cells in `classes`, each of which raises 12 genes of its own choice.
draw_classes <- function(classes, depth, genes, fold) {
  levels <- rlnorm(genes, 0, 0.7)
  parts <- lapply(split(seq_along(classes), classes), function(cells) {
    cells <- rep(cells, rpois(length(cells), depth))
    cbind(sample(genes, length(cells), TRUE, levels * replace(rep(1, genes), sample(genes, 12), fold)), cells)
  })
  molecules <- do.call(rbind, parts)
  names <- list(paste0("gene", seq_len(genes)), NULL)
  Matrix::sparseMatrix(molecules[, 1], molecules[, 2], x = 1, dims = c(genes, length(classes)), dimnames = names)
}

test_that("sparse bins are learnt in pools, and each gets its own result", {
  places <- square(170)
  truth <- ceiling((places[, 1] + 12 * sin(places[, 2] / 20) + 12) / 65)
  counts <- draw_classes(truth, 5, 500, 5)
  fit <- fit_fully(counts, places, n.domains = 3)
  expect_true("bins_pooled" %in% codes_of(fit))
  expect_gt(agreement(fit$domain, truth), 0.92)
  expect_true(any(tapply(fit$domain, fit$positions$pool, function(own) any(own != own[1]))))
  expect_identical(range(fit$psm), c(0, 1))
  expect_identical(FindDomains(fit, n.domains = 3, threads = 2)$domain, fit$domain)
  expect_identical(RunPSM(fit, root.cell = 77, threads = 2)$psm[77], 0)
  predicted <- PredictDomains(counts, GetModel(fit), coords = places, threads = 2, verbose = FALSE)
  expect_gt(mean(predicted$domain == fit$domain), 0.97)
  expect_gt(nrow(FindSpatialGenes(fit, counts = counts, threads = 2, verbose = FALSE)), 20)
  expect_warning(shuffled <- fit_fully(counts, places[sample(28900), ]), class = "spaceflow_no_structure")
  expect_identical(nlevels(shuffled$domain), 1L)
})

test_that("a rare structure is found wherever the tiles fall", {
  places <- square(200)
  truth <- replace(ceiling(places[, 2] / 70), rowSums((places - 101)^2) < 25, 4)
  counts <- draw_classes(truth, 80, 120, 8)
  for (seed in 1:2) {
    found <- fit_fully(counts, places, sample.size = 2500, seed = seed)$domain
    overlap <- table(found, truth == 4)
    expect_gt(max(2 * overlap[, 2] / (rowSums(overlap) + sum(truth == 4))), 0.8)
  }
})

test_that("more than thirty clear regions are told apart without being asked for", {
  places <- square(108)
  truth <- paste(ceiling(places[, 1] / 18), ceiling(places[, 2] / 18))
  fit <- fit_fully(draw_classes(truth, 400, 300, 9), places, n.starts = 16)
  expect_gt(nlevels(fit$domain), 30)
  expect_gt(agreement(fit$domain, truth), 0.85)
})

test_that("a domain is divided by what only it varies in, and its parts nest", {
  places <- square(40)
  truth <- ifelse(places[, 1] <= 20, "plain", ifelse(places[, 2] <= 20, "low", "high"))
  fold <- 1 + 4 * outer(1:150 <= 40, truth == "plain") + 1.5 * outer(1:150 > 135, truth == "high")
  counts <- draw_counts(rep(600, 1600), fold = fold)
  fit <- fit_fully(counts, places, n.domains = 2)
  fit <- RenameDomains(fit, stats::setNames(c("Plain", "Mixed"), fit$domain[c(1, 40)]))
  divide <- function(...) FindSubdomains(..., counts = counts, threads = 2, verbose = FALSE)
  fine <- divide(fit, "Mixed")
  expect_setequal(levels(fine$domain), c("Plain", "Mixed.1", "Mixed.2"))
  expect_gt(agreement(fine$domain, truth), 0.9)
  expect_identical(fine[c("embedding", "psm")], fit[c("embedding", "psm")])
  expect_identical(which(fine$domain == "Plain"), which(fit$domain == "Plain"))
  beside <- divide(fit, "Mixed", cluster.name = "sub")
  expect_identical(list(beside$domain, beside$sub), list(fit$domain, fine$domain))
  expect_warning(whole <- divide(fine, "Plain"), class = "spaceflow_no_structure")
  expect_identical(whole$domain, fine$domain)
  expect_error(divide(fine, "Mixed"), "must be one of")

  finer <- RenameDomains(suppressWarnings(divide(fine, "Mixed.1", n.domains = 2)), c(Mixed.2 = "Top"))
  tree <- PlotDomainTree(finer)
  expect_setequal(as.character(tree$data$domain), c("Plain", "Top", "Mixed.1.1", "Mixed.1.2"))
  expect_setequal(layer_of(tree, "GeomLabel")$label, c("Mixed", "Mixed.1"))
  depth <- stats::setNames(tree$data$x, tree$data$domain)
  expect_false(is.unsorted(depth[c("Plain", "Top", "Mixed.1.1")], strictly = TRUE))
  expect_setequal(tree$data$y, 1:4)
})

test_that("spatial genes match base R, and a gradient of depth or a batch makes none", {
  genes_of <- function(counts, ...) FindSpatialGenes(counts, ..., max.p.adj = 1, threads = 2, verbose = FALSE)
  places <- square(20) + runif(800, -0.3, 0.3)
  counts <- draw_counts(30 * 10^(places[, 1] / 20), 60, 1 + 2 * outer(1:60 == 3, places[, 2] > 10))
  found <- genes_of(counts, coords = places)
  expect_identical(found$gene[found$p_val_adj < 0.01], "gene3")
  expect_identical(found$gene[1], "gene3")
  distances <- as.matrix(dist(places))
  near <- distances <= apply(distances, 1, function(own) sort(own)[7])
  edges <- which((near | t(near)) & upper.tri(near), arr.ind = TRUE)
  excess <- (t(counts) - outer(colSums(counts), rowSums(counts)) / sum(counts)) / sqrt(colSums(counts))
  products <- excess[edges[, 1], found$gene] * excess[edges[, 2], found$gene]
  expect_equal(found$p_val, unname(pnorm(-colSums(products) / sqrt(colSums(products^2)))))

  batches <- rep(1:2, each = 200)
  counts <- draw_counts(rep(300, 400), fold = outer(exp(rnorm(150)), batches, "^"))
  expect_lt(mean(genes_of(counts, coords = places, sample.by = batches)$p_val < 0.05), 0.1)
})

test_that("a gene that peaks halfway along the pSM is found, and drawn", {
  along <- seq_len(1200) / 1200
  fold <- 1 + 3 * outer(1:150 == 2, abs(along - 0.55) < 0.07) + 2 * outer(1:150 == 8, along)
  counts <- draw_counts(rep(800, 1200), fold = fold)
  found <- FindPSMGenes(counts, psm = along, threads = 2, verbose = FALSE)[1:2, ]
  expect_identical(as.character(found$shape[match(c("gene2", "gene8"), found$gene)]), c("peak", "rising"))
  expect_equal(found$peak[found$gene == "gene2"], 0.56, tolerance = 0.02)
  expect_setequal(as.character(PlotPSMGenes(counts, found, psm = along)$data$gene), c("gene2", "gene8"))
})
