four <- FindDomains(reference, n.domains = 4, threads = 2, verbose = FALSE)

test_that("renaming merges, composes, and is recorded by original number", {
  once <- RenameDomains(four, c("1" = "{a}", "3" = "{a}"))
  expect_identical(levels(once$domain), c("{a}", "2", "4"))
  twice <- RenameDomains(once, c("4" = "2", "2" = "4", "{a}" = "b"))
  expect_identical(names_of(twice), c("b", "4", "b", "2"))
  expect_identical(as.character(twice$domain), names_of(twice)[four$domain])
  expect_identical(names_of(RenameDomains(once, c("x", "y", "z"))), c("x", "y", "x", "z"))
  expect_identical(twice[c("psm", "confidence", "embedding")], four[c("psm", "confidence", "embedding")])
  expect_identical(levels(FindPAGA(twice, threads = 2)$from), c("b", "4", "2"))
  expect_identical(levels(PlotDomains(twice)$data$value), c("b", "4", "2"))
  again <- RenameDomains(FindDomains(twice, n.domains = 2, threads = 2, verbose = FALSE), c("1" = "new"))
  expect_identical(names_of(again), c("new", "2"))
})

test_that("a subset that lost a domain keeps the numbers of the others", {
  skip_if_not_installed("Seurat")
  object <- quick(small_tissue(), n.domains = 4)
  part <- RenameDomains(suppressWarnings(object[, object$spaceflow_domain %in% 2:3]), c("3" = "c"))
  expect_identical(names_of(part@tools$SpaceFlowR$spaceflow, "spaceflow_domain"), c("1", "2", "c", "4"))
})

test_that("names that fit no domain are errors", {
  expect_error(RenameDomains(four, c("a", "b")), "2 names for 4 domains")
  expect_error(RenameDomains(four, c(Tumour = "1")), "old = ")
  expect_error(RenameDomains(four, c("1" = "a", "1" = "b")), "twice")
  expect_error(RenameDomains(four, c("1" = NA_character_)), "missing")
  levels(four$domain)[1] <- "edited"
  expect_error(RenameDomains(four, c("2" = "b")), "was edited")
})
