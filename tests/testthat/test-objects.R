# Objects as Seurat's own functions leave them: merged, transformed, or with several assays.
skip_if_not_installed("Seurat")

# An FOV stores the vertical coordinate first.
imaged <- function(cells = 1:400, name = "fov", coords = tissue$coords) {
  object <- bare_seurat(tissue$counts[, cells])
  object[[name]] <- new_fov(coords[cells, 2:1], name)
  object
}

test_that("a SlideSeq image is joined to the counts by cell name", {
  object <- small_tissue()
  object@images$sample1@coordinates <- object@images$sample1@coordinates[400:1, ]
  expect_identical(class(object@images$sample1)[1], "SlideSeq")
  expect_same_fit(quick(object), quick(small_tissue()))
})

test_that("merged images that overlap are fitted as if they lay far apart", {
  two <- small_tissue(as = "list", n.samples = 2)$coords
  merged <- function(coords) merge(imaged(1:200, "left", coords), imaged(201:400, "right", coords))
  overlapping <- quick(merged(two))
  expect_false(anyNA(overlapping$spaceflow_domain))
  expect_identical(nlevels(drawn(PlotDomains(overlapping))$PANEL), 2L)
  expect_same_fit(overlapping, quick(merged(two + rep(c(0, 2^20), each = 200))))
})

test_that("an FOV that shows its segmentation by default gives its centroids", {
  object <- imaged()
  corners <- data.frame(
    x = rep(tissue$coords[, 2], each = 4) + c(0, 30, 0, 0),
    y = rep(tissue$coords[, 1], each = 4) + c(0, 0, 30, 0),
    cell = rep(rownames(tissue$coords), each = 4)
  )
  object[["fov"]][["segmentation"]] <- SeuratObject::CreateSegmentation(corners)
  SeuratObject::DefaultBoundary(object[["fov"]]) <- "segmentation"
  expect_equal(drawn(PlotDomains(quick(object)))$x, unname(tissue$coords[, 1]))
})

test_that("a microarray of 100 cores in one image gets a filled panel for each", {
  cores <- SimulateTissue(n.cells = 2500, n.genes = 60, n.domains = 2, n.samples = 100, as = "list")
  core <- as.integer(cores$sample) - 1
  object <- bare_seurat(cores$counts)
  object[["fov"]] <- new_fov(cores$coords + 1e4 * cbind(core %% 10, core %/% 10))
  object$core <- cores$sample
  object <- quick(object, sample.by = "core", n.domains = 2)
  expect_false(anyNA(object$spaceflow_psm))
  points <- drawn(PlotDomains(object))
  expect_identical(as.integer(points$PANEL), as.integer(cores$sample))
  expect_gt(min(tapply(points$x, points$PANEL, function(x) diff(range(x)))), 0.8 * diff(range(points$x)))
})

test_that("of two bin sizes with an image each, only the chosen one is fitted", {
  fine <- imaged(1:300, "fine")
  coarse <- SeuratObject::CreateSeuratObject(tissue$counts[, 301:400], assay = "Coarse")
  table <- data.frame(x = tissue$coords[301:400, 2], y = tissue$coords[301:400, 1], cell = colnames(coarse))
  coarse[["coarse"]] <- SeuratObject::CreateFOV(table, type = "centroids", assay = "Coarse", key = "bins_")
  both <- merge(fine, coarse)
  expect_identical(unname(which(!is.na(quick(both)$spaceflow_domain))), 1:300)
  # These bins lie in one layer.
  expect_warning(chosen <- quick(both, assay = "Coarse"), class = "spaceflow_no_structure")
  expect_identical(unname(which(!is.na(chosen$spaceflow_domain))), 301:400)
  expect_true(methods::validObject(chosen))
  expect_same_fit(chosen, suppressWarnings(quick_matrix(tissue$counts[, 301:400])))
})

test_that("the output of SCTransform() gives the fit of the raw counts", {
  corrected <- suppressWarnings(Seurat::SCTransform(imaged(), assay = "Spatial", vst.flavor = "v1", verbose = FALSE))
  expect_identical(SeuratObject::DefaultAssay(corrected), "SCT")
  expect_same_fit(quick(corrected))
  corrected@assays$Spatial <- NULL
  expect_match(said(quick(corrected, verbose = TRUE)), "corrected counts")
})

test_that("merged objects without images or identities are one section, which is said", {
  merged <- merge(bare_seurat(tissue$counts[, 1:200]), bare_seurat(tissue$counts[, 201:400]))
  expect_match(said(fitted <- quick(merged, coords = tissue$coords, verbose = TRUE)), "2 layers are one section")
  expect_same_fit(fitted)
})

test_that("an FOV from Crop() leaves its cells with their parent", {
  skip_if_not_installed("sf")
  object <- imaged()
  zoom <- SeuratObject::Crop(object[["fov"]], x = c(200, 900), y = c(200, 900))
  # Seurat warns that it changes the key.
  suppressWarnings(object[["zoom"]] <- zoom)
  expect_gt(length(SeuratObject::Cells(object[["zoom"]])), 20)
  expect_same_fit(quick(object))
})

test_that("coordinates in the metadata may be text", {
  object <- bare_seurat()
  object$across <- format(tissue$coords[, 1], digits = 17)
  object$along <- factor(format(tissue$coords[, 2], digits = 17))
  expect_same_fit(quick(object, coords = c("across", "along")))
})

test_that("13 domains are 13 in every network and recipe", {
  for (run in list(RunSpaceFlow, RunStDGCC)) {
    for (recipe in c("default", "paper")) {
      fitted <- quick(imaged(), n.domains = 13, recipe = recipe, run = run, epochs = 3, reduction.name = "fit")
      expect_length(unique(fitted$fit_domain), 13)
    }
  }
})

test_that("a list of objects is an error that says to merge them", {
  expect_error(quick(list(imaged(1:200), imaged(201:400))), "Merge")
})
