# Objects and names as other tools leave them.

placed_seurat <- function(counts = tissue$counts) bare_seurat(counts, meta.data = data.frame(tissue$coords))

test_that("the raw assay is used whatever other tools made the default, and is named", {
  skip_if_not_installed("Seurat")
  object <- placed_seurat()
  object$type <- paste0("T_", tissue$truth)
  neighbours <- matrix(1, 3, 400, dimnames = list(paste0("T-", 1:3), colnames(object)))
  derived <- suppressWarnings(list(
    combined = SeuratObject::CreateAssayObject(data = log_normalise(tissue$counts)[1:50, ]),
    subset = SeuratObject::CreateAssay5Object(tissue$counts[, 1:100]),
    around = SeuratObject::CreateAssayObject(neighbours),
    denoised = SeuratObject::CreateAssay5Object(tissue$counts * 0.9)
  ))
  for (name in names(derived)) {
    suppressWarnings(object[[name]] <- derived[[name]])
    SeuratObject::DefaultAssay(object) <- name
    expect_match(said(fit <- quick(object, coords = c("x", "y"), verbose = TRUE)), 'assay "Spatial", layer "counts"')
    expect_same_fit(fit)
  }
  expect_identical(dataset_of(object, coords = c("x", "y"), assay = "subset")$cells, 1:100)
  object[["ADT"]] <- SeuratObject::CreateAssay5Object(`rownames<-`(tissue$counts[1:9, ], paste0("CD", 1:9)))
  SeuratObject::DefaultAssay(object) <- "ADT"
  expect_identical(dataset_of(object, coords = c("x", "y"))$assay, "ADT")
})

tags <- `rownames<-`(tissue$counts[1:5, ] * 100, paste0("CD", 1:5))

test_that("antibodies in a layer of their own are left out", {
  skip_if_not_installed("Seurat")
  object <- suppressWarnings(placed_seurat(list(`Antibody Capture` = tags, `Gene Expression` = tissue$counts)))
  expect_match(said(fit <- quick(object, coords = c("x", "y"), verbose = TRUE)), 'not "counts.Antibody Capture"')
  expect_same_fit(fit)
})

test_that("so are antibodies that are marked by their type, in an assay of any name", {
  skip_if_not_installed("SpatialExperiment")
  types <- data.frame(Type = rep(c("Antibody Capture", "Gene Expression"), c(5, 100)))
  object <- SingleCellExperiment::SingleCellExperiment(list(X = rbind(tags, tissue$counts)), rowData = types)
  expect_match(said(fit <- quick(object, coords = tissue$coords, verbose = TRUE)), 'Antibody Capture.*assay "X"')
  expect_same_fit(fit)
})

test_that("a SpatialFeatureExperiment is not turned over a second time", {
  skip_if_not_installed("SpatialExperiment")
  object <- small_tissue(as = "SpatialExperiment")
  image <- SpatialExperiment::SpatialImage(grDevices::as.raster(matrix(0, 2, 2)))
  SpatialExperiment::imgData(object) <- S4Vectors::DataFrame(
    sample_id = "sample1", image_id = "lowres", data = I(list(image)), scaleFactor = 1
  )
  expect_true(dataset_of(object)$y_down)
  turned <- methods::setClass("SpatialFeatureExperiment", contains = "SpatialExperiment", where = environment())
  expect_false(dataset_of(turned(object))$y_down)
})

test_that("gene names that Seurat or make.names() altered still match", {
  true <- c(sprintf("LOC_Os%02d", 1:50), sprintf("%dRik-a", 1:50))
  named <- function(names) `rownames<-`(tissue$counts, names)
  pairs <- data.frame(ligand = true[1:40], receptor = true[41:80])
  sets <- list(planted = head(markers_of(named(true))$gene, 10), other = true[81:100])
  model <- GetModel(quick_matrix(named(true)))
  for (names in list(true, chartr("_", "-", true), make.names(true))) {
    expect_identical(signals_of(named(names), pairs)$prob, signals_of()$prob)
    expect_identical(EnrichGO(markers_of(named(names)), sets, verbose = FALSE)$overlap[1], 10L)
    expect_identical(unique(every_marker(named(names), features = true[60])$gene), names[60])
    predicted <- PredictDomains(named(names), model, coords = tissue$coords, verbose = FALSE)
    expect_identical(predicted$domain, reference$domain)
  }
  expect_identical(match_genes(c("a.b", "a-b", "c.d"), c("a-b", "a_b", "c-d")), c(NA, 1L, 3L))
})

