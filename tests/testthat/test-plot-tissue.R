two <- small_tissue(as = "list", n.samples = 2)
unfitted <- function(plot, ...) plot(tissue$counts, ..., coords = tissue$coords)
colours_in <- function(plot, labels) c(tapply(layer_of(plot, "GeomCells")$colour, as.character(labels), unique))

test_that("labels and numbers are drawn without a fit, each as what they are", {
  expect_length(unique(drawn(unfitted(PlotDomains, as.integer(tissue$truth)))$colour), 3)
  expect_identical(drawn(unfitted(PlotDomains, tissue$gradient)), drawn(unfitted(PlotFeatures, tissue$gradient)))
  genes <- unfitted(PlotFeatures, c("gene2", "gene1"))$data
  expect_equal(genes$value, as.vector(t(log_normalise(tissue$counts)[2:1, ])))
  mixed <- PlotFeatures(reference, c("psm", "gene1", "confidence"), counts = tissue$counts)$data
  expect_identical(levels(mixed$feature), c("psm", "gene1", "confidence"))
  expect_identical(as.vector(tapply(mixed$value, mixed$feature, max)), c(1, 1, 1))
  expect_error(PlotFeatures(reference, "domain"), "PlotDomains")
  expect_error(unfitted(PlotFeatures, "Gene1"), "not among the genes")
  expect_error(PlotPSM(reference, zooom = 1), "zooom")
})

test_that("a domain keeps its colour when it is renamed, others are divided, or the object is subset", {
  fit <- quick_matrix(n.domains = 3)
  colours <- DomainColours(fit)
  expect_identical(colours_in(PlotDomains(fit), fit$domain), colours)
  expect_identical(DomainColours(RenameDomains(fit, c("b", "b", "a"))), c(b = colours[[1]], a = colours[[3]]))
  divided <- suppressWarnings(FindSubdomains(
    fit,
    1,
    n.domains = 2,
    counts = tissue$counts,
    threads = 2,
    verbose = FALSE
  ))
  expect_identical(unname(DomainColours(divided)), domain_colours(4)[c(1, 4, 2, 3)])
  expect_identical(unique(layer_of(PlotComposition(fit), "GeomCol")$fill), unname(colours))
  skip_if_not_installed("Seurat")
  object <- quick(small_tissue(as = "Seurat"), n.domains = 3)
  part <- suppressWarnings(object[, object$spaceflow_domain != 1])
  expect_identical(colours_in(PlotDomains(part), part$spaceflow_domain), DomainColours(object)[-1])
})

test_that("fifty colours are far apart, and a colour does not depend on their number", {
  lab <- convertColor(t(col2rgb(domain_colours(50))) / 255, "sRGB", "Lab")
  expect_gt(min(dist(lab)), 15)
  expect_identical(domain_colours(80)[1:50], domain_colours(50))
  expect_identical(nrow(layer_of(unfitted(PlotDomains, factor(rep(1:50, 8))), "GeomLabel")), 50L)
})

test_that("highlight, zoom and split.by choose what is shown", {
  expect_identical(drawn(unfitted(PlotDomains, tissue$truth, highlight = 2))$colour != "grey90", tissue$truth == 2)
  expect_error(unfitted(PlotDomains, tissue$truth, highlight = 7), "no domain")
  box <- c(range(tissue$coords[1:9, 1]), range(tissue$coords[, 2]))
  zoomed <- unfitted(PlotDomains, tissue$truth, zoom = box)
  expect_equal(zoomed$coordinates$limits$x, box[1:2])
  expect_identical(nrow(zoomed$data), sum(tissue$coords[, 1] >= box[1] & tissue$coords[, 1] <= box[2]))
  expect_error(unfitted(PlotDomains, tissue$truth, zoom = box + 1e6), "lie within")
  split <- drawn(unfitted(PlotFeatures, "gene1", split.by = tissue$truth))
  expect_identical(as.integer(split$PANEL), as.integer(tissue$truth))
  expect_identical(split$colour, drawn(unfitted(PlotFeatures, "gene1"))$colour)
})

