again <- function(object, ...) FindDomains(object, ..., threads = 2, verbose = FALSE)
fine <- again(again(reference, n.domains = 2), cluster.name = "fine")

test_that("a named clustering has its own evidence, which is the one that is plotted", {
  expected <- PlotDomainNumber(reference)$data
  expect_identical(PlotDomainNumber(fine)$data, expected)
  other <- again(fine, cluster.name = "other", seed = 1)
  expect_false(identical(PlotDomainNumber(other)$data, expected))
  expect_identical(PlotDomainNumber(other)$labels$subtitle, "other")
  expect_identical(PlotDomainNumber(other, group.by = "fine")$data, expected)
  expect_error(PlotDomainNumber(other, group.by = "domain"), "not chosen")
  expect_error(PlotDomainNumber(other, group.by = "psm"), "group.by")
})

test_that("it can be renamed, give the root, and go into a model", {
  renamed <- RenameDomains(fine, c("3" = "Deep"), group.by = "fine")
  expect_identical(which(renamed$fine == "Deep"), which(fine$fine == 3))
  expect_identical(renamed$domain, fine$domain)
  rooted <- RunPSM(renamed, root.domain = "Deep", group.by = "fine", threads = 2)
  expect_identical(as.character(rooted$fine[which.min(rooted$psm)]), "Deep")
  model <- GetModel(renamed, group.by = "fine")
  expect_identical(model$domains, levels(renamed$fine))
  expect_identical(model$bytes, GetModel(reference)$bytes)
  expect_error(RunPSM(fine, group.by = "fine"), "root.domain")
})

test_that("the merge tree is Ward's, on the domains as they are numbered", {
  fit <- again(reference, n.domains = 7)
  sizes <- tabulate(fit$domain)
  weights <- sqrt(2 * outer(sizes, sizes) / outer(sizes, sizes, "+"))
  gaps <- as.dist(weights * as.matrix(dist(rowsum(fit$embedding, fit$domain) / sizes)))
  tree <- fit$clusterings$domain$trees[[1]]
  expect_equal(as.vector(cophenetic(tree)), as.vector(cophenetic(hclust(gaps, "ward.D2", sizes))), tolerance = 1e-5)
  expect_equal(order.dendrogram(as.dendrogram(tree)), tree$order)
  expect_null(again(reference, n.domains = 1)$clusterings$domain$trees[[1]])
})

test_that("the fit's own column as `cluster.name` replaces its domains and their confidence", {
  expect_identical(again(reference, 6, cluster.name = "domain"), again(reference, 6))
  skip_if_not_installed("Seurat")
  object <- quick(small_tissue(), n.domains = 2)
  expect_identical(again(object, 6, cluster.name = "spaceflow_domain")[[]], again(object, 6)[[]])
})

test_that("the command log describes the clustering that was just made", {
  skip_if_not_installed("Seurat")
  object <- again(quick(small_tissue(), n.domains = 2), 5, cluster.name = "fine", cluster.method = "kmeans")
  params <- SeuratObject::Command(object, "FindDomains.Spatial.spaceflow")@params
  expected <- list(n.domains = 5, cluster.method = "kmeans", cluster.name = "fine")
  expect_identical(params[names(expected)], expected)
})

test_that("no name overwrites another column of any fit, and a column belongs to the fit that wrote it last", {
  for (name in c("psm", "fine_confidence", "loss", "parts")) expect_error(again(fine, cluster.name = name), "overwrite")
  skip_if_not_installed("Seurat")
  object <- quick(again(quick(small_tissue()), 3, cluster.name = "fine"), reduction.name = "second", seed = 1)
  for (name in c("spaceflow_domain", "spaceflow_psm", "second")) {
    expect_error(again(object, cluster.name = name), "overwrite")
  }
  expect_error(quick(object, reduction.name = "fine"), "overwrite")
  expect_identical(GetModel(object, group.by = "fine")$name, "spaceflow")
  object <- again(object, 4, cluster.name = "fine")
  expect_identical(GetModel(object, group.by = "fine")$name, "second")
  object <- again(object, 5, cluster.name = "fine", reduction = "spaceflow")
  expect_identical(GetModel(object, group.by = "fine")$name, "spaceflow")
  faded <- drawn(PlotDomains(object, "spaceflow_domain", confidence = TRUE))
  expect_equal(faded$alpha, 0.05 + 0.95 * unname(object$spaceflow_confidence))
})
