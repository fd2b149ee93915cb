logged <- log_normalise(tissue$counts)
scale_read <- function(values, ...) describe_scale(dataset_of(values, coords = tissue$coords, ...)$scale)
noisy <- withr::with_seed(1, as.matrix(tissue$counts) * runif(40000, 0.7, 1.3))

test_that("normalised values in any base, under any name, give the results of their counts", {
  per_million <- expm1(logged) * 100
  forms <- list(logged, logged / log(2), logged / log(10), logged / log(3), log1p(per_million), per_million)
  for (values in c(forms, list(log1p(tissue$counts), signif(logged, 5)))) {
    expect_same_fit(quick_matrix(values))
    expect_identical(markers_of(values), markers_of())
    expect_identical(SummariseDomains(values, tissue$truth, verbose = FALSE)$counts[, 1], rowSums(
      as.matrix(tissue$counts[, tissue$truth == 1])
    ))
  }
  expect_identical(markers_of(layer = "data"), markers_of())
  expect_identical(signals_of(logged / log(2)), signals_of())
  expect_equal(PlotMarkers(logged / log(2), "gene1", group.by = tissue$truth)$data, PlotMarkers(
    tissue$counts, "gene1",
    group.by = tissue$truth
  )$data)
  expect_match(said(quick_matrix(logged / log(2), verbose = TRUE)), "logs to base 2")
})

test_that("logs of some genes keep the depth of all", {
  columns <- c("p_val", "avg_log2FC", "gene")
  for (test in c("score", "wilcox")) {
    expected <- every_marker(features = paste0("gene", 1:30), test = test)
    expect_equal(every_marker(logged[1:30, ], test = test)[columns], expected[columns], tolerance = 0.01)
  }
})

test_that("logs without counts behind them are unlogged, and cannot be summed", {
  values <- log_normalise(noisy) / log(2)
  expect_identical(scale_read(values), "logs to base 2")
  expect_equal(markers_of(values, test = "wilcox"), markers_of(noisy, test = "wilcox"))
  expect_error(SummariseDomains(values, tissue$truth, verbose = FALSE), "cannot be summed")
})

test_that("counts with fractions are counts, and what cannot be told is asked", {
  volumes <- withr::with_seed(1, runif(400, 20, 60))
  for (values in list(noisy, tissue$counts %*% Matrix::Diagonal(x = 1 / volumes))) {
    expect_identical(scale_read(unname(values)), "counts")
  }
  unclear <- log1p(noisy * (noisy > 1.5))
  expect_error(quick_matrix(unclear), "Cannot tell.*values")
  expect_identical(scale_read(unclear, layer = "data"), "natural logs")
  fit <- quick_matrix(unclear, values = "log")
  expect_identical(markers_of(fit, NULL, counts = unclear), markers_of(fit, NULL, counts = unclear, values = "log"))
  expect_identical(sum(SummariseDomains(fit, counts = tissue$counts, verbose = FALSE)$counts), sum(tissue$counts))
  expect_error(quick_matrix(tissue$counts * 9, values = "log"), "too high for logs")
  expect_error(quick_matrix(values = "logs"), "must be one of")
})

test_that("z-scores, components and arcsinh intensities are fitted as they are", {
  z <- t(scale(t(logged)))
  components <- t(prcomp(t(z), rank. = 10)$x)
  for (values in list(z, components, asinh(noisy + 0.5))) {
    for (run in list(RunSpaceFlow, function(...) RunStDGCC(..., hidden = 16))) {
      fit <- quick_matrix(values, n.domains = 3, run = run)
      expect_gt(CompareDomains(fit$domain, tissue$truth)$ARI, 0.7)
    }
    expect_true(all(stages_of(fit)$features$normaliser$deviations == 1))
    again <- PredictDomains(values, GetModel(fit), coords = tissue$coords, verbose = FALSE)
    expect_gt(mean(again$domain == fit$domain), 0.95)
    expect_error(markers_of(values), "needs counts")
  }
  expect_true(all(is.finite(quick_matrix(z, recipe = "paper", n.features = 40)$embedding)))
  expect_error(quick_matrix(z, values = "counts"), "negative")
})

for (container in c("Seurat", "SpatialExperiment")) {
  test_that(paste("reductions of a", container, "object serve as input and as positions"), {
    skip_if_not_installed(container)
    object <- small_tissue(as = container)
    stored <- list(harmony = prcomp(t(logged), rank. = 10)$x, spatial = tissue$coords)
    for (name in names(stored)) {
      values <- `colnames<-`(stored[[name]], paste0(name, "X_", seq_len(ncol(stored[[name]]))))
      if (container == "Seurat") {
        object[[name]] <- SeuratObject::CreateDimReducObject(values[400:1, ], assay = "Spatial")
      } else {
        SingleCellExperiment::reducedDim(object, name) <- values
      }
    }
    expect_same_fit(quick(object, coords = "spatial"))
    fitted <- quick(object, coords = "spatial", input.reduction = "harmony")
    expect_same_fit(fitted, quick_matrix(t(stored$harmony)))
    expect_gt(nrow(markers_of(fitted, NULL)), 20)
    expect_error(PredictDomains(object, GetModel(fitted), verbose = FALSE), "input.reduction")
    expect_error(quick(object, input.reduction = "pca"), '"harmony"')
    expect_error(quick_matrix(input.reduction = "pca"), "no reduction")
  })
}

test_that("rounded values and centred log ratios still give the cells' depths, and square roots are no logs", {
  withr::local_seed(1)
  deep <- rep(c(FALSE, TRUE), each = 200)
  counts <- draw_counts(ifelse(deep, 500, 100), 400)
  for (values in list(round(log_normalise(counts), 2), round(expm1(log_normalise(counts)) * 100))) {
    expect_equal(Matrix::colSums(dataset_of(values, coords = square(20))$counts), colSums(counts), tolerance = 0.01)
  }
  ratios <- log1p(sweep(counts, 2, exp(colMeans(log1p(counts))), "/"))
  expect_identical(every_marker(ratios, deep), every_marker(counts, deep))
  expect_error(markers_of(sqrt(counts), deep), "square roots")
})
