# test-vendor.R FOLDER READERS: runs both networks on vendors' output and saved objects, loaded as their users would.
# READERS is "seurat" or "bioconductor". Each input must give a whole fit, or the error that is written beside it.
library(SpaceFlowR)
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])

case <- function(load, ..., error = NULL, missing = 0) {
  list(load = substitute(load), arguments = list(...), error = error, missing = missing)
}

from_rda <- function(file) get(load(file.path("objects", file)))

with_fov <- function(counts, centroids) {
  object <- SeuratObject::CreateSeuratObject(counts, assay = "Spatial")
  object[["fov"]] <- SeuratObject::CreateFOV(centroids, type = "centroids", assay = "Spatial")
  object
}

read_xenium <- function() with(Seurat::ReadXenium("xenium_sfe"), with_fov(matrix[["Gene Expression"]], centroids))

read_vizgen <- function() with(Seurat::ReadVizgen("vizgen_sfe", type = "centroids"), with_fov(transcripts, centroids))

read_raw <- function(...) {
  image <- Seurat::Read10X_Image("visium_v1_raw_mtx_h5/spatial", ...)
  Seurat::Load10X_Spatial("visium_v1_raw_mtx_h5", filename = "raw_feature_bc_matrix.h5", image = image)
}

in_images <- function(object) subset(object, cells = unlist(lapply(object@images, SeuratObject::Cells)))

# read10xVisium() wants a folder named outs.
read_visium <- function(folder, ...) {
  outs <- file.path(tempfile(), "outs")
  dir.create(dirname(outs))
  file.symlink(normalizePath(folder), outs)
  SpatialExperiment::read10xVisium(outs, ...)
}

array_indices <- c("row", "col")
no_coordinates <- "no spatial coordinates"

either_seurat <- list(
  "Visium" = case(Seurat::Load10X_Spatial("visium_v1_h5_seurat")),
  "raw Visium" = case(read_raw(), error = "28 of 50 cells.*off the tissue"),
  "raw Visium, subset" = case(in_images(read_raw())),
  "CosMx" = case(Seurat::LoadNanostring("cosmx_sfe", "fov")),
  "VisiumV1" = case(readRDS("objects/seu_vis_toy.rds")),
  "two VisiumV1" = case(readRDS("objects/seu_vis_toy_multi.rds")),
  "Seurat 4" = case(from_rda("seurat_dlpfc151510.rda"), coords = array_indices),
  "Seurat 4 without coords" = case(from_rda("seurat_dlpfc151510.rda"), error = no_coordinates),
  "a list" = case(from_rda("seurat_list_seqfish.rda"), error = "Merge"),
  "a list, merged" = case(
    Reduce(merge, lapply(from_rda("seurat_list_seqfish.rda"), SeuratObject::UpdateSeuratObject)),
    coords = array_indices
  ),
  "not spatial" = case(from_rda("seurat_pbmc_small_nonspatial.rda"), error = no_coordinates)
)

# The readers of these need arrow or R.utils.
newer_platforms <- list(
  "Visium HD" = case(Seurat::Load10X_Spatial("visium_hd_seurat"), error = no_coordinates),
  "Visium HD, subset" = case(in_images(Seurat::Load10X_Spatial("visium_hd_seurat")), assay = "Spatial.008um"),
  "Visium HD, 16 microns" = case(in_images(Seurat::Load10X_Spatial("visium_hd_seurat")), assay = "Spatial.016um"),
  "Xenium" = case(read_xenium()),
  "Vizgen" = case(read_vizgen())
)

bioconductor <- list(
  "SpatialExperiment in HDF5" = case(read_visium("visium_v1_h5_seurat", type = "HDF5")),
  "the same, raw" = case(read_visium("visium_v1_raw_mtx_h5", type = "HDF5", data = "raw"), missing = 28),
  "raw SpatialExperiment" = case(read_visium("visium_v1_raw_mtx_h5", type = "sparse", data = "raw"), missing = 28),
  "Space Ranger 2" = case(read_visium("visium_v2_mtx_sfe", type = "sparse")),
  "dense SingleCellExperiment" = case(from_rda("sce_mob.RData"), coords = array_indices),
  "no assay" = case(readRDS("objects/spe_starmap_no_assay.rds"), error = "no named assay")
)

# Whether the call did what the case expects, and what it did.
try_case <- function(object, case, run, name) {
  fitted <- do.call(run, c(list(quote(object), reduction.name = name, verbose = FALSE), case$arguments))
  values <- function(part) fitted[[paste0(name, "_", part)]] |> unlist()
  labelled <- !is.na(values("domain"))
  expected <- if (is.null(case$arguments$assay)) ncol(object) - case$missing else ncol(object[[case$arguments$assay]])
  ggplot2::ggplotGrob(PlotDomains(fitted))
  list(
    passed = is.null(case$error) && identical(colnames(fitted), colnames(object)) && sum(labelled) == expected &&
      all(is.finite(values("psm")[labelled])),
    text = sprintf("%d domains in %d of %d cells", nlevels(values("domain")), sum(labelled), length(labelled))
  )
}

grDevices::pdf(NULL)
cases <- c(either_seurat, switch(arguments[2], seurat = newer_platforms, bioconductor = bioconductor))
passed <- logical()
for (title in names(cases)) {
  object <- suppressWarnings(suppressMessages(eval(cases[[title]]$load)))
  for (run in c("RunSpaceFlow", "RunStDGCC")) {
    outcome <- tryCatch(try_case(object, cases[[title]], run, "fit"), error = function(error) {
      text <- gsub("\\s+", " ", conditionMessage(error))
      list(passed = any(vapply(cases[[title]]$error, grepl, NA, text)), text = text)
    })
    cat(sprintf("%-6s %-30s %-12s %s\n", if (outcome$passed) "ok" else "FAILED", title, run, outcome$text))
    passed <- c(passed, outcome$passed)
  }
}
cat(sprintf("Seurat %s: %d passed, %d failed\n", format(packageVersion("Seurat")), sum(passed), sum(!passed)))
quit(status = as.integer(!all(passed)))