test_that("published tables of pairs are read by their symbols", {
  headers <- list(
    c("Ligand.Name", "Ligand.ApprovedSymbol", "Receptor.Name", "Receptor.ApprovedSymbol"),
    c("Ligand", "Ligand gene symbol", "Receptor", "Receptor gene symbol"),
    c("source", "source_genesymbol", "target", "target_genesymbol")
  )
  for (header in headers) {
    table <- stats::setNames(data.frame("A protein", simple_pairs$ligand, "Another", simple_pairs$receptor), header)
    path <- withr::local_tempfile(fileext = ".csv")
    utils::write.csv(table, path)
    expect_identical(signals_of(db = path)$prob, signals_of()$prob)
  }
})

test_that("sections that overlap in one frame are a warning, which names their column", {
  two <- small_tissue(as = "list", n.samples = 2)
  second <- two$sample == "sample2"
  expect_overlap <- function(code, text = "sample.by") expect_warning(code, text, class = "spaceflow_sections_overlap")
  expect_overlap(dataset_of(two$counts, coords = two$coords))
  expect_overlap(dataset_of(two$counts, coords = two$coords * ifelse(second, 1.07, 1)))
  expect_no_warning(dataset_of(two$counts, coords = two$coords, sample.by = two$sample))
  expect_no_warning(dataset_of(two$counts, coords = two$coords + 1e4 * second))
  skip_if_not_installed("Seurat")
  object <- bare_seurat(two$counts)
  object$type <- two$truth
  object$mouse <- two$sample
  expect_overlap(dataset_of(object, coords = two$coords * ifelse(second, 1.07, 1)), '"mouse"')
  # Cells that keep no distance are told apart only by the column's name.
  scattered <- withr::with_seed(1, matrix(runif(800), 400))
  expect_no_warning(dataset_of(object, coords = scattered))
  object$fov <- as.integer(two$sample)
  expect_overlap(dataset_of(object, coords = scattered), '"fov"')
})

test_that("one section is no overlap, in any order and on a stretched grid", {
  counts <- withr::with_seed(1, draw_counts(rep(50, 2500), 10))
  for (stretch in c(1, 0.3, 3)) {
    coords <- square(50) %*% diag(c(1, stretch))
    for (order in list(1:2500, withr::with_seed(1, sample(2500)))) {
      expect_no_warning(dataset_of(counts, coords = coords[order, ]))
    }
  }
})

test_that("antibodies do not take the place of genes that have lost their counts", {
  skip_if_not_installed("Seurat")
  genes <- SeuratObject::CreateAssay5Object(data = methods::as(log_normalise(tissue$counts), "CsparseMatrix"))
  object <- suppressWarnings(placed_seurat(genes))
  object[["ADT"]] <- SeuratObject::CreateAssay5Object(tags)
  expect_identical(dataset_of(object, coords = c("x", "y"))$assay, "Spatial")
})

test_that("many overlapping sections are noticed, and neither a label nor a score is blamed", {
  skip_if_not_installed("Seurat")
  withr::local_seed(1)
  coords <- do.call(rbind, lapply(1:8, function(section) square(20) * runif(1, 0.9, 1.1) + runif(1)))
  counts <- `colnames<-`(methods::as(draw_counts(rep(50, 3200), 10), "CsparseMatrix"), paste0("c", 1:3200))
  expect_warning(dataset_of(counts, coords = coords), "sample.by")
  object <- bare_seurat(counts)
  object$score <- rpois(3200, 3)
  expect_no_warning(dataset_of(object, coords = matrix(runif(6400), 3200)))
  object$label <- rep(1:8, each = 400) + rbinom(3200, 2, 0.5)
  object$batch <- rep(1:8, each = 400)
  expect_warning(dataset_of(object, coords = coords), '"batch"')
})
