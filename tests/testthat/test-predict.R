first <- SimulateTissue(900, 100, 4, as = "list")
second <- SimulateTissue(1200, 100, 4, as = "list", layout = "scattered", n.samples = 2)
fitted <- quick_matrix(first$counts, first$coords, n.domains = 4, root.cell = which.min(first$gradient), epochs = NULL)
model <- GetModel(fitted)

predicted <- function(counts = second$counts, with = model, ..., verbose = FALSE) {
  PredictDomains(counts, with, coords = second$coords, sample.by = second$sample, threads = 2, verbose = verbose, ...)
}

accuracy <- function(fit) mean(as.integer(fit$domain) == as.integer(second$truth))

test_that("a model gives its own section back, whatever the network and recipe", {
  for (run in list(RunSpaceFlow, function(...) RunStDGCC(..., hidden = 16))) {
    for (recipe in c("default", "paper")) {
      fit <- quick(first$counts, coords = first$coords, n.domains = 4, run = run, recipe = recipe)
      again <- PredictDomains(first$counts, GetModel(fit), coords = first$coords, batch.by = FALSE, verbose = FALSE)
      expect_equal(again$embedding, fit$embedding, tolerance = 1e-4)
      expect_equal(again$psm, fit$psm, tolerance = 1e-3)
      expect_gt(mean(again$domain == fit$domain), 0.98)
      expect_gt(cor(again$confidence, fit$confidence), 0.9)
    }
  }
})

test_that("new sections get the same domains and pSM, despite a batch effect and another panel", {
  expect_gt(accuracy(predicted()), 0.9)
  expect_gt(cor(predicted()$psm, second$gradient, method = "spearman"), 0.9)
  expect_gt(accuracy(predicted(second$counts * 2^sin(1:100))), 0.9)
  other <- rbind(second$counts[100:41, ], `rownames<-`(second$counts * 5, paste0("other", 1:100)))
  expect_match(said(fit <- predicted(other, verbose = TRUE)), "60 of the model's 100 genes")
  expect_gt(accuracy(fit), 0.85)
  expect_equal(predicted(second$counts[100:1, ])$embedding, predicted()$embedding, tolerance = 1e-5)
  # Genes that are all zero were not measured.
  expect_identical(predicted(second$counts * (1:100 > 40))$domain, predicted(second$counts[41:100, ])$domain)
})

test_that("a sample of one cell is labelled with the others", {
  samples <- c(0, second$sample[-1])
  fit <- PredictDomains(second$counts, model, coords = second$coords, sample.by = samples, verbose = FALSE)
  expect_gt(accuracy(fit), 0.9)
})

test_that("a model keeps names, survives saveRDS(), and its labels serve later steps", {
  file <- withr::local_tempfile()
  saveRDS(GetModel(RenameDomains(fitted, c("Edge", "Upper", "Lower", "Edge"))), file)
  expect_output(print(readRDS(file)), "3 domains and 100 genes")
  fit <- predicted(with = readRDS(file))
  expect_gt(mean(fit$domain == c("Edge", "Upper", "Lower", "Edge")[second$truth]), 0.9)
  expect_s3_class(PlotDomains(fit), "ggplot")
  expect_setequal(as.character(FindDomainMarkers(fit, counts = second$counts)$cluster), levels(fit$domain))
  expect_identical(nlevels(FindDomains(fit, n.domains = 2)$domain), 2L)
  expect_error(PlotTraining(fit), "predicted")
  expect_error(GetModel(fit), "predicted")
})

test_that("containers are labelled as their matrix is", {
  for (container in c("Seurat", "SpatialExperiment")) {
    skip_if_not_installed(container)
    object <- SimulateTissue(1200, 100, 4, as = container, layout = "scattered", n.samples = 2)
    labelled <- PredictDomains(object, model, verbose = FALSE)
    # An older Seurat has the axes the other way round.
    coords <- dataset_of(object)$coords
    expected <- PredictDomains(second$counts, model, coords = coords, sample.by = second$sample, verbose = FALSE)
    expect_identical(unname(labelled$spaceflow_domain), expected$domain)
  }
})

