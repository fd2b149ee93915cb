#' Find the genes that follow the pSM, or a distance
#'
#' Finds the genes that rise, fall, peak or dip along the pseudo-spatiotemporal map. The test allows for sequencing
#' depth and compares cells within samples, as [FindDomainMarkers()] does. It looks for a steady trend, and for a gene
#' that stands out in one of eight stretches with equally many cells.
#'
#' @inheritParams FindDomainMarkers
#' @param psm Name of a numeric column, or a numeric vector with a value per cell, such as that of [MeasureDistance()].
#'   `NULL` takes the fit's pSM. Cells without a finite value are left out.
#' @param test String. `"score"` is a score test of the counts, with depth as the offset. `"spearman"` is
#'   `cor.test(method = "spearman", exact = FALSE)` on log-normalised values, and also finds genes where only depth
#'   varies.
#' @param min.pct Number from 0 to 1: the share of cells that must have the gene.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep.
#' @returns A data frame, strongest first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `correlation` | Of the gene's share of a cell's counts with the order of the cells |
#' | `p_val`, `p_val_adj` | The p-value, and Benjamini and Hochberg's adjustment over the detected genes |
#' | `pct`, `gene` | The share of cells with the gene, and its name; `symbol` is added as for markers |
#' | `strength` | The correlation with a trend of any shape, from 0 to 1 |
#' | `shape`, `peak` | `rising`, `falling`, `peak` or `dip`, and the pSM of the stretch where the gene is highest |
#' | `p_val_spatial` | With positions: the p-value that allows for spatial correlation |
#'
#' Spearman's test gives only the first three rows. After a fit with `joint = FALSE`, each `sample` has its own rows.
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
  dataset <- select_genes(dataset, features, context)
  genes <- find_psm_genes(dataset, along, parts, test, min.pct, max.p.adj, context)
  structure(genes, grouping = list(psm = psm))
}

# Tests the dataset's `tested` genes in each of `parts`, the sets of cells that share a pSM.
find_psm_genes <- function(dataset, psm, parts, test, min.pct, max.p.adj, context) {
  common <- lapply(parts, function(cells) {
    table <- correlate_genes(dataset, cells, psm, test, context)
    table[table$pct >= min.pct, ]
  })
  tables <- lapply(common, function(table) table[which(table$p_val_adj <= max.p.adj), ])
  table <- unname_rows(do.call(rbind, unname(tables)))
  if (rlang::is_named(parts)) table$sample <- new_factor(rep(seq_along(parts), vapply(tables, nrow, 0L)), names(parts))
  structure(
    table,
    background = stats::setNames(dataset$symbols, dataset$genes)[dataset$genes %in% bind_rows(common)$gene]
  )
}

# Every detected gene, strongest first.
correlate_genes <- function(dataset, cells, psm, test, context) {
  found <- over_genes(dataset, dataset$tested, function(dataset, genes) {
    selection <- core_selection(dataset, cells, genes)
    check_test_memory(selection, psm_stretches, context)
    cbind(
      (if (test == "score") trend_tests else spearman_tests)(selection, psm[cells], context),
      cells = measured_cells(selection)
    )
  }, context$call)
  rows <- which(found$detected > 0)
  found <- take_rows(found, rows)
  table <- data.frame(
    correlation = found$correlation, p_val = found$p, p_val_adj = stats::p.adjust(found$p, "BH"),
    pct = found$detected / found$cells
  )
  table <- name_genes(table, dataset$tested[rows], dataset)
  extra <- intersect(c("strength", "shape", "peak", "p_val_spatial"), names(found))
  table[extra] <- found[extra]
  table[order(-abs(table[["strength"]] %||% table$correlation)), ]
}

# Enough for a layer of cortex to fill one.
psm_stretches <- 8

trend_tests <- function(selection, psm, context) {
  stretch <- equal_stretches(psm, psm_stretches)
  found <- await(.Call(wrap__start_trend_tests, selection, psm, as.integer(stretch), context$threads), context)
  trend <- found$trend
  stretches <- found$stretches
  # The stretch that stands out most, as an index into the genes x stretches matrices.
  z <- score_z(stretches)
  outstanding <- cbind(seq_len(nrow(z)), max.col(abs(z), "first"))
  p <- list(trend = 2 * stats::pnorm(-abs(score_z(trend))), stretch = 2 * stats::pnorm(-abs(z[outstanding])))
  # Bonferroni's bound: the trend has half of the error rate, and the stretches share the rest.
  either <- function(trend, stretch) pmin(1, 2 * trend, 2 * ncol(z) * stretch)

  between <- rowSums(stretches$excess^2 / pmax(stretches$expected, 1e-100)) / pmax(trend$chi_square, 1e-100)
  strength <- pmin(1, pmax(abs(trend$correlation), sqrt(pmax(between - (ncol(z) - 1) / length(psm), 0))))
  is_steady <- trend$correlation^2 >= 0.5 * strength^2 | outstanding[, 2] %in% c(1, ncol(z))
  shape <- ifelse(is_steady, 1 + (trend$correlation < 0), 3 + (z[outstanding] < 0))
  highest <- max.col(stretches$excess / pmax(stretches$expected, 1e-100), "first")
  table <- list2DF(c(trend[c("correlation", "detected")], list(
    p = either(p$trend, p$stretch), strength = strength,
    shape = new_factor(as.integer(shape), c("rising", "falling", "peak", "dip")),
    peak = unname(vapply(split(psm, stretch), stats::median, 0))[highest]
  )))
  if (!is.null(selection$coords)) {
    table$p_val_spatial <- either(
      spatial_p(trend$spatial_t, trend$spatial_freedom, p$trend),
      spatial_p(stretches$spatial_t[outstanding], stretches$spatial_freedom[outstanding], p$stretch)
    )
  }
  table
}

spearman_tests <- function(selection, psm, context) {
  found <- await(.Call(wrap__start_correlations, selection, psm, context$threads), context)
  freedom <- measured_cells(selection) - 2
  freedom[freedom < 1] <- NA
  found$p <- 2 * stats::pt(-abs(found$correlation) * sqrt(freedom / (1 - found$correlation^2)), freedom)
  list2DF(found)
}

# For each gene of a selection, the cells in which it was measured.
measured_cells <- function(selection) {
  sizes <- tabulate(selection$samples)
  lost <- numeric(length(selection$genes))
  is_partial <- lengths(selection$unmeasured) > 0
  lost[is_partial] <- vapply(selection$unmeasured[is_partial], function(samples) sum(sizes[samples], na.rm = TRUE), 0)
  length(selection$cells) - lost
}
