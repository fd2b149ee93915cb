stored <- readRDS(test_path("fixtures", "format1.rds"))

expect_keeps_weights <- function(migrated, old) {
  testthat::expect_true(all(unlist(old$model$weights) %in% unlist(stages_of(migrated))))
}

test_that("fits of format 1 open whole, and serve every later step", {
  for (fit in stored[c("spaceflow", "stdgcc")]) {
    expect_identical(fit$model$format, 1L)
    redone <- RunPSM(FindDomains(fit, n.domains = 3))
    expect_identical(redone$model$format, fit_format)
    expect_keeps_weights(redone, fit)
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
  expect_gt(mean(FindDomains(stored$spaceflow, n.domains = 3)$domain == stored$spaceflow$domain), 0.98)
  expect_equal(RunPSM(stored$spaceflow)$psm, stored$spaceflow$psm)
  paga <- FindPAGA(stored$spaceflow, threads = 2)
  expect_error(PlotPAGA(FindDomains(stored$spaceflow, n.domains = 4), paga), "other domains")
  predicted <- PredictDomains(stored$tissue$counts, stored$model, coords = stored$tissue$coords, verbose = FALSE)
  # At the rim of a grid, a cell may take another of its equally near neighbours.
  moved <- apply(abs(predicted$embedding - stored$spaceflow$embedding), 1, max)
  to_rim <- apply(stored$tissue$coords, 2, function(axis) pmin(axis - min(axis), max(axis) - axis))
  expect_lt(max(moved[apply(to_rim, 1, min) > 200]), 1e-3)
  expect_lt(max(moved), 0.2 * sd(stored$spaceflow$embedding))
  expect_gt(mean(predicted$domain == stored$spaceflow$domain), 0.98)
  expect_s3_class(PlotPAGA(predicted, paga), "ggplot")
  expect_equal(RunPSM(predicted)$psm, stored$spaceflow$psm, tolerance = 0.01)
})

released <- readRDS(test_path("fixtures", "version-0.3.0.rds"))

expect_predicts <- function(model, expected) {
  found <- with(released$new, PredictDomains(counts, model, coords = coords, sample.by = sample, verbose = FALSE))
  testthat::expect_identical(found$domain, expected$domain)
  # The fixture may be from a processor with other SIMD.
  parts <- c("embedding", "confidence", "psm")
  testthat::expect_equal(found[parts], expected[parts], tolerance = 1e-3)
}

test_that("the fits and models of 0.3.0 predict as they did, in both recipes of both networks", {
  for (name in names(released$fits)) {
    fit <- released$fits[[name]]
    expect_predicts(released$models[[name]], released$predictions[[name]])
    expect_predicts(GetModel(fit), released$predictions[[name]])
    rewritten <- RenameDomains(fit, levels(fit$domain))
    expect_identical(rewritten$model$format, fit_format)
    expect_keeps_weights(rewritten, fit)
    kept <- c("embedding", "domain", "confidence", "psm", "loss", "kept.epoch", "positions")
    expect_identical(rewritten[kept], fit[kept])
    expect_identical(rewritten$model$settings, fit$model$settings)
    expect_identical(rewritten$model$smoothing, fit$model$smoothing)
    expect_predicts(GetModel(rewritten), released$predictions[[name]])
    expect_identical(codes_of(rewritten), "earlier_version")
  }
})

test_that("their names, results and predictions still belong together", {
  fit <- released$fits$spaceflow
  expect_identical(names_of(RenameDomains(fit, c(Edge = "Rim"))), c("Rim", "Middle", "Rim"))
  prediction <- released$predictions$spaceflow
  again <- with(released$new, PredictDomains(counts, released$models$spaceflow, coords = coords, sample.by = sample))
  for (object in list(fit, prediction, again)) expect_s3_class(PlotPAGA(object, released$paga), "ggplot")
  expect_error(PlotPAGA(FindDomains(fit, n.domains = 2), released$paga), "other domains")
  expect_identical(nlevels(FindDomains(prediction, n.domains = 4)$domain), 4L)
  expect_error(GetModel(prediction), "predicted")
})

for (container in c("list", "Seurat", "SpatialExperiment")) {
  test_that(paste("separate fits and a named clustering of 0.3.0 open in a", container), {
    if (container != "list") skip_if_not_installed(container)
    object <- switch(container,
      list = released$separate,
      Seurat = unserialize(released$seurat),
      SpatialExperiment = unserialize(released$experiment)
    )
    expect_predicts(GetModel(object, sample = "sample2"), released$separate.prediction)
    expect_length(unique(drawn(PlotTraining(object))$PANEL), 2)
    renamed <- RenameDomains(object, c(sample2_4 = "Top"), group.by = "fine")
    expect_identical(which(renamed$fine == "Top"), which(object$fine == "sample2_4"))
    expect_identical(names(stored_records(renamed)$spaceflow$parts), c("sample1", "sample2"))
    expect_true("Top" %in% GetModel(renamed, group.by = "fine", sample = "sample2")$domains)
    again <- FindDomains(renamed, 4, cluster.name = "again")$again
    expect_identical(levels(again), levels(object$fine))
    expect_identical(sub("_.*", "", again), sub("_.*", "", object$fine))
  })
}
