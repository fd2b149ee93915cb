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
  study <- read_study(environment())
  psm <- or_fit_column(psm, study, "psm", "psm")
  values <- cell_psm(study, psm)
  expression <- cell_expression(study, shared.only = is.null(features))
  genes <- tested_genes(features, expression, study$call)
  parts <- psm_parts(study, psm, values)
  tables <- lapply(parts, function(cells) {
    table <- correlate_genes(study, expression, genes, cells, values)
    table[which(table$p_val_adj <= max.p.adj & table$pct >= min.pct), ]
  })
  table <- unname_rows(do.call(rbind, unname(tables)))
  if (rlang::is_named(parts)) table$sample <- new_factor(rep(seq_along(parts), vapply(tables, nrow, 0L)), names(parts))
  structure(table, grouping = list(psm = psm))
}

# The sets of cells that share a pSM. That of each separate fit has its own root, and so its own direction.
psm_parts <- function(study, psm, values) comparable_cells(study, which(!is.na(values)), fit_behind(study, psm))

# Every detected gene, strongest first.
correlate_genes <- function(study, expression, genes, cells, psm) {
  job <- .Call(wrap__start_correlations, core_selection(expression, cells, genes), psm[cells], study$args$threads)
  found <- await(job, study$args$verbose, study$call)

  is_detected <- found$detected > 0
  rho <- found$rho[is_detected]
  freedom <- if (length(cells) > 2) length(cells) - 2 else NA
  p <- 2 * stats::pt(-abs(rho) * sqrt(freedom / (1 - rho^2)), freedom)
  table <- data.frame(
    correlation = rho, p_val = p, p_val_adj = stats::p.adjust(p, "BH"),
    pct = found$detected[is_detected] / length(cells)
  )
  name_genes(table, genes[is_detected], expression)[order(-abs(rho)), ]
}

# `NA` where a cell has no finite value.
cell_psm <- function(study, psm) {
  values <- cell_values(psm, study$found, study$kept, "psm", study$call)
  is_known <- if (is.numeric(values)) is.finite(values)
  if (sum(is_known) < 3 || diff(range(values[is_known])) == 0) {
    cli::cli_abort(c(
      "{.arg psm} must give numbers for at least 3 cells, and not all the same.",
      i = "Name a numeric column, or run {.fn RunPSM}."
    ), call = study$call)
  }
  if (!all(is_known)) note(study$args$verbose, "Leaving out {big(sum(!is_known))} of the cells, which have no pSM.")
  replace(as.numeric(values), !is_known, NA)
}
