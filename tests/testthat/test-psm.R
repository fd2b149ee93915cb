test_that("the default root has the largest summed distance", {
  expect_identical(which.min(reference$psm), unname(which.max(rowSums(as.matrix(dist(reference$embedding))))))
  expect_identical(RunPSM(reference), reference)
})

test_that("the root can be a cell or a domain, and the domains stay", {
  by_name <- RunPSM(reference, root.cell = "cell200")
  expect_identical(by_name$psm[200], 0)
  expect_identical(by_name$trajectory$root.cell, "cell200")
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
  expect_false(fit$trajectory$root.cell == "stray")
  expect_gt(abs(cor(fit$psm[1:400], tissue$gradient, method = "spearman")), 0.85)
  expect_identical(RunPSM(fit), fit)
  expect_identical(RunPSM(fit, root.cell = "stray")$psm[401], 0)
})
