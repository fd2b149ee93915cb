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
  expect_error(PlotDomains(reference, group.by = "layer"), "no column")
})
