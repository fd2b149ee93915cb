# Reads and scores the labelled sections: folders of matrix.mtx.gz, features.tsv.gz and cells.csv.

read_section <- function(folder) {
  cells <- utils::read.csv(file.path(folder, "cells.csv"), colClasses = c(barcode = "character"))
  counts <- methods::as(Matrix::readMM(file.path(folder, "matrix.mtx.gz")), "CsparseMatrix")
  dimnames(counts) <- list(make.unique(readLines(file.path(folder, "features.tsv.gz"))), cells$barcode)
  label <- as.character(cells[["label"]])
  label[label %in% c("", "undetermined")] <- NA
  coords <- as.matrix(cells[intersect(c("x", "y", "z"), names(cells))])
  rownames(coords) <- cells$barcode
  list(counts = counts, coords = coords, label = label, n.domains = if (any(!is.na(label))) nlevels(factor(label)))
}

fit_section <- function(section, run, ...) {
  run(
    section$counts,
    coords = section$coords, sample.by = section$sample, n.domains = section$n.domains, verbose = FALSE, ...
  )
}

# The value of `code`, its seconds, and its peak memory: in all, and above what the process held before.
cost_of <- function(code) {
  megabytes <- function(field) {
    as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  invisible(gc())
  # Resets the kernel's record of the peak.
  writeLines("5", "/proc/self/clear_refs")
  before <- megabytes("VmRSS")
  seconds <- system.time(value <- code, gcFirst = FALSE)[["elapsed"]]
  list(value = value, seconds = seconds, mb = megabytes("VmHWM") - before, total.mb = megabytes("VmHWM"))
}

score <- function(section, fit) SpaceFlowR::CompareDomains(fit$domain, section$label)$ARI

# Several sections as one, on the genes that they share.
merge_sections <- function(sections) {
  genes <- Reduce(intersect, lapply(sections, function(section) rownames(section$counts)))
  part <- function(name) unname(lapply(sections, `[[`, name))
  counts <- do.call(cbind, lapply(part("counts"), function(counts) counts[genes, ]))
  colnames(counts) <- NULL
  label <- unlist(part("label"))
  list(
    counts = counts, coords = unname(do.call(rbind, part("coords"))), label = label, n.domains = nlevels(factor(label)),
    sample = rep(seq_along(sections), lengths(part("label")))
  )
}

# The ARI of a cohort's pooled cells, and the mean of that within each of its samples.
cohort_scores <- function(cohort, fit) {
  within <- function(cells) SpaceFlowR::CompareDomains(fit$domain[cells], cohort$label[cells])$ARI
  c(pooled = score(cohort, fit), within = mean(vapply(split(seq_along(cohort$sample), cohort$sample), within, 0)))
}

# A Visium section's folder as a Seurat object with its image, read by Seurat from Space Ranger's own layout.
visium_object <- function(folder) {
  section <- read_section(folder)
  spatial <- tempfile()
  dir.create(spatial)
  file.copy(file.path(folder, c("scalefactors_json.json", "tissue_lowres_image.png")), spatial)
  spots <- data.frame(colnames(section$counts), 1, 0, 0, section$coords[, c("y", "x")])
  utils::write.table(
    spots,
    file.path(spatial, "tissue_positions_list.csv"),
    sep = ",",
    row.names = FALSE,
    col.names = FALSE
  )
  slide <- suppressWarnings(SeuratObject::CreateSeuratObject(section$counts, assay = "Spatial"))
  slide[["slice"]] <- Seurat::Read10X_Image(spatial)
  slide$label <- section$label
  slide
}
