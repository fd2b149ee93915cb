# Fits the simulated tissue, or the Space Ranger folder in DATA, prints a summary and writes the plots and a report.
library(SpaceFlowR)

read_space_ranger <- function(folder) {
  # For Visium HD, the 16 micron bins.
  candidates <- file.path(folder, c("binned_outputs/square_016um", "outs/binned_outputs/square_016um", ".", "outs"))
  for (outs in candidates[dir.exists(file.path(candidates, "spatial"))]) {
    files <- list.files(outs, "(filtered|raw)_feature_bc_matrix(\\.h5)?$", full.names = TRUE)
    files <- files[order(!grepl("filtered", basename(files)), dir.exists(files))]
    if (length(files) > 0) {
      return(read_slide(files[1], file.path(outs, "spatial")))
    }
  }
  stop("Found no spatial/ beside a feature_bc_matrix in ", folder, ". DATA must be Space Ranger output.", call. = FALSE)
}

read_slide <- function(matrix, spatial) {
  counts <- if (dir.exists(matrix)) {
    # Read10X() takes uncompressed files for the oldest format, which names them otherwise.
    file <- function(pattern) list.files(matrix, pattern, full.names = TRUE)[1]
    Seurat::ReadMtx(file("^matrix"), cells = file("^barcodes"), features = file("^(features|genes)"))
  } else {
    Seurat::Read10X_h5(matrix)
  }
  if (is.list(counts)) counts <- counts[["Gene Expression"]]
  image <- Seurat::Read10X_Image(spatial)
  spots <- intersect(colnames(counts), SeuratObject::Cells(image))
  message("Read ", ncol(counts), " barcodes, of which ", length(spots), " are on the tissue.")
  slide <- SeuratObject::CreateSeuratObject(counts[, spots], assay = "Spatial")
  slide[["slice"]] <- image[spots]
  slide
}

folder <- Sys.getenv("DATA")
tissue <- if (nzchar(folder)) read_space_ranger(folder) else SimulateTissue(n.cells = 3000, n.domains = 5)
seconds <- system.time(tissue <- RunSpaceFlow(tissue, n.domains = if (!nzchar(folder)) 5))[["elapsed"]]

cat(sprintf("\n%d cells x %d genes in %.1f s. Cells in each domain:\n", ncol(tissue), nrow(tissue), seconds))
print(summary(tissue$spaceflow_domain))
if (!nzchar(folder)) {
  cat(sprintf(
    "ARI with the planted domains: %.2f. Spearman correlation of the pSM with the planted gradient: %.2f.\n",
    CompareDomains(tissue$spaceflow_domain, tissue$truth)$ARI,
    abs(stats::cor(tissue$spaceflow_psm, tissue$gradient, method = "spearman"))
  ))
}

plots <- list(domains = PlotDomains(tissue), psm = PlotPSM(tissue), training = PlotTraining(tissue))
if (nlevels(tissue$spaceflow_domain) > 1) {
  plots$markers <- PlotMarkers(tissue, FindDomainMarkers(tissue), top.n = 3)
  plots$paga <- PlotPAGA(tissue, FindPAGA(tissue), "tissue")
}
dir.create("build/demo", showWarnings = FALSE, recursive = TRUE)
for (name in names(plots)) {
  path <- file.path("build/demo", paste0(name, ".png"))
  ggplot2::ggsave(path, plots[[name]], width = 6, height = 5, dpi = 200, bg = "white")
  cat("Wrote", path, "\n")
}
WriteReport(tissue, "build/demo/report.html")
