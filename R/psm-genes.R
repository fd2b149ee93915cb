#' Find the genes that follow the pSM
#'
#' Ranks genes by Spearman's correlation of their normalised counts with the pseudo-spatiotemporal map.
#'
#' The p-values are those of `cor.test(method = "spearman", exact = FALSE)`. They treat cells as independent, so use
#' them to rank genes. A gene that peaks halfway has a weak correlation; [FindDomainMarkers()] finds those.
#'
#' @inheritParams FindDomainMarkers
#' @param psm Name of a numeric column, or a numeric vector with a value per cell. `NULL` takes the fit's pSM. Cells
#'   without a finite value are left out.
#' @param min.pct Number from 0 to 1: the share of cells that must have the gene.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep.
#' @returns A data frame, strongest correlation of either sign first, with `correlation`, `p_val`, `p_val_adj`
#'   (Benjamini and Hochberg's, over the detected genes), `pct` (the share of cells with the gene) and `gene`. `symbol`
#'   is added if the feature metadata has other names. After a fit with `joint = FALSE`, each `sample` has its own rows.
#' @seealso [PlotPSMGenes()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' head(FindPSMGenes(tissue$counts, psm = tissue$gradient, threads = 2))
#' @export
FindPSMGenes <- function(object, ..., psm = NULL, min.pct = 0.01, max.p.adj = 0.05, features = NULL, counts = NULL,
                         coords = NULL, sample.by = NULL, assay = NULL, layer = NULL, reduction = NULL,
                         threads = NULL, verbose = TRUE) {
  check(min.pct, number_between(0, 1))
  check(max.p.adj, number_between(0, 1))
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples"), context, fit,
    counts = counts, sample.by = sample.by, assay = assay, layer = layer
  )
  psm <- psm %||% default_column(fit, "psm", "psm", call)
  values <- cell_psm(dataset, psm, context)
  # The pSM of each separate fit has its own root, and so its own direction.
  parts <- comparable_cells(dataset, which(!is.na(values)), fit_behind(object, psm, call), call)
  genes <- find_psm_genes(select_genes(dataset, features, context), values, parts, min.pct, max.p.adj, context)
  structure(genes, grouping = list(psm = psm))
}

# Tests the dataset's `tested` genes in each of `parts`, the sets of cells that share a pSM.
find_psm_genes <- function(dataset, psm, parts, min.pct, max.p.adj, context) {
  tables <- lapply(parts, function(cells) {
    table <- correlate_genes(dataset, cells, psm, context)
    table[which(table$p_val_adj <= max.p.adj & table$pct >= min.pct), ]
  })
  table <- unname_rows(do.call(rbind, unname(tables)))
  if (rlang::is_named(parts)) table$sample <- new_factor(rep(seq_along(parts), vapply(tables, nrow, 0L)), names(parts))
  table
}

# Every detected gene, strongest first.
correlate_genes <- function(dataset, cells, psm, context) {
  genes <- dataset$tested
  job <- .Call(wrap__start_correlations, core_selection(dataset, cells, genes), psm[cells], context$threads)
  sums <- await(job, context)

  is_detected <- sums$detected > 0
  rho <- sums$rho[is_detected]
  freedom <- if (length(cells) > 2) length(cells) - 2 else NA
  p <- 2 * stats::pt(-abs(rho) * sqrt(freedom / (1 - rho^2)), freedom)
  table <- data.frame(
    correlation = rho, p_val = p, p_val_adj = stats::p.adjust(p, "BH"),
    pct = sums$detected[is_detected] / length(cells)
  )
  name_genes(table, genes[is_detected], dataset)[order(-abs(rho)), ]
}
