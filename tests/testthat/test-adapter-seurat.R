skip_if_not_installed("Seurat")

with_coords <- function(object) SeuratObject::AddMetaData(object, as.data.frame(tissue$coords))
quick_seurat <- function(object, ...) quick(with_coords(object), coords = c("x", "y"), ...)
fitted <- quick_seurat(bare_seurat())

test_that("results go to the reduction, the metadata, the tools and the command log", {
  expect_same_fit(fitted)
  expect_identical(unname(fitted$spaceflow_domain), reference$domain)
  expect_identical(unname(fitted$spaceflow_confidence), reference$confidence)
  expect_identical(unname(fitted$spaceflow_psm), reference$psm)
  expect_identical(SeuratObject::Tool(fitted, "SpaceFlowR")$spaceflow$model, reference$model)
  expect_identical(SeuratObject::Command(fitted, "RunSpaceFlow.Spatial.spaceflow", "epochs"), 8)
  expect_true(methods::validObject(fitted))
})

test_that("Seurat's own functions work on the result", {
  withr::local_pdf(NULL)
  object <- quick(small_tissue(), n.domains = 3)
  points <- suppressWarnings(drawn(print(Seurat::SpatialDimPlot(object, group.by = "spaceflow_domain"))[[1]]))
  expect_length(unique(points$fill), 3)
  object <- suppressWarnings(Seurat::RunUMAP(object, reduction = "spaceflow", dims = 1:50, verbose = FALSE))
  expect_identical(dim(embedding_of(object, "umap")), c(400L, 2L))
})

test_that("an object holds several fits, and steps default to the latest", {
  object <- quick_seurat(fitted, reduction.name = "space_flow", seed = 1)
  object <- quick_seurat(object, run = RunStDGCC, epochs = 2)
  expect_same_fit(object)
  object <- FindDomains(object, n.domains = 9, reduction = "space_flow")
  object <- FindDomains(object, n.domains = 2)
  expect_identical(c(nlevels(object$space_flow_domain), nlevels(object$stdgcc_domain)), c(9L, 2L))
  expect_identical(object$spaceflow_domain, fitted$spaceflow_domain)
  expect_identical(read_fit(quick_seurat(object, n.dims = 5), NULL, NULL)$name, "spaceflow")
  expect_error(quick_seurat(object, reduction.name = "Spatial"), "reduction.name")
})

test_that("split layers, old assays and SCT give the fit of the joined counts", {
  split_up <- bare_seurat()
  split_up[["Spatial"]] <- split(split_up[["Spatial"]], f = rep(c("b", "a"), 200))
  expect_same_fit(quick_seurat(split_up))
  expect_same_fit(quick_seurat(bare_seurat(SeuratObject::CreateAssayObject(tissue$counts))))
  corrected <- bare_seurat()
  model <- methods::new("SCTModel", umi.assay = "Spatial", cell.attributes = as.data.frame(tissue$coords))
  corrected[["SCT"]] <- Seurat::CreateSCTAssayObject(counts = tissue$counts[1:50, ], SCTModel.list = list(a = model))
  SeuratObject::DefaultAssay(corrected) <- "SCT"
  expect_same_fit(quick_seurat(corrected))
})

test_that("sections with different panels use the genes that they share", {
  merged <- merge(bare_seurat(tissue$counts[1:90, 1:200]), bare_seurat(tissue$counts[11:100, 201:400]))
  expect_match(said(object <- quick_seurat(merged, verbose = TRUE)), "80 of 100 genes")
  expect_same_fit(object, quick_matrix(tissue$counts[11:90, ]))
})

test_that("a data layer without counts is used as logged", {
  logged <- log1p(tissue$counts)
  object <- suppressWarnings(bare_seurat(SeuratObject::CreateAssayObject(data = logged)))
  expect_same_fit(quick_seurat(object), quick_matrix(logged, layer = "data"))
})

