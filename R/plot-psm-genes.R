#' Plot the trends of genes along the pSM, or along a distance
#'
#' Sorts the cells into bins of equally many along the pSM, and draws each gene's mean log-normalised expression in
#' them. The band is the 95% interval of that mean. It treats cells as independent, so the differences between the
#' samples' lines say more about how well a trend repeats.
#'
#' @inheritParams FindPSMGenes
#' @inheritParams PlotDomains
#' @param genes Data frame from [FindPSMGenes()], or a character vector of genes.
#' @param type String. `"lines"` gives a panel for each gene. `"heatmap"` gives a row for each, scaled to its own mean
#'   and spread, and sorted by where it peaks.
#' @param top.n Whole number: how many of the table's genes of each shape to draw: rising, falling, peak and dip. `NULL`
#'   takes 4, or 12 for the heatmap.
#' @param n.bins Whole number of bins. Raising it shows more detail and more noise.
#' @param by.sample Logical: whether each sample gets its own line. After a fit with `joint = FALSE` it always does,
#'   and its own heatmap.
#' @param psm Name of a numeric column, or a numeric vector with a value per cell. `NULL` takes the one that `genes`
#'   was found with, or else the fit's pSM.
#' @returns A ggplot. An empty table gives a plot that says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' genes <- FindPSMGenes(tissue$counts, psm = tissue$gradient, threads = 2)
#' PlotPSMGenes(tissue$counts, genes)
#' PlotPSMGenes(tissue$counts, genes, type = "heatmap")
#' @export
PlotPSMGenes <- function(object, genes, type = c("lines", "heatmap"), ..., top.n = NULL, n.bins = 30, by.sample = TRUE,
                         psm = NULL, ncol = NULL, counts = NULL, sample.by = NULL, assay = NULL, layer = NULL,
                         values = "auto", reduction = NULL) {
  rlang::check_required(genes)
  check(genes, either(result_of("FindPSMGenes", "gene", "correlation"), rule("gene names", is.character)))
  type <- choose_one(type, c("lines", "heatmap"))
  check(top.n, optional(whole_number(1)))
  check(n.bins, whole_number(2, 1000))
  check(by.sample, flag())
  check(ncol, optional(whole_number(1)))
  rlang::check_dots_empty()
  context <- new_context()
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples"), context, fit,
    counts = counts, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  if (NROW(genes) == 0) {
    return(empty_plot("No gene follows the pSM"))
  }
  source <- psm %||% attr(genes, "grouping")$psm %||% default_column(fit, "psm", "psm", call)
  psm <- cell_psm(dataset, source, context)
  if (is.data.frame(genes)) genes <- strongest_trends(genes, top.n %||% if (type == "lines") 4 else 12)
  cells <- which(!is.na(psm))
  parts <- comparable_cells(dataset, cells, fit_behind(object, source, call), call)
  if (by.sample && type == "lines" && length(parts) == 1) parts <- split(cells, dataset$sample[cells], drop = TRUE)
  trends <- binned_trends(logged_genes(dataset, genes, "genes", context), psm, parts, n.bins)
  title <- gradient_title(source, psm, object, call)
  if (type == "lines") trend_lines(trends, title, ncol) else trend_heatmap(trends, title)
}

strongest_trends <- function(genes, top.n) {
  genes <- genes[order(-abs(genes[["strength"]] %||% genes$correlation)), ]
  genes <- genes[!duplicated(genes$gene), ]
  as.character(top_rows(genes, genes[["shape"]] %||% (genes$correlation < 0), top.n)$gene)
}

# A row for each gene in each bin (`group`) of each part (`sample`), with the mean `value` and its standard `error`.
binned_trends <- function(values, psm, parts, n.bins) {
  trends <- do.call(rbind, Map(function(sample, cells) {
    bins <- equal_stretches(psm[cells], n.bins)
    own <- values[cells, , drop = FALSE]
    means <- group_means(own, bins)
    error <- sqrt(pmax(group_means(own^2, bins) - means^2, 0) / pmax(tabulate(bins) - 1, 1))
    table <- long_table(means)
    cbind(table, error = as.vector(error), psm = group_means(cbind(psm[cells]), bins)[table$group], sample = sample)
  }, names(parts) %||% "all", parts))
  trends$sample <- factor(trends$sample, unique(trends$sample))
  trends
}

trend_lines <- function(trends, title, ncol) {
  samples <- nlevels(trends$sample)
  band <- ggplot2::aes(ymin = .data$value - 1.96 * .data$error, ymax = .data$value + 1.96 * .data$error)
  ggplot2::ggplot(trends, ggplot2::aes(.data$psm, .data$value, fill = .data$sample)) +
    (if (min(trends$psm) < 0) ggplot2::geom_vline(xintercept = 0, colour = "grey70", linetype = "dashed")) +
    # Many bands would hide the lines.
    (if (samples <= 8) ggplot2::geom_ribbon(band, alpha = 0.25 / sqrt(samples), show.legend = FALSE)) +
    ggplot2::geom_line(ggplot2::aes(colour = .data$sample), show.legend = samples %in% 2:20) +
    group_scale(trends$sample, "Sample") +
    ggplot2::scale_fill_manual(values = group_colours(trends$sample), guide = "none") +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    ggplot2::facet_wrap(~gene, scales = "free_y", ncol = ncol %||% min(4, nlevels(trends$gene))) +
    ggplot2::labs(x = title, y = "Mean log expression") +
    ggplot2::theme_classic(base_size = 12) +
    ggplot2::theme(strip.background = ggplot2::element_blank(), strip.text = ggplot2::element_text(face = "italic"))
}

trend_heatmap <- function(trends, title) {
  standardised <- function(values) (values - mean(values)) / max(stats::sd(values), 1e-12, na.rm = TRUE)
  trends$scaled <- stats::ave(trends$value, trends$gene, trends$sample, FUN = standardised)
  trends$bin <- stats::ave(trends$psm, trends$gene, trends$sample, FUN = seq_along)
  weights <- pmax(trends$scaled, 0)^2
  peaks <- rowsum(weights * trends$bin, trends$gene) / rowsum(weights, trends$gene)
  first <- trends[trends$gene == trends$gene[1] & trends$sample == trends$sample[1], ]
  marks <- if (nlevels(trends$sample) == 1) thin_out(first$bin, 5)
  ggplot2::ggplot(trends, ggplot2::aes(.data$bin, .data$gene, fill = .data$scaled)) +
    ggplot2::geom_tile() +
    (if (nlevels(trends$sample) > 1) ggplot2::facet_wrap(~sample)) +
    diverging_fill("Scaled\nmean", 2.5) +
    ggplot2::scale_x_continuous(
      paste0(title, ", in bins of equally many cells"), marks,
      labels = if (!is.null(marks)) signif(first$psm[marks], 2), expand = c(0, 0)
    ) +
    ggplot2::scale_y_discrete(NULL, limits = levels(trends$gene)[order(-peaks)]) +
    ggplot2::theme_classic(base_size = 11) +
    ggplot2::theme(axis.text.y = ggplot2::element_text(face = "italic", size = 8))
}
