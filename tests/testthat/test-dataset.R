two <- small_tissue(as = "list", n.samples = 2)

every_step <- function(object, ...) {
  lapply(list(
    markers = markers_of(object, NULL, ...), psm = FindPSMGenes(object, ..., threads = 2, verbose = FALSE),
    signals = signals_of(object, group.by = NULL, adjacent.only = TRUE, ...), paga = FindPAGA(object, threads = 2),
    sizes = SummariseDomains(object, ..., verbose = FALSE)$proportions[1:4]
  ), columns_of)
}

for (container in c("Seurat", "SpatialExperiment")) {
  test_that(paste("a", container, "object gives the results of a matrix, with or without a fit"), {
    skip_if_not_installed(container)
    withr::local_pdf(NULL)
    object <- small_tissue(as = container, n.samples = 2)
    signals <- signals_of(object, group.by = "truth", adjacent.only = TRUE)
    plain <- signals_of(two$counts, simple_pairs, two$truth, TRUE, coords = two$coords, sample.by = two$sample)
    expect_identical(signals, plain, ignore_attr = "grouping")
    expect_silent(print(PlotCommunication(object, signals)))
    expect_error(markers_of(object, NULL), "Pass `group.by`")
    expect_error(markers_of(object, "layer"), "does not have")
    expect_error(markers_of(object, "truth", counts = two$counts), "counts")

    object <- quick(object, n.domains = 3)
    # Some versions of Seurat turn the tissue, so the matrix is fitted at the object's own positions.
    positions <- read_fit(object, NULL, NULL)$positions
    two_fit <- quick_matrix(two$counts, cbind(positions$x, positions$y), sample.by = two$sample, n.domains = 3)
    expect_identical(every_step(object), every_step(two_fit, counts = two$counts))
    part <- suppressWarnings(object[, 51:350])
    expected <- markers_of(
      two$counts[, 51:350], two_fit$domain[51:350],
      sample.by = two$sample[51:350], coords = cbind(positions$x, positions$y)[51:350, ]
    )
    expect_identical(columns_of(markers_of(part, NULL)), columns_of(expected))
    expect_silent(print(PlotMarkers(part, markers_of(part, NULL), "tissue")))
    expect_silent(print(PlotPAGA(part, FindPAGA(part, threads = 2))))

    renamed <- RenameDomains(object, c("a", "b", "a"))
    expect_identical(levels(markers_of(renamed, NULL)$cluster), c("a", "b"))
    expect_identical(names_of(stored_records(renamed)$spaceflow, "spaceflow_domain"), c("a", "b", "a"))
  })

  test_that(paste("symbols in the feature metadata of a", container, "object are used"), {
    skip_if_not_installed(container)
    counts <- `rownames<-`(tissue$counts, sprintf("ENSG%011d", 1:100))
    symbols <- data.frame(symbol = rownames(tissue$counts), row.names = rownames(counts))
    if (container == "Seurat") {
      object <- bare_seurat(counts)
      object[["Spatial"]] <- SeuratObject::AddMetaData(object[["Spatial"]], symbols)
    } else {
      object <- SpatialExperiment::SpatialExperiment(list(counts = counts), rowData = symbols)
    }
    expect_identical(signals_of(object), signals_of())
    chosen <- quick(object, coords = tissue$coords, features = symbols$symbol[1:30])
    expect_identical(stored_records(chosen)$spaceflow$model$features, rownames(counts)[1:30])
    markers <- markers_of(object)
    expect_identical(markers$symbol, markers_of()$gene)
    sets <- list(first = markers$symbol[1:8])
    expect_identical(EnrichGO(markers, sets, verbose = FALSE), EnrichGO(markers_of(), sets, verbose = FALSE))
    expect_identical(PlotMarkers(object, markers)$data, PlotMarkers(tissue$counts, markers_of())$data)
  })
}

test_that("an object merged after fitting still works with a grouping of its own", {
  skip_if_not_installed("SpatialExperiment")
  object <- small_tissue(as = "SpatialExperiment")
  halves <- lapply(list(1:200, 201:400), function(cells) quick(object[, cells]))
  merged <- suppressMessages(do.call(SingleCellExperiment::cbind, halves))
  expect_error(markers_of(merged, NULL), "no usable fit")
  expect_equal(log(markers_of(merged, "truth", sample.by = rep(1, 400))$p_val), log(markers_of()$p_val))
})

test_that("counts on disk give the same markers", {
  skip_if_not_installed("HDF5Array")
  on_disk <- HDF5Array::writeHDF5Array(tissue$counts, withr::local_tempfile(), "counts", with.dimnames = TRUE)
  expect_identical(markers_of(on_disk), markers_of())
})

test_that("the fit of a matrix takes its counts by cell name", {
  expected <- markers_of(group.by = reference$domain, coords = tissue$coords)
  expect_identical(markers_of(reference, NULL, counts = tissue$counts[, 400:1]), expected, ignore_attr = "grouping")
  expect_error(markers_of(reference, NULL), "Pass the matrix as `counts`")
  expect_error(markers_of(reference, NULL, counts = tissue$counts[, -1]), "lacks 1 of 400")
})

test_that("bad groups and arguments are errors that name the remedy", {
  expect_error(markers_of(group.by = rep("{x}", 400)), "only one group.*\\{x\\}")
  expect_error(markers_of(group.by = tissue$truth[-1]), "399 cells")
  expect_error(markers_of(group.by = "truth"), "pass the values")
  expect_error(markers_of(group.by = rep(NA, 400)), "0 different values")
  expect_error(signals_of(group.by = 1:400), "needs 1 to 250")
  expect_error(markers_of(features = "nothing"), "not among the genes")
  expect_error(markers_of(minpct = 0), "minpct")
  expect_error(markers_of(-tissue$counts), "negative")
})

for (container in c("Seurat", "SpatialExperiment")) {
  test_that(paste("later steps use the counts that a", container, "object was fitted with"), {
    skip_if_not_installed(container)
    object <- small_tissue(as = container)
    clean <- Matrix::drop0(tissue$counts - (tissue$counts > 0))
    if (container == "Seurat") {
      SeuratObject::LayerData(object, layer = "clean") <- clean
    } else {
      SummarizedExperiment::assay(object, "clean") <- clean
    }
    object <- quick(object, layer = "clean")
    expect_identical(sum(SummariseDomains(object)$counts), sum(clean))
    expect_identical(sum(SummariseDomains(object, layer = "counts")$counts), sum(tissue$counts))
    if (container == "Seurat") {
      expect_identical(sum(SummariseDomains(object, assay = "Spatial")$counts), sum(clean))
      SeuratObject::LayerData(object, layer = "clean") <- NULL
    } else {
      SummarizedExperiment::assay(object, "clean") <- NULL
    }
    expect_error(SummariseDomains(object), "which the fit was made from")
  })
}

test_that("one dataset serves several steps, without the container", {
  context <- new_context(threads = 2)
  dataset <- select_genes(dataset_of(tissue$counts, coords = tissue$coords), NULL, context)
  limits <- list(only.pos = TRUE, min.pct = 0.01, logfc.threshold = 0.1, max.p.adj = 0.05)
  markers <- find_markers(dataset, tissue$truth, list(list(cells = 1:400, tested = 1:3)), "score", limits, context)
  expect_identical(columns_of(markers), columns_of(markers_of(coords = tissue$coords)))
  expect_identical(summarise_domains(dataset, tissue$truth, NULL), SummariseDomains(tissue$counts, tissue$truth))
})
