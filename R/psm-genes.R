#' Find the genes that follow the pSM
#'
#' Ranks genes by the correlation of their share of a cell's counts with the order of the cells along the
#' pseudo-spatiotemporal map. The test allows for sequencing depth and compares cells within samples, as
#' [FindDomainMarkers()] does. A gene that peaks halfway has a weak correlation; [FindDomainMarkers()] finds those.
#'
#' @inheritParams FindDomainMarkers
#' @param psm Name of a numeric column, or a numeric vector with a value per cell. `NULL` takes the fit's pSM. Cells
#'   without a finite value are left out.
#' @param test String. `"score"` is a score test of the counts, with depth as the offset. `"spearman"` is
#'   `cor.test(method = "spearman", exact = FALSE)` on log-normalised values, and also finds genes where only depth
#'   varies.
#' @param min.pct Number from 0 to 1: the share of cells that must have the gene.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep.
#' @returns A data frame, strongest correlation of either sign first, with `correlation`, `p_val`, `p_val_adj`
#'   (Benjamini and Hochberg's, over the detected genes), `pct` (the share of cells with the gene) and `gene`. `symbol`
#'   is added if the feature metadata has other names. With positions, the score test adds `p_val_spatial`, which allows
#'   for spatial correlation. After a fit with `joint = FALSE`, each `sample` has its own rows.
#' @seealso [PlotPSMGenes()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' head(FindPSMGenes(tissue$counts, psm = tissue$gradient, threads = 2))
#' @export
FindPSMGenes <- function(object, ..., psm = NULL, test = c("score", "spearman"), min.pct = 0.01, max.p.adj = 0.05,
                         features = NULL, counts = NULL, coords = NULL, sample.by = NULL, assay = NULL, layer = NULL,
                         values = "auto", reduction = NULL, threads = NULL, verbose = TRUE) {
  test <- choose_one(test, c("score", "spearman"))
  check(min.pct, number_between(0, 1))
  check(max.p.adj, number_between(0, 1))
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples", if (test == "score") "any coords"), context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  psm <- psm %||% default_column(fit, "psm", "psm", call)
  along <- cell_psm(dataset, psm, context)
  # The pSM of each separate fit has its own root, and so its own direction.
  parts <- comparable_cells(dataset, which(!is.na(along)), fit_behind(object, psm, call), call)
  genes <- find_psm_genes(select_genes(dataset, features, context), along, parts, test, min.pct, max.p.adj, context)
  structure(genes, grouping = list(psm = psm))
}

# Tests the dataset's `tested` genes in each of `parts`, the sets of cells that share a pSM.
find_psm_genes <- function(dataset, psm, parts, test, min.pct, max.p.adj, context) {
  tables <- lapply(parts, function(cells) {
    table <- correlate_genes(dataset, cells, psm, test, context)
    table[which(table$p_val_adj <= max.p.adj & table$pct >= min.pct), ]
  })
  table <- unname_rows(do.call(rbind, unname(tables)))
  if (rlang::is_named(parts)) table$sample <- new_factor(rep(seq_along(parts), vapply(tables, nrow, 0L)), names(parts))
  table
}

# Every detected gene, strongest first.
correlate_genes <- function(dataset, cells, psm, test, context) {
  selection <- core_selection(dataset, cells, dataset$tested)
  job <- if (test == "score") {
    .Call(wrap__start_trend_tests, selection, psm[cells], context$threads)
  } else {
    .Call(wrap__start_correlations, selection, psm[cells], context$threads)
  }
  found <- list2DF(c(await(job, context), list(row = dataset$tested, cells = measured_cells(selection))))
  found <- take_rows(found, which(found$detected > 0))
  p <- if (test == "score") 2 * stats::pnorm(-abs(score_z(found))) else spearman_p(found$correlation, found$cells)
  table <- data.frame(
    correlation = found$correlation, p_val = p, p_val_adj = stats::p.adjust(p, "BH"), pct = found$detected / found$cells
  )
  table <- name_genes(table, found$row, dataset)
  if (test == "score" && !is.null(dataset$coords)) {
    table$p_val_spatial <- spatial_p(found$spatial_t, found$spatial_freedom, p)
  }
  table[order(-abs(table$correlation)), ]
}

# For each gene of a selection, the cells in which it was measured.
measured_cells <- function(selection) {
  sizes <- tabulate(selection$samples)
  lost <- numeric(length(selection$genes))
  is_partial <- lengths(selection$unmeasured) > 0
  lost[is_partial] <- vapply(selection$unmeasured[is_partial], function(samples) sum(sizes[samples], na.rm = TRUE), 0)
  length(selection$cells) - lost
}

spearman_p <- function(rho, cells) {
  freedom <- ifelse(cells > 2, cells - 2, NA)
  2 * stats::pt(-abs(rho) * sqrt(freedom / (1 - rho^2)), freedom)
}
