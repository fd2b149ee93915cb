test_that("both networks recover planted domains and the gradient", {
  planted <- SimulateTissue(n.cells = 1200, n.genes = 200, n.domains = 4, as = "list", layout = "scattered", seed = 3)
  for (run in list(RunSpaceFlow, RunStDGCC)) {
    fit <- quick(
      planted$counts,
      coords = planted$coords, n.domains = 4, root.cell = which.min(planted$gradient), run = run, epochs = NULL
    )
    expect_gt(CompareDomains(fit$domain, planted$truth)$ARI, 0.75)
    expect_gt(cor(fit$psm, planted$gradient, method = "spearman"), 0.9)
    expect_lt(fit$loss[fit$kept.epoch], fit$loss[1])
  }
})

test_that("a matrix gives a list with a result for every cell", {
  expect_identical(dimnames(reference$embedding), list(colnames(tissue$counts), paste0("spaceflow_", 1:50)))
  expect_s3_class(reference$domain, "factor")
  expect_equal(lengths(reference[c("domain", "confidence", "psm", "loss")]), c(400, 400, 400, 8), ignore_attr = TRUE)
  expect_identical(range(reference$psm), c(0, 1))
  expect_identical(reference$model$features, rownames(tissue$counts))
  expect_identical(reference$device, "CPU")
  expect_output(print(reference), "SpaceFlow fit of 400 cells in 1 sample")
})

test_that("the paper recipe's weights reproduce its embedding in base R", {
  fit <- quick_matrix(graph = "radius", radius = 110, recipe = "paper")
  x <- log1p(t(as.matrix(tissue$counts)) / Matrix::colSums(tissue$counts) * 1e4)
  near <- as.matrix(dist(tissue$coords)) <= 110
  smooth <- near / sqrt(outer(rowSums(near), rowSums(near)))
  for (layer in stages_of(fit)$embedder$convolution$encoder$layers) {
    x <- sweep(smooth %*% x %*% layer$weight, 2, layer$biases[[1]], "+")
    x <- pmax(x, 0) + sweep(pmin(x, 0), 2, layer$slopes, "*")
  }
  expect_equal(unname(x), embedding_of(fit), tolerance = 1e-5)
})

test_that("the seed alone decides the result, and R's random stream is untouched", {
  withr::local_seed(1)
  before <- .Random.seed
  for (run in list(RunSpaceFlow, RunStDGCC)) {
    on <- function(threads, seed = 42) {
      fit <- run(
        tissue$counts,
        coords = tissue$coords, n.domains = 4, epochs = 4, threads = threads, seed = seed,
        device = "cpu", verbose = FALSE
      )
      fit[c("embedding", "domain", "psm", "loss")]
    }
    expect_identical(on(1), on(2))
    expect_false(identical(on(2, seed = -1)$loss, on(2)$loss))
  }
  expect_identical(.Random.seed, before)
})

test_that("the order of the cells does not change their embedding", {
  shuffled <- order(sin(1:400))
  expect_identical(quick_matrix(tissue$counts[, shuffled])$embedding, reference$embedding[shuffled, ])
})

test_that("samples do not see each other's coordinates", {
  two <- small_tissue(as = "list", n.samples = 2)
  moved <- two$coords
  moved[two$sample == "sample2", ] <- moved[two$sample == "sample2", ] * 3 + 5000
  fit <- quick_matrix(two$counts, two$coords, sample.by = two$sample)
  expect_same_fit(quick_matrix(two$counts, moved, sample.by = two$sample), fit)
  expect_false(identical(quick_matrix(two$counts, two$coords, sample.by = two$sample, batch.by = FALSE)$loss, fit$loss))
})

test_that("early stopping keeps the epoch with the lowest loss", {
  fit <- quick_matrix(epochs = 1000, min.epochs = 20, patience = 3)
  expect_identical(fit$kept.epoch, which.min(fit$loss))
  expect_length(fit$loss, max(21, fit$kept.epoch + 3))
})

test_that("the device is named, and one that is absent is an error", {
  expect_match(said(quick_matrix(verbose = TRUE)), "400 cells, after 8 epochs on the CPU")
  on <- function(device) {
    RunSpaceFlow(tissue$counts, coords = tissue$coords, epochs = 1, device = device, verbose = FALSE)
  }
  if (on("auto")$device == "CPU") expect_error(on("cuda"), "GPU") else expect_match(on("cuda")$device, "GPU")
})
