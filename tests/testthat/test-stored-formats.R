stored <- readRDS(test_path("fixtures", "format1.rds"))

test_that("fits of format 1 open whole, and serve every later step", {
  for (fit in stored[c("spaceflow", "stdgcc")]) {
    expect_identical(fit$model$format, 1L)
    redone <- RunPSM(FindDomains(fit, n.domains = 3))
    expect_identical(redone$model$format, fit_format)
    expect_identical(redone$model$weights, fit$model$weights)
    kept <- c("embedding", "domain", "confidence", "psm", "loss")
    expect_equal(redone[kept], fit[kept])
    expect_identical(nlevels(FindDomains(fit, n.domains = 4, cluster.method = "consensus")$domain), 4L)
    expect_s3_class(PlotTraining(fit), "ggplot")
    predicted <- PredictDomains(stored$tissue$counts, GetModel(fit), coords = stored$tissue$coords, verbose = FALSE)
    expect_equal(predicted$embedding, fit$embedding, tolerance = 1e-4)
    expect_identical(predicted$domain, fit$domain)
  }
})

test_that("a Seurat object of format 1 opens, also with its cells renamed", {
  skip_if_not_installed("Seurat")
  object <- unserialize(stored$seurat)
  expect_identical(FindDomains(object, n.domains = 3)$spaceflow_domain, object$spaceflow_domain)
  renamed <- SeuratObject::RenameCells(object, add.cell.id = "new")
  expect_identical(FindDomains(renamed, n.domains = 3)$spaceflow_domain, renamed$spaceflow_domain)
  expect_equal(RunPSM(renamed)$spaceflow_psm, renamed$spaceflow_psm)
})

test_that("the paper recipe is what the default of format 1 was", {
  fit <- with(stored$tissue, quick_matrix(counts, coords, n.domains = 3, n.dims = 8, epochs = 60, recipe = "paper"))
  parts <- c("embedding", "domain", "psm")
  expect_equal(fit[parts], stored$spaceflow[parts], tolerance = 1e-3)
})

test_that("a fit of format 2 and a model of format 1 open", {
  stored <- readRDS(test_path("fixtures", "format2.rds"))
  expect_identical(c(stored$spaceflow$model$format, stored$model$format), 2:1)
  expect_identical(FindDomains(stored$spaceflow, n.domains = 3)$domain, stored$spaceflow$domain)
  expect_equal(RunPSM(stored$spaceflow)$psm, stored$spaceflow$psm)
  paga <- FindPAGA(stored$spaceflow, threads = 2)
  expect_error(PlotPAGA(FindDomains(stored$spaceflow, n.domains = 4), paga), "other domains")
  predicted <- PredictDomains(stored$tissue$counts, stored$model, coords = stored$tissue$coords, verbose = FALSE)
  expect_equal(predicted$embedding, stored$spaceflow$embedding, tolerance = 1e-3)
  expect_gt(mean(predicted$domain == stored$spaceflow$domain), 0.98)
  expect_s3_class(PlotPAGA(predicted, paga), "ggplot")
  expect_equal(RunPSM(predicted)$psm, stored$spaceflow$psm, tolerance = 0.01)
})
