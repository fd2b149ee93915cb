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
  run(section$counts, coords = section$coords, n.domains = section$n.domains, verbose = FALSE, ...)
}

score <- function(section, fit) SpaceFlowR::CompareDomains(fit$domain, section$label)$ARI