for (container in c("Seurat", "SpatialExperiment")) {
  test_that(paste("a prediction keeps the fit that a", container, "object has, unless it is named"), {
    skip_if_not_installed(container)
    object <- quick(SimulateTissue(900, 100, 4, as = container), n.domains = 2)
    expect_warning(both <- PredictDomains(object, model, verbose = FALSE), class = "spaceflow_fit_kept")
    expect_identical(stored_records(both)$spaceflow, stored_records(object)$spaceflow)
    expect_identical(both$spaceflow_domain, object$spaceflow_domain)
    expect_identical(PlotDomains(both)$data$value, unname(both$spaceflow_predicted_domain))
    expect_identical(nlevels(both$spaceflow_predicted_domain), 4L)
    expect_warning(
      replaced <- PredictDomains(object, model, reduction.name = "spaceflow", verbose = FALSE),
      class = "spaceflow_fit_replaced"
    )
    expect_identical(replaced$spaceflow_domain, both$spaceflow_predicted_domain)
    expect_no_warning(PredictDomains(replaced, model, verbose = FALSE))
  })
}

test_that("too few genes, a damaged model and a later one are errors", {
  expect_error(predicted(second$counts[1:20, ]), "20 of the model's 100 genes")
  expect_error(predicted(unname(as.matrix(second$counts))), "0 of the model's")
  expect_error(predicted(values = "scaled"), "fitted to counts")
  expect_error(predicted(with = fitted), "GetModel")
  changed <- function(...) predicted(with = structure(override(unclass(model), list(...)), class = class(model)))
  expect_error(changed(bytes = replace(model$bytes, 999, !model$bytes[999])), "damaged")
  expect_error(changed(bytes = model$bytes[1:500]), "damaged")
  expect_error(changed(bytes = NULL), "damaged")
  expect_error(changed(features = model$features[-1]), "damaged")
  expect_error(changed(domains = "1"), "damaged")
  expect_error(changed(format = model_format + 1L), "Update")
  expect_error(GetModel(quick_matrix(unname(as.matrix(tissue$counts)), unname(tissue$coords))), "no names")
})

separately <- function(...) quick(second$counts, coords = second$coords, sample.by = second$sample, joint = FALSE, ...)

test_that("joint = FALSE gives each sample the fit that it would have alone", {
  both <- separately(n.domains = 3)
  expect_identical(levels(both$domain), paste0(rep(c("sample1_", "sample2_"), each = 3), 1:3))
  cells <- second$sample == "sample2"
  alone <- quick(second$counts[, cells], coords = second$coords[cells, ], n.domains = 3)
  expect_identical(both$embedding[cells, ], alone$embedding)
  expect_identical(both$psm[cells], alone$psm)
  expect_identical(as.character(both$domain[cells]), paste0("sample2_", alone$domain))
  expect_identical(GetModel(both, sample = "sample2")$bytes, GetModel(alone)$bytes)
  expect_error(GetModel(both), "sample1")

  expect_identical(nlevels(FindDomains(both, n.domains = 2)$domain), 4L)
  rooted <- RunPSM(both, root.cell = "cell700")
  expect_identical(c(rooted$psm[700], rooted$psm[!cells]), c(0, both$psm[!cells]))
  expect_length(unique(drawn(PlotTraining(both))$PANEL), 2)
  expect_error(separately(n.domains = 601), "sample1")
})

test_that("multisession workers give the sequential results, and their errors name the sample", {
  skip_if_not_installed("future")
  timeless <- function(fit) c(fit[c("embedding", "domain", "confidence", "psm")], GetDiagnostics(fit))
  results <- function() lapply(list(predicted(second$counts[11:100, ]), separately(n.domains = 3)), timeless)
  expected <- results()
  expect_identical(expected[[1]]$sample[expected[[1]]$code == "missing_genes"], levels(second$sample))
  previous <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(previous))
  expect_identical(results(), expected)
  expect_match(said(predicted(second$counts[11:100, ], verbose = TRUE)), '"sample1" and "sample2": Found 90 of')
  expect_error(predicted(second$counts[1:20, ]), "sample1.*20 of the model's")
  workers <- over_sections(
    list(counts = second$counts, coords = second$coords, sample = second$sample, batch = second$sample),
    list(a = 1:3, b = 4:6), function(...) Sys.getpid(), new_context()
  )
  expect_false(Sys.getpid() %in% workers)
})