test_that("a scale bar has its stated length, and samples of a known unit share one magnification", {
  coords <- square(20) * ifelse(two$sample == "sample1", 1, 3)
  plot <- PlotDomains(two$counts, two$truth, coords = coords, sample.by = two$sample, microns = 10)
  bars <- layer_of(plot, "GeomSegment")
  widths <- as.vector(tapply(plot$data$x, plot$data$panel, function(x) diff(range(x))))
  expect_identical(layer_of(plot, "GeomText")$label, rep("100 \u00b5m", 2))
  expect_equal(100 * widths / (bars$xend - bars$x), c(190, 570))
  expect_length(unfitted(PlotDomains, tissue$truth)$layers, 1)
})

test_that("trends have intervals, a line for each sample, and a heatmap", {
  trend <- function(...) PlotPSMGenes(two$counts, c("gene1", "gene2"), psm = two$gradient, n.bins = 4, ...)
  values <- log_normalise(two$counts)["gene1", rank(two$gradient, ties.method = "min") <= 100]
  expect_equal(trend()$data$error[1], sd(values) / sqrt(length(values)))
  expect_length(unique(layer_of(trend(sample.by = two$sample), "GeomLine")$colour), 2)
  expect_identical(nrow(layer_of(trend(type = "heatmap"), "GeomTile")), 8L)
})

# A Visium slide whose image is red where the spots of the first domain lie.
spots <- cbind(200 + 20 * (square(20)[, 1] + square(20)[, 2] %% 2 / 2), 60 + 10 * sqrt(3) * square(20)[, 2])
rownames(spots) <- colnames(tissue$counts)
is_red <- spots[, 1] < 400 & spots[, 2] < 200
stain <- array(1, c(50, 80, 3))
stain[1:20, 1:40, 2:3] <- 0

expect_on_image <- function(object, ...) {
  plot <- PlotDomains(object, is_red, image = TRUE, ...)
  withr::local_pdf(NULL)
  image <- ggplot2::layer_grob(plot, 1)[[1]]
  points <- ggplot2::layer_grob(plot, 2)[[1]]
  share <- function(axis, size) {
    (as.numeric(points[[axis]]) - as.numeric(image[[axis]])) / as.numeric(image[[size]]) + 0.5
  }
  pixels <- cbind(50 - floor(50 * share("y", "height")), 1 + floor(80 * share("x", "width") + 1e-9))
  testthat::expect_identical(col2rgb(as.matrix(image$raster)[pixels])["green", ] == 0, unname(is_red))
  bar <- layer_of(plot, "GeomSegment")
  testthat::expect_equal(c(bar$xend - bar$x, layer_of(plot, "GeomText")$label == "500 \u00b5m"), c(100, TRUE))
}

test_that("spots lie on Seurat's image, with a scale bar", {
  skip_if_not_installed("Seurat")
  object <- bare_seurat()
  expect_error(PlotDomains(object, is_red, image = TRUE, coords = spots), "no image")
  object@images$slice <- methods::new(
    "VisiumV2",
    image = stain, scale.factors = Seurat::scalefactors(11, 20, 0.3, 0.1), assay = "Spatial", key = "slice_",
    boundaries = new_fov(spots[, 2:1])@boundaries
  )
  attr(object@images$slice, "coords_x_orientation") <- NULL
  expect_on_image(object)
  expect_on_image(object, flip.y = TRUE)
  expect_on_image(quick(object, coords = tissue$coords))
})

test_that("spots lie on a SpatialExperiment's image", {
  skip_if_not_installed("SpatialExperiment")
  image <- SpatialExperiment::SpatialImage(as.raster(stain))
  expect_on_image(SpatialExperiment::SpatialExperiment(
    assays = list(counts = tissue$counts), sample_id = "slice",
    spatialCoords = `colnames<-`(spots, c("pxl_col_in_fullres", "pxl_row_in_fullres")),
    imgData = S4Vectors::DataFrame(sample_id = "slice", image_id = "lowres", data = I(list(image)), scaleFactor = 0.1)
  ))
})

test_that("patches and zooms of an imaging field are in the object's own x and y", {
  skip_if_not_installed("Seurat")
  object <- bare_seurat()
  object@images$fov <- new_fov(spots)
  patch <- FindPatches(object, is_red, groups = TRUE, threads = 2)$patches
  expect_equal(c(patch$x, patch$y), colMeans(spots[is_red, ]))
  expect_identical(nrow(PlotDomains(object, is_red, zoom = c(0, 399, 0, 200))$data), sum(is_red))
})
