#' Plot marker genes
#'
#' Shows each group's strongest markers as a dot plot, as a clustered heatmap, or on the tissue.
#'
#' The dot plot and the heatmap colour each group's mean of the logged, normalised counts, scaled across groups. On the
#' tissue, normalised counts are coloured up to their 99th percentile among the cells that have the gene. Where
#' the panels hold over a million points, neighbours are averaged.
#'
#' @inheritParams PlotFeatures
#' @param markers Data frame from [FindDomainMarkers()], or a character vector of genes.
#' @param type String: `"dot"`, `"heatmap"` or `"tissue"`.
#' @param top.n Whole number of markers for each group. `NULL` takes 5, or 1 on the tissue.
#' @param group.by Name of a column, or a vector with a value per cell. `NULL` takes the groups that the result was
#'   found with, or else the fit's domains.
#' @returns A ggplot. An empty table gives a plot that says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' markers <- FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2)
#' PlotMarkers(tissue$counts, markers)
#' PlotMarkers(tissue$counts, markers, "heatmap")
#' PlotMarkers(tissue$counts, markers, "tissue", coords = tissue$coords)
#' @export
PlotMarkers <- function(object, markers, type = c("dot", "heatmap", "tissue"), ..., top.n = NULL, group.by = NULL,
                        samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE, counts = NULL, coords = NULL,
                        sample.by = NULL, assay = NULL, layer = NULL, values = "auto", reduction = NULL) {
  rlang::check_required(markers)
  type <- choose_one(type, c("dot", "heatmap", "tissue"))
  check(top.n, optional(whole_number(1)))
  context <- new_context()
  call <- context$call
  view <- tissue_view(samples, pt.size, ncol, flip.y, ...)
  fit <- optional_fit(object, reduction, call)
  needs <- c("counts", if (type == "tissue") c("coords", "samples"))
  dataset <- read_dataset(
    object, needs, context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  markers <- with_current_names(markers, "markers", list(group.by = "cluster"), object, group.by, call)
  top <- if (is.character(markers)) {
    data.frame(gene = markers)
  } else {
    raised <- raised_markers(markers, call)
    # A gene that marks several groups is shown with the one where it is raised most.
    raised <- raised[raised$avg_log2FC == stats::ave(raised$avg_log2FC, raised$gene, FUN = max), ]
    top_rows(raised, raised$cluster, top.n %||% if (type == "tissue") 1 else 5)
  }
  if (nrow(top) == 0) {
    return(empty_plot("No significant markers"))
  }
  top <- top[!duplicated(top$gene), , drop = FALSE]
  values <- logged_genes(dataset, top$gene, "markers", context)
  if (type == "tissue") {
    if (!is.null(top$cluster)) colnames(values) <- paste0(colnames(values), "\n", top$cluster)
    # On a log scale, a common gene looks alike everywhere.
    relative <- up_to_usual_peak(expm1(values))
    scene <- tissue_scene(object, dataset, view, context)
    return(draw_numbers(scene, relative, fit, context, "Relative\nexpression", c(0, 1), colours = warm_colours))
  }
  groups <- result_groups(object, dataset, fit, markers, "markers", top$cluster, group.by, context)
  scaled <- scale(group_means(values, groups))
  scaled[is.nan(scaled)] <- 0
  if (type == "dot") dot_plot(scaled, group_means(values > 0, groups)) else clustered_heatmap(scaled)
}

dot_plot <- function(scaled, detected) {
  dots <- cbind(long_table(scaled), detected = 100 * as.vector(detected))
  ggplot2::ggplot(dots, ggplot2::aes(.data$group, .data$gene, colour = .data$value, size = .data$detected)) +
    ggplot2::geom_point() +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::scale_size_area("Cells (%)", max_size = 5, limits = c(0, 100)) +
    scaled_colours("colour") +
    table_theme()
}
