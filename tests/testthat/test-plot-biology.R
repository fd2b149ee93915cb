markers <- markers_of()
signals <- signals_of(adjacent.only = TRUE, coords = tissue$coords)

test_that("marker plots show each group's means and detection", {
  genes <- c("gene5", "gene1", "gene9")
  values <- t(log_normalise(tissue$counts)[genes, ])
  sizes <- tabulate(tissue$truth)
  scaled <- scale(rowsum(values, tissue$truth) / sizes)
  dots <- PlotMarkers(tissue$counts, genes, group.by = tissue$truth)$data
  expect_equal(dots$value, as.vector(scaled))
  expect_equal(dots$detected, as.vector(100 * rowsum(+(values > 0), tissue$truth) / sizes))
  tiles <- PlotMarkers(tissue$counts, genes, "heatmap", group.by = tissue$truth)$data
  expect_identical(levels(tiles$gene), genes[hclust(dist(t(scaled)), "average")$order])
  expect_equal(tiles$value, scaled[cbind(as.character(tiles$group), as.character(tiles$gene))])
  cells <- PlotMarkers(tissue$counts, genes[1], "tissue", coords = tissue$coords)$data
  expect_gt(cor(cells$value, expm1(values[, 1])), 0.98)
  expect_error(PlotMarkers(tissue$counts, markers, group.by = letters[tissue$truth]), "same `group.by`")
})

test_that("tiles hold their own cells, and none of another sample", {
  cells <- data.frame(tissue$coords, panel = gl(2, 1, 400), spacing = 1)
  cells$spacing <- cell_spacing(cells$x, cells$y)
  tiles <- tile_cells(cells, 40)
  own <- tiles$table[tiles$of_cell, ]
  expect_lt(nrow(tiles$table), 150)
  expect_identical(own$panel, cells$panel)
  expect_true(all(sqrt((own$x - cells$x)^2 + (own$y - cells$y)^2) <= own$spacing / 2 + 1e-9))
})

test_that("trends are means in bins of the pSM", {
  trend <- PlotPSMGenes(tissue$counts, "gene1", psm = 1:400, n.bins = 4)$data
  expect_equal(trend$value, colMeans(matrix(log_normalise(tissue$counts)["gene1", ], 100)))
  expect_equal(trend$psm, c(50.5, 150.5, 250.5, 350.5))
})

test_that("nearly tied pSM values are binned, and tied ones share a bin", {
  withr::local_seed(1)
  for (case in 1:20) {
    psm <- c(0, 1, 0.3 + sample(0:3, 398, replace = TRUE) * .Machine$double.eps / 4)
    expect_lte(nrow(PlotPSMGenes(tissue$counts, "gene1", psm = psm)$data), 6)
  }
})

test_that("arrows and tiles carry the chosen scores", {
  plot <- PlotCommunication(tissue$counts, signals, source = 2, pathway = "A", coords = tissue$coords)
  arrows <- plot$layers[[2]]$data
  chosen <- subset(signals, source == 2 & target != 2 & pathway_name == "A")
  expect_gt(nrow(arrows), 0)
  expect_equal(sum(arrows$weight), sum(chosen$prob))
  expect_equal(sum(PlotCommunication(tissue$counts, signals, "heatmap")$data$weight), sum(signals$prob))
  expect_error(PlotCommunication(tissue$counts, signals, pathway = "a"), 'closest is "A"')
  expect_error(PlotCommunication(tissue$counts, signals, source = "{x}"), "no source")
})

test_that("PAGA's nodes lie at their median pSM", {
  nodes <- layer_of(PlotPAGA(reference, FindPAGA(reference, threads = 2)), "GeomPoint")
  expect_equal(nodes$x, as.vector(tapply(reference$psm, reference$domain, median)))
})

test_that("every plot can be drawn", {
  withr::local_pdf(NULL)
  paga <- FindPAGA(reference, threads = 2)
  halves <- tissue$coords[, 1] > median(tissue$coords[, 1])
  parts <- signals_of(within = halves, split.by = rep(1:2, 200))
  on_tissue <- function(signals, ...) PlotCommunication(tissue$counts, signals, coords = tissue$coords, ...)
  plots <- list(
    PlotMarkers(tissue$counts, markers),
    PlotMarkers(tissue$counts, markers, "heatmap"),
    PlotMarkers(tissue$counts, markers[1, ], "heatmap"),
    PlotMarkers(tissue$counts, markers, "tissue", coords = tissue$coords, sample.by = halves),
    PlotPSMGenes(reference, FindPSMGenes(reference, counts = tissue$counts, threads = 2), counts = tissue$counts),
    PlotEnrichment(EnrichGO(markers, split(markers$gene, markers$cluster), verbose = FALSE)),
    PlotPAGA(reference, paga),
    PlotPAGA(reference, paga, "tissue"),
    on_tissue(signals),
    on_tissue(signals, top.n = 1),
    on_tissue(subset(signals, source != target), group.by = tissue$truth),
    on_tissue(signals, type = "bubble"),
    on_tissue(parts, sample.by = rep(1:2, 200)),
    on_tissue(parts, type = "bubble"),
    on_tissue(parts, type = "circle"),
    on_tissue(parts, type = "heatmap"),
    on_tissue(signals, type = "circle", top.n = 1),
    on_tissue(signals, outline = TRUE, microns = 10)
  )
  for (plot in plots) expect_silent(print(plot))
})

test_that("an empty result gives a plot that says so", {
  plots <- list(
    PlotMarkers(tissue$counts, markers[0, ]), PlotCommunication(tissue$counts, signals[0, ]),
    PlotPSMGenes(tissue$counts, FindPSMGenes(matrix(1, 2, 400), psm = 1:400)),
    PlotEnrichment(EnrichGO(markers, list(all = rownames(tissue$counts)), verbose = FALSE)),
    PlotPAGA(reference, FindPAGA(reference, threads = 2)[0, ])
  )
  for (plot in plots) expect_match(drawn(plot)$label, "^No ")
})
