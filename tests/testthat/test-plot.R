test_that("each domain has its own colour, and each cell its place", {
  points <- drawn(PlotDomains(reference))
  expect_equal(cbind(points$x, points$y), unname(tissue$coords))
  expect_identical(CompareDomains(points$colour, reference$domain)$ARI, 1)
  expect_identical(anyDuplicated(domain_colours(60)), 0L)
  expect_equal(drawn(PlotPSM(reference, flip.y = TRUE))$y, -points$y)
})

test_that("image rows point down", {
  fit <- quick_matrix(coords = `colnames<-`(tissue$coords[, 2:1], c("imagerow", "imagecol")))
  points <- drawn(PlotDomains(fit))
  expect_equal(cbind(points$x, -points$y), unname(tissue$coords))
})

test_that("each sample has a panel, and keeps its colours alone", {
  two <- small_tissue(as = "list", n.samples = 2)
  fit <- quick_matrix(two$counts, two$coords, sample.by = two$sample)
  both <- drawn(PlotDomains(fit))
  expect_identical(as.integer(both$PANEL), as.integer(two$sample))
  expect_identical(drawn(PlotDomains(fit, samples = "sample2"))$colour, both$colour[two$sample == "sample2"])
  expect_error(PlotDomains(fit, samples = "sample3"), "samples")
})

test_that("every plot can be drawn", {
  withr::local_pdf(NULL)
  expect_identical(drawn(PlotTraining(reference))$y, reference$loss)
  plots <- list(
    PlotDomains(reference), PlotDomains(reference, pt.size = 2, cols = rainbow(20)), PlotPSM(reference),
    PlotTraining(reference), PlotTraining(quick_matrix(epochs = 1))
  )
  for (plot in plots) expect_silent(print(plot))
  expect_error(PlotDomains(reference, cols = "red"), "cols")
  expect_error(PlotDomains(reference, group.by = "layer"), "does not have")
})

test_that("doubtful cells fade", {
  expect_equal(drawn(PlotDomains(reference, confidence = TRUE))$alpha, 0.05 + 0.95 * reference$confidence)
  fit <- FindDomains(reference, n.domains = 5, cluster.name = "fine", threads = 2, verbose = FALSE)
  expect_equal(drawn(PlotDomains(fit, "fine", confidence = TRUE))$alpha, 0.05 + 0.95 * fit$fine_confidence)
  fit$truth <- tissue$truth
  expect_error(PlotDomains(fit, "truth", confidence = TRUE), "truth_confidence")
})

test_that("many cells are drawn as an image, with each disc in its place and colour", {
  image <- paint_discs(c(0.1, 0.9, 5), c(0.9, 0.1, 5), c("#FF0000", "#0000FF80", "black"), 1, c(20, 10))
  # A native raster runs along its rows, from the top, with red in the lowest byte.
  pixels <- matrix(as.vector(image) %% 2^32, 10, byrow = TRUE)
  expect_identical(c(pixels[1, 3], pixels[10, 19], pixels[5, 10]), c(0xFF0000FF, 0x80FF0000, 0x00FFFFFF))

  withr::local_pdf(NULL)
  local_mocked_bindings(max_vector_cells = 100)
  for (plot in list(PlotDomains(reference, confidence = TRUE), PlotPSM(reference, pt.size = 3))) {
    expect_s3_class(grid::makeContent(ggplot2::layer_grob(plot)[[1]])$children[[1]], "rastergrob")
    expect_silent(print(plot))
  }
})
