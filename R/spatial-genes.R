#' Find the genes with a spatial pattern
#'
#' Ranks genes by how much more alike they are in neighbouring cells than in any two cells of a sample. This is the
#' statistic by which the default recipe chooses its genes, and it needs no fit. Neither a gradient of sequencing depth
#' nor a difference between samples passes for a pattern.
#'
#' @inheritParams FindDomainMarkers
#' @param min.pct Number from 0 to 1: the share of cells that must have the gene. Sparse bins are pooled first, as for a
#'   fit, and the share is then that of the pools.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep.
#' @param coords The cells' positions, as for [RunSpaceFlow()]. `NULL` takes the fit's, or else the object's.
#' @returns A data frame, strongest pattern first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `gene` | The row name. `symbol` is added if the feature metadata has other names |
#' | `statistic` | One less Geary's C: 0 without a pattern, and 1 if neighbours are identical |
#' | `p_val`, `p_val_adj` | The one-sided p-value, and Benjamini and Hochberg's adjustment over the detected genes |
#' | `pct` | The share of cells with the gene |
#' @seealso [PlotMarkers()] draws genes on the tissue.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' head(FindSpatialGenes(tissue$counts, coords = tissue$coords, threads = 2))
#' @export
FindSpatialGenes <- function(object, ..., min.pct = 0.01, max.p.adj = 0.05, features = NULL, counts = NULL,
                             coords = NULL, sample.by = NULL, assay = NULL, layer = NULL, values = "auto",
                             reduction = NULL, threads = NULL, verbose = TRUE) {
  check(min.pct, number_between(0, 1))
  check(max.p.adj, number_between(0, 1))
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  fit <- optional_fit(object, reduction, context$call)
  dataset <- read_dataset(
    object, c("counts", "coords", "samples"), context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  # The core asks for counts on disk as it goes.
  dataset <- require_counts(dataset, context)
  genes <- find_spatial_genes(override(dataset, list(tested = tested_rows(dataset, features, context$call))), context)
  unname_rows(genes[genes$p_val_adj <= max.p.adj & genes$pct >= min.pct, ])
}

# Every detected one of the dataset's `tested` genes.
find_spatial_genes <- function(dataset, context) {
  settings <- core_fit_settings("denoiser", c(recipe_settings("spaceflow", "default"), seed = 0))
  job <- .Call(wrap__start_gene_patterns, core_dataset(dataset), settings, context$threads)
  found <- list2DF(await(job, context, dataset))
  rows <- dataset$tested[found$detected[dataset$tested] > 0]
  rows <- rows[order(-found$statistic[rows])]
  p <- stats::pnorm(-found$evidence[rows])
  cbind(
    name_genes(list2DF(nrow = length(rows)), rows, dataset),
    statistic = found$statistic[rows], p_val = p, p_val_adj = stats::p.adjust(p, "BH"), pct = found$detected[rows]
  )
}
