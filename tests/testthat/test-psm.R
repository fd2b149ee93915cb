test_that("the default root has the largest summed distance", {
  expect_identical(which.min(reference$psm), unname(which.max(rowSums(as.matrix(dist(reference$embedding))))))
  expect_identical(RunPSM(reference), reference)
})

test_that("the root can be a cell or a domain, and the domains stay", {
  by_name <- RunPSM(reference, root.cell = "cell200")
  expect_identical(by_name$psm[200], 0)
  expect_identical(by_name$parts[[1]]$trajectory$root.cell, "cell200")
  expect_identical(RunPSM(reference, root.cell = 200), by_name)
  expect_identical(quick_matrix(root.cell = "cell200")$psm, by_name$psm)
  for (domain in levels(reference$domain)) {
    fit <- RunPSM(reference, root.domain = domain)
    expect_identical(as.character(fit$domain[which.min(fit$psm)]), domain)
    expect_identical(fit$domain, reference$domain)
  }
})

test_that("a bad root is refused", {
  expect_error(RunPSM(reference, root.domain = 99), "root.domain")
  expect_error(RunPSM(reference, root.cell = "cell0"), "no cells")
  expect_error(RunPSM(reference, root.cell = 1, root.domain = 1), "not both")
})

test_that("a stray cell without counts is not the default root", {
  counts <- cbind(tissue$counts, stray = 0)
  fit <- quick_matrix(counts, rbind(tissue$coords, stray = -5000), epochs = 100, recipe = "paper")
  expect_identical(names(which.max(rowSums(as.matrix(dist(fit$embedding))))), "stray")
  expect_false(fit$parts[[1]]$trajectory$root.cell == "stray")
  expect_gt(abs(cor(fit$psm[1:400], tissue$gradient, method = "spearman")), 0.85)
  expect_identical(RunPSM(fit), fit)
  expect_identical(RunPSM(fit, root.cell = "stray")$psm[401], 0)
})

test_that("a few unlike cells do not take up the scale of the pSM, and no cell changes its place", {
  fit <- reference
  fit$embedding[1:8, 3] <- fit$embedding[1:8, 3] + 100 * sd(fit$embedding[, 1])
  fit <- RunPSM(fit)
  plain <- RunPSM(fit, psm.stretch = NULL)
  central_span <- function(psm) diff(quantile(psm, c(0.1, 0.9), names = FALSE))
  expect_lt(central_span(plain$psm), 0.3)
  expect_gt(central_span(fit$psm), 0.5)
  expect_identical(order(fit$psm), order(plain$psm))
  expect_identical(range(fit$psm), c(0, 1))
  expect_equal(sort(RunPSM(fit, psm.stretch = 1)$psm), 0:399 / 399, tolerance = 0.02)
  expect_error(RunPSM(fit, psm.stretch = 0.5), "psm.stretch")
})
