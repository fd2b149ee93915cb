#' Plot marker genes
#'
#' Shows each group's strongest markers as a dot plot, as a clustered heatmap, or on the tissue.
#'
#' The dot plot and the heatmap colour each group's mean of the logged, normalised counts, scaled across groups. On the
#' tissue, normalised counts are coloured up to their 99th percentile among the cells that have the gene, and above
#' 100,000 cells neighbours are averaged.
#'
#' @inheritParams FindCommunication
#' @inheritParams PlotDomains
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
  rlang::check_dots_empty()
  context <- new_context()
  call <- context$call
  panels <- tissue_panels(samples, pt.size, ncol, flip.y)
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
    return(genes_on_tissue(dataset, values, panels, call))
  }
  groups <- result_groups(dataset, fit, markers, "markers", top$cluster, group.by, context)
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

max_gene_panels <- 200

genes_on_tissue <- function(dataset, values, panels, call) {
  cells <- dataset_cells(dataset, list(row = seq_len(nrow(values))), panels, call)
  several <- nlevels(cells$sample) > 1
  if (ncol(values) * nlevels(cells$sample) > max_gene_panels) {
    cli::cli_abort(c(
      "{ncol(values)} gene{?s} in {nlevels(cells$sample)} sample{?s} need more than {max_gene_panels} panels.",
      i = "Choose fewer with {.arg top.n} or {.arg samples}."
    ), call = call)
  }
  # On a log scale, a common gene looks alike everywhere.
  values <- expm1(values[cells$row, , drop = FALSE])
  if (nrow(cells) > 1e5) {
    tiles <- tile_cells(cells, 5e4)
    values <- group_means(values, tiles$of_cell)
    cells <- tiles$table
  }
  relative <- function(gene) {
    gene <- values[, gene]
    if (any(gene > 0)) pmin(gene / stats::quantile(gene[gene > 0], 0.99), 1) else gene
  }
  points <- take_rows(cells, rep(seq_len(nrow(cells)), ncol(values)))
  points$value <- unlist(lapply(seq_len(ncol(values)), relative), use.names = FALSE)
  points$gene <- gl(ncol(values), nrow(cells), labels = colnames(values))
  draw_tissue(points, panels) +
    (if (several) ggplot2::facet_grid(sample ~ gene) else ggplot2::facet_wrap(~gene, ncol = panels$ncol)) +
    ggplot2::scale_colour_gradientn(
      name = "Expression", colours = c("grey92", "#FDBB84", "#D7301F", "#4D0013"),
      limits = c(0, 1), breaks = 0:1, labels = c("None", "High")
    )
}

# Gathers arranged cells into about `count` square tiles: a factor `of_cell`, and a `table` of the tiles as cells.
tile_cells <- function(cells, count) {
  side <- cells$spacing * sqrt(nrow(cells) / count)
  column <- floor((cells$x - min(cells$x)) / side)
  row <- floor((cells$y - min(cells$y)) / side)
  key <- column + (max(column) + 1) * (row + (max(row) + 1) * as.integer(cells$sample))
  first <- which(!duplicated(key))
  table <- data.frame(
    x = min(cells$x) + (column[first] + 0.5) * side[first], y = min(cells$y) + (row[first] + 0.5) * side[first],
    sample = cells$sample[first], spacing = side[first] * sqrt(2)
  )
  list(table = table, of_cell = new_factor(match(key, key[first]), first))
}
