test_that("a result is not drawn on domains that were found again", {
  fit <- FindDomains(reference, n.domains = 3)
  markers <- markers_of(fit, NULL, counts = tissue$counts)
  paga <- FindPAGA(fit, threads = 2)
  signals <- signals_of(fit, group.by = NULL, counts = tissue$counts)
  plots <- list(
    function(fit, ...) PlotMarkers(fit, markers, "tissue", counts = tissue$counts, ...),
    function(fit, ...) PlotPAGA(fit, paga, ...), function(fit, ...) PlotCommunication(fit, signals, ...)
  )
  finer <- FindDomains(fit, n.domains = 5)
  for (plot in plots) {
    expect_error(plot(finer), "other domains")
    expect_s3_class(plot(finer, group.by = fit$domain), "ggplot")
    expect_s3_class(plot(FindDomains(finer, n.domains = 3)), "ggplot")
    expect_s3_class(plot(RunPSM(FindDomains(fit, n.domains = 5, cluster.name = "fine"), root.domain = 3)), "ggplot")
    predicted <- PredictDomains(tissue$counts, GetModel(fit), coords = tissue$coords, threads = 2, verbose = FALSE)
    expect_s3_class(plot(predicted), "ggplot")
    expect_error(plot(FindDomains(predicted, n.domains = 5)), "other domains")
    other <- PredictDomains(tissue$counts, GetModel(finer), coords = tissue$coords, threads = 2, verbose = FALSE)
    expect_error(plot(other), "other domains")
  }
})

test_that("the same holds for a named clustering of a subset object", {
  skip_if_not_installed("Seurat")
  object <- FindDomains(quick(small_tissue()), n.domains = 3, cluster.name = "coarse")
  paga <- FindPAGA(object, "coarse", threads = 2)
  expect_s3_class(PlotPAGA(suppressWarnings(object[, 11:390]), paga), "ggplot")
  expect_error(PlotPAGA(FindDomains(object, n.domains = 5, cluster.name = "coarse"), paga), "coarse")
})

test_that("an earlier result is drawn under the names that its domains have now", {
  fit <- FindDomains(reference, n.domains = 3)
  swapped <- RenameDomains(fit, c("1" = "3", "3" = "1", "2" = "Middle"))
  plots <- list(
    function(of, on) PlotMarkers(on, markers_of(of, NULL, counts = tissue$counts), "tissue", counts = tissue$counts),
    function(of, on) PlotMarkers(on, markers_of(of, NULL, counts = tissue$counts), counts = tissue$counts),
    function(of, on) PlotPAGA(on, FindPAGA(of, threads = 2)),
    function(of, on) PlotCommunication(on, signals_of(of, group.by = NULL, counts = tissue$counts), source = "3"),
    function(of, on) PlotCommunication(on, signals_of(of, group.by = NULL, counts = tissue$counts), "bubble"),
    function(of, on) {
      PlotCommunication(on, signals_of(of, group.by = rep(1:2, 200), within = TRUE, counts = tissue$counts, max.p = 1))
    }
  )
  shown <- function(plot) list(columns_of(plot$data), ggplot2::ggplot_build(plot)$data)
  for (plot in plots) expect_identical(shown(plot(fit, swapped)), shown(plot(swapped, swapped)))
  for (plot in plots[1:4]) expect_error(plot(fit, RenameDomains(fit, c("1" = "2"))), "since been merged")
})