test_that("cells outside the assay or off the tissue get NA", {
  object <- bare_seurat()
  object[["Bins"]] <- SeuratObject::CreateAssay5Object(tissue$counts[, 101:400])
  object$in_tissue <- rep(1:0, c(380, 20))
  expect_match(said(object <- quick_seurat(object, assay = "Bins", verbose = TRUE)), "20 spots marked as off")
  expect_identical(unname(which(!is.na(object$spaceflow_psm))), 101:380)
  expect_same_fit(object, quick_matrix(tissue$counts[, 101:380]))
  expect_identical(unname(RunPSM(object, root.cell = 150)$spaceflow_psm[150]), 0)
})

test_that("later steps follow a subset, and ask for a new fit after a merge", {
  part <- subset(fitted, cells = paste0("cell", 300:101))
  part <- RunPSM(FindDomains(part, n.domains = 2), root.cell = "cell150")
  expect_identical(part$spaceflow_psm[["cell150"]], 0)
  expect_setequal(drawn(PlotDomains(part))$y, tissue$coords[101:300, 2])
  expect_error(FindDomains(merge(fitted, part, add.cell.ids = c("a", "b"), merge.dr = TRUE)), "again")
  renamed <- SeuratObject::RenameCells(part, add.cell.id = "a")
  expect_identical(drawn(PlotPSM(renamed)), drawn(PlotPSM(part)))
  expect_identical(unname(FindDomains(renamed, 2)$spaceflow_domain), unname(FindDomains(part, 2)$spaceflow_domain))
})

test_that("a failed call leaves the object unchanged", {
  object <- bare_seurat()
  before <- serialize(object, NULL)
  expect_error(quick(object), "no spatial coordinates")
  expect_error(quick(object, coords = tissue$coords, learning.rate = 1e30), "diverged")
  expect_error(quick(object, coords = c("x", "y")), "does not have")
  expect_error(quick(object, assay = "RNA"), "assay")
  expect_error(quick(object, layer = "spliced"), "layer")
  expect_identical(serialize(object, NULL), before)
})

test_that("merged sections without images are separate samples", {
  merged <- merge(bare_seurat(tissue$counts[, 1:200], project = "a"), bare_seurat(tissue$counts[, -(1:200)]))
  merged$orig.ident[201:400] <- "b"
  expect_match(said(object <- quick_seurat(merged, verbose = TRUE)), "Assuming 2 samples")
  expect_same_fit(object, quick_matrix(sample.by = rep(1:2, each = 200)))
})

test_that("a named clustering cannot overwrite the fit's columns", {
  expect_error(FindDomains(fitted, cluster.name = "spaceflow"), "overwrite")
})

test_that("cells keep their own positions under the names that other cells had", {
  positions <- function(object) drawn(PlotPSM(object))[c("x", "y")]
  part <- subset(fitted, cells = paste0("cell", 201:400))
  expect_identical(positions(SeuratObject::RenameCells(part, new.names = paste0("cell", 1:200))), positions(part))
  expect_identical(positions(SeuratObject::RenameCells(fitted, new.names = paste0("cell", 400:1))), positions(fitted))
})

test_that("renamed cells with equal embeddings keep their positions, or ask for a new fit", {
  # Separate fits of one section and of a copy of it that lies elsewhere.
  counts <- `colnames<-`(cbind(tissue$counts, tissue$counts), paste0("cell", 1:800))
  coords <- unname(rbind(tissue$coords, tissue$coords + 4096))
  twins <- quick(bare_seurat(counts), coords = coords, sample.by = rep(1:2, each = 400), joint = FALSE)
  x_of <- function(object) read_fit(SeuratObject::RenameCells(object, add.cell.id = "a"), NULL, NULL)$positions$x
  expect_identical(x_of(twins), coords[, 1])
  expect_identical(x_of(twins[, c(1:9, 401:409)]), coords[c(1:9, 401:409), 1])
  expect_error(PlotPSM(SeuratObject::RenameCells(twins[, 401:800], add.cell.id = "a")), "Fit the object again")
})
