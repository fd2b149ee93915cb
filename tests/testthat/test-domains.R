test_that("the number of domains asked for is the number found", {
  for (wanted in c(1, 2, 13)) {
    for (method in c("consensus", "leiden", "kmeans", "mixture")) {
      fit <- FindDomains(reference, n.domains = wanted, cluster.method = method, n.starts = 3, threads = 2)
      expect_identical(levels(droplevels(fit$domain)), as.character(seq_len(wanted)))
    }
  }
})

test_that("a redone step agrees with the first, and changes nothing else", {
  expect_identical(FindDomains(reference), reference)
  finer <- FindDomains(reference, resolution = 5)
  expect_gt(nlevels(finer$domain), nlevels(reference$domain))
  expect_identical(finer[c("embedding", "psm", "loss")], reference[c("embedding", "psm", "loss")])
})

test_that("a named clustering leaves the fit's own in place", {
  fit <- FindDomains(reference, n.domains = 2, cluster.name = "coarse")
  expect_identical(nlevels(fit$coarse), 2L)
  expect_length(fit$coarse_confidence, 400)
  expect_identical(fit$domain, reference$domain)
  expect_error(FindDomains(reference, cluster.name = "embedding"), "cluster.name")
})

test_that("too few distinct cells for the domains is a warning", {
  flat <- reference
  flat$embedding[] <- rep(0:1, 200)
  expect_warning(FindDomains(flat, n.domains = 5, cluster.method = "kmeans"), "2 domains, not 5")
})

test_that("a missing, foreign or later fit is an error", {
  expect_error(FindDomains(tissue$counts), "no fit")
  expect_error(FindDomains(reference, reduction = "pca"), "spaceflow")
  expect_error(FindDomains(reference, graph = "knn"), "no argument")
  expect_error(FindDomains(reference, cluster.method = "kmeans"), "needs `n.domains`")
  later <- reference
  later$model$format <- fit_format + 1L
  expect_error(FindDomains(later), "Update")
})
