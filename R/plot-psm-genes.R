#' Plot the trends of genes along the pSM
#'
#' Draws each gene's logged, normalised counts against the pSM, as means in bins that hold equally many cells.
#' After a fit with `joint = FALSE`, each sample has its own line.
#'
#' @inheritParams FindPSMGenes
#' @inheritParams PlotDomains
#' @param genes Data frame from [FindPSMGenes()], or a character vector of genes.
#' @param top.n Whole number: how many of the table's genes of each shape to draw: rising, falling, peak and dip.
#' @param n.bins Whole number of bins. Raising it shows more detail and more noise.
#' @param psm Name of a numeric column, or a numeric vector with a value per cell. `NULL` takes the one that `genes`
#'   was found with, or else the fit's pSM.
#' @returns A ggplot. An empty table gives a plot that says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' genes <- FindPSMGenes(tissue$counts, psm = tissue$gradient, threads = 2)
#' PlotPSMGenes(tissue$counts, genes)
#' @export
PlotPSMGenes <- function(object, genes, ..., top.n = 4, n.bins = 30, psm = NULL, ncol = NULL, counts = NULL,
                         assay = NULL, layer = NULL, values = "auto", reduction = NULL) {
  rlang::check_required(genes)
  check(genes, either(result_of("FindPSMGenes", "gene", "correlation"), rule("gene names", is.character)))
  check(top.n, whole_number(1))
  check(n.bins, whole_number(2, 1000))
  check(ncol, optional(whole_number(1)))
  rlang::check_dots_empty()
  context <- new_context()
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(object, "counts", context, fit, counts, assay = assay, layer = layer, values = values)
  if (NROW(genes) == 0) {
    return(empty_plot("No gene follows the pSM"))
  }
  source <- psm %||% attr(genes, "grouping")$psm %||% default_column(fit, "psm", "psm", call)
  psm <- cell_psm(dataset, source, context)
  if (is.data.frame(genes)) {
    genes <- genes[order(-abs(genes[["strength"]] %||% genes$correlation)), ]
    genes <- genes[!duplicated(genes$gene), ]
    genes <- as.character(top_rows(genes, genes[["shape"]] %||% (genes$correlation < 0), top.n)$gene)
  }
  values <- logged_genes(dataset, genes, "genes", context)
  parts <- comparable_cells(dataset, which(!is.na(psm)), fit_behind(object, source, call), call)
  trends <- do.call(rbind, Map(function(sample, cells) {
    bins <- equal_stretches(psm[cells], n.bins)
    means <- long_table(group_means(values[cells, , drop = FALSE], bins))
    cbind(means, psm = group_means(cbind(psm[cells]), bins)[means$group], sample = sample)
  }, names(parts) %||% "all", parts))
  trends$sample <- groups_of(trends$sample)
  curves <- if (length(parts) > 1) {
    list(ggplot2::geom_line(ggplot2::aes(colour = .data$sample)), group_scale(trends$sample, "Sample"))
  } else {
    points <- ggplot2::geom_point(ggplot2::aes(colour = .data$psm), show.legend = FALSE)
    list(ggplot2::geom_line(colour = "grey60"), points, ggplot2::scale_colour_viridis_c())
  }
  ggplot2::ggplot(trends, ggplot2::aes(.data$psm, .data$value)) +
    curves +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    ggplot2::facet_wrap(~gene, scales = "free_y", ncol = ncol %||% min(4, nlevels(trends$gene))) +
    ggplot2::labs(x = "pSM", y = "Mean log expression") +
    ggplot2::theme_classic(base_size = 12) +
    ggplot2::theme(strip.background = ggplot2::element_blank(), strip.text = ggplot2::element_text(face = "italic"))
}
