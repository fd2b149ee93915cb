quick_stdgcc <- function(..., hidden = c(24, 16)) quick_matrix(..., hidden = hidden, run = RunStDGCC)

expect_each_matters <- function(fit, changes) {
  outcome <- function(...) fit(...)[c("embedding", "domain", "psm", "confidence", "loss")]
  usual <- outcome()
  for (name in names(changes)) expect_false(identical(do.call(outcome, changes[name]), usual), label = name)
}

test_that("every SpaceFlow setting reaches the core", {
  expect_each_matters(quick_matrix, list(
    smoothing = 0.5, network.share = 0, reconstruction.weight = 1, spatial.weight = 0, n.starts = 2, n.dims = 7, k = 10,
    correct.depth = FALSE
  ))
  paper <- function(...) quick_matrix(..., recipe = "paper")
  expect_each_matters(paper, list(
    min.cells = 200, scale.factor = 100, n.features = 30, scale.max = 3, input.pcs = 10, graph = "knn",
    n.dims = 7, spatial.weight = 0, n.pairs = "all", learning.rate = 0.01, n.pcs = 3,
    warmup = 3, decay = TRUE, domain.neighbors = 10, psm.neighbors = 10, resolution = 4,
    features = paste0("gene", 1:20)
  ))
  scattered <- small_tissue(as = "list", layout = "scattered")
  expect_each_matters(function(...) paper(scattered$counts, scattered$coords, ...), list(k = 2, radius = 60))
})

test_that("every stDGCC setting and ablation reaches the core", {
  expect_each_matters(function(...) quick_stdgcc(n.domains = 6, ...), list(
    hidden = NULL, n.dims = 9, lambda = 0.3, radius = 110, variational = FALSE, contrast.weight = 0,
    reconstruction.weight = 0, kl.weight = 1, n.pcs = 2, input.pcs = 10, cluster.method = "leiden", recipe = "paper"
  ))
})

test_that("stDGCC has about twelve neighbours, and uses Leiden without a number of domains", {
  fit <- quick_stdgcc(recipe = "paper")
  expect_true(fit$mean.neighbors > 10.5 && fit$mean.neighbors <= 12)
  expect_identical(fit$clusterings$domain$settings$resolution, 1)
  expect_identical(dim(fit$embedding), c(400L, 128L))
})

test_that("a bad argument is named", {
  bad <- list(
    n.domains = 0, n.domains = 2.5, n.domains = 401, n.domains = NA, n.domains = "3", resolution = -1, epochs = 0,
    seed = 0.5, recipe = "fast", graph = "mesh", n.pairs = "some", k = c(1, 2), learning.rate = Inf,
    reduction.name = "", root.cell = "nobody", root.cell = 401, features = "nothing", verbose = NA, lambda = 0.5
  )
  for (index in seq_along(bad)) expect_error(do.call(quick_matrix, bad[index]), names(bad)[index], fixed = TRUE)
  expect_error(quick_matrix(n.domians = 3), "Did you mean `n.domains`")
  expect_error(quick_matrix(n.domains = 3, resolution = 1), "not both")
  expect_error(quick_matrix(graph = "knn", radius = 1), "no `radius`")
  expect_error(quick_stdgcc(hidden = c(8, 0.5)), "hidden")
  expect_error(quick_stdgcc(contrast.weight = 0, reconstruction.weight = 0), "nothing to learn")
  expect_error(RunSpaceFlow(), "object")
})

test_that("errors are reported from the user's function", {
  error <- expect_error(RunSpaceFlow(tissue$counts, coords = tissue$coords, radius = 1, verbose = FALSE), "neighbour")
  expect_identical(rlang::call_name(error$call), "RunSpaceFlow")
})
