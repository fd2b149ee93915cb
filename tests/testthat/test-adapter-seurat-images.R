skip_if_not_installed("Seurat")

with_images <- function(...) {
  object <- bare_seurat()
  object@images <- list(...)
  object
}

visium_parts <- list(
  image = array(1, c(20, 20, 3)), scale.factors = Seurat::scalefactors(50, 60, 0.1, 0.01),
  assay = "Spatial", key = "slice_"
)

visium_v1 <- function(tissue_flags = 1) {
  spots <- data.frame(
    tissue = tissue_flags, row = 0, col = 0, imagerow = tissue$coords[, 2], imagecol = tissue$coords[, 1]
  )
  do.call(methods::new, c("VisiumV1", visium_parts, list(coordinates = spots[400:1, ], spot.radius = 0.02)))
}

visium_v2 <- function(horizontal) {
  boundaries <- new_fov(tissue$coords[400:1, if (horizontal) 1:2 else 2:1])@boundaries
  image <- do.call(methods::new, c("VisiumV2", visium_parts, list(boundaries = boundaries)))
  attr(image, "coords_x_orientation") <- if (horizontal) "horizontal"
  image
}

test_that("Visium images of every generation give the same fit, with rows pointing down", {
  for (image in list(visium_v1(), visium_v2(TRUE), visium_v2(FALSE))) {
    object <- with_images(slice = image)
    fit <- dataset_of(object)
    expect_identical(fit$coords, unname(tissue$coords))
    expect_true(fit$y_down)
  }
  expect_same_fit(quick(with_images(slice = visium_v1())))
})

test_that("plots are turned as Seurat's own are", {
  # Where the points land on the page, whatever scales and flips the plot uses.
  on_page <- function(plot) {
    withr::local_pdf(NULL)
    grobs <- ggplot2::layer_grob(plot)[[1]]
    points <- if (is.null(grobs$children)) grobs else grobs$children[[length(grobs$children)]]
    cbind(as.numeric(points$x), as.numeric(points$y))
  }
  expect_turned_alike <- function(object, seurat_plot) {
    object <- quick(object)
    theirs <- suppressMessages(suppressWarnings(seurat_plot(object, group.by = "spaceflow_domain")[[1]]))
    rows <- match(colnames(object), sub("centroids_", "", theirs$data[["cell"]] %||% rownames(theirs$data)))
    agreement <- cor(on_page(PlotDomains(object)), suppressWarnings(on_page(theirs))[rows, ])
    expect_equal(diag(agreement), c(1, 1))
  }
  expect_turned_alike(small_tissue(), Seurat::SpatialDimPlot)
  expect_turned_alike(with_images(slice = visium_v2(packageVersion("Seurat") >= "5.4.0")), Seurat::SpatialDimPlot)
  expect_turned_alike(with_images(slice = visium_v1()), Seurat::SpatialDimPlot)
  expect_turned_alike(with_images(fov = new_fov(tissue$coords)), Seurat::ImageDimPlot)
})

test_that("spots that the image marks as off the tissue get NA", {
  object <- quick(with_images(slice = visium_v1(rep(0:1, c(40, 360)))))
  expect_identical(unname(which(is.na(object$spaceflow_domain))), 1:40)
})

test_that("a segmentation gives its centroids", {
  corners <- data.frame(
    x = rep(tissue$coords[, 2], each = 4) + c(-9, 9, 9, -9), y = rep(tissue$coords[, 1], each = 4) + c(-9, -9, 9, 9),
    cell = rep(rownames(tissue$coords), each = 4)
  )
  image <- SeuratObject::CreateFOV(corners, type = "segmentation", assay = "Spatial")
  expect_equal(dataset_of(with_images(fov = image))$coords, unname(tissue$coords))
})

test_that("each image is a sample, unless sample.by joins them", {
  turned <- tissue$coords[, 2:1]
  object <- with_images(top = new_fov(turned[1:150, ], "top"), bottom = new_fov(turned[151:400, ], "bottom"))
  # The two images hold different layers.
  suppressWarnings(classes = "spaceflow_domains_mirror_batches", {
    expect_match(said(apart <- quick(object, verbose = TRUE)), "Assuming 2 samples")
    expect_same_fit(apart, quick_matrix(sample.by = rep(1:2, c(150, 250))))
  })
  expect_same_fit(quick(object, sample.by = "orig.ident"))
})

test_that("a crop does not take cells from its parent", {
  turned <- tissue$coords[, 2:1]
  expect_same_fit(quick(with_images(zoom = new_fov(turned[1:50, ], "zoom"), whole = new_fov(turned))))
})

test_that("cells that no image holds are an error", {
  expect_error(quick(with_images(fov = new_fov(tissue$coords[1:350, ]))), '50 of 400 cells \\(first: "cell351"')
})
