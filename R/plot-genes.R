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
                        sample.by = NULL, assay = NULL, layer = NULL, reduction = NULL) {
  rlang::check_required(markers)
  type <- choose_one(type, c("dot", "heatmap", "tissue"))
  check(top.n, optional(whole_number(1)))
  study <- read_study(environment())
  group.by <- group.by %||% attr(markers, "grouping")$group.by
  top <- if (is.character(markers)) {
    data.frame(gene = markers)
  } else {
    raised <- raised_markers(markers, study$call)
    # A gene that marks several groups is shown with the one where it is raised most.
    raised <- raised[raised$avg_log2FC == stats::ave(raised$avg_log2FC, raised$gene, FUN = max), ]
    top_rows(raised, raised$cluster, top.n %||% if (type == "tissue") 1 else 5)
  }
  if (nrow(top) == 0) {
    return(empty_plot("No significant markers"))
  }
  top <- top[!duplicated(top$gene), , drop = FALSE]
  values <- logged_genes(study, top$gene, "markers")
  if (type == "tissue") {
    if (!is.null(top$cluster)) colnames(values) <- paste0(colnames(values), "\n", top$cluster)
    return(genes_on_tissue(study, values))
  }
  groups <- cell_labels(study, or_fit_column(group.by, study, "domain", "group.by"), "group.by")
  check_same_groups(top$cluster, groups, "markers", study$call)
  scaled <- scale(group_means(values, groups))
  scaled[is.nan(scaled)] <- 0
  if (type == "dot") dot_plot(scaled, group_means(values > 0, groups)) else clustered_heatmap(scaled)
}

#' Plot the trends of genes along the pSM
#'
#' Draws each gene's logged, normalised counts against the pSM, as means in bins that hold equally many cells.
#'
#' @inheritParams FindPSMGenes
#' @inheritParams PlotDomains
#' @param genes Data frame from [FindPSMGenes()], or a character vector of genes.
#' @param top.n Whole number: how many of the table's rising genes to draw, and how many of its falling ones.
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
                         assay = NULL, layer = NULL, reduction = NULL) {
  rlang::check_required(genes)
  check(genes, either(result_of("FindPSMGenes", "gene", "correlation"), rule("gene names", is.character)))
  check(top.n, whole_number(1))
  check(n.bins, whole_number(2, 1000))
  check(ncol, optional(whole_number(1)))
  study <- read_study(environment())
  if (NROW(genes) == 0) {
    return(empty_plot("No gene follows the pSM"))
  }
  psm <- cell_psm(study, or_fit_column(psm %||% attr(genes, "grouping")$psm, study, "psm", "psm"))
  if (is.data.frame(genes)) {
    genes <- genes[order(-abs(genes$correlation)), ]
    genes <- as.character(top_rows(genes, genes$correlation < 0, top.n)$gene)
  }
  edges <- unique(stats::quantile(psm, seq(0, 1, length.out = n.bins + 1)[-(n.bins + 1)], na.rm = TRUE))
  bins <- drop_unused(structure(findInterval(psm, edges), levels = as.character(seq_along(edges)), class = "factor"))
  trends <- long_table(group_means(logged_genes(study, genes, "genes"), bins))
  trends$psm <- group_means(cbind(replace(psm, is.na(psm), 0)), bins)[trends$group]
  ggplot2::ggplot(trends, ggplot2::aes(.data$psm, .data$value)) +
    ggplot2::geom_line(colour = "grey60") +
    ggplot2::geom_point(ggplot2::aes(colour = .data$psm), show.legend = FALSE) +
    ggplot2::scale_colour_viridis_c() +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    ggplot2::facet_wrap(~gene, scales = "free_y", ncol = ncol %||% min(4, nlevels(trends$gene))) +
    ggplot2::labs(x = "pSM", y = "Mean log expression") +
    ggplot2::theme_classic(base_size = 12) +
    ggplot2::theme(strip.background = ggplot2::element_blank(), strip.text = ggplot2::element_text(face = "italic"))
}

# A result names its groups as they were when it was found.
check_same_groups <- function(named, groups, name, call) {
  absent <- setdiff(as.character(named), levels(groups))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {name}} has the group {.val {absent[1]}}, which the cells do not have.",
      i = "Pass the same {.arg group.by}, or find the result again after renaming or subsetting."
    ), call = call)
  }
}

# A sparse cells x genes matrix, with symbols as column names.
logged_genes <- function(study, genes, name) {
  expression <- cell_expression(study, shared.only = FALSE)
  rows <- find_genes(genes, expression, name, study$call)
  values <- Matrix::t(expression$counts[rows, , drop = FALSE])
  if (!expression$logged) {
    totals <- pmax(unname(Matrix::colSums(expression$counts)), .Machine$double.xmin)
    values@x <- log1p(values@x / totals[values@i + 1L] * 1e4)
  }
  `dimnames<-`(values, list(NULL, make.unique(expression$symbols[rows])))
}

# Groups x genes.
group_means <- function(values, groups) {
  sums <- as.matrix(Matrix::crossprod(membership(groups, nlevels(groups)), values))
  `rownames<-`(sums / tabulate(groups, nlevels(groups)), levels(groups))
}

long_table <- function(means) {
  stats::setNames(as.data.frame(as.table(unclass(means)[, , drop = FALSE])), c("group", "gene", "value"))
}

scaled_colours <- function(aesthetic) {
  ggplot2::scale_colour_gradient2(
    name = "Scaled mean", low = "#2166AC", mid = "grey92", high = "#B2182B", aesthetics = aesthetic
  )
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

clustered_heatmap <- function(scaled) {
  groups <- dendrogram(scaled)
  genes <- dendrogram(t(scaled))
  tiles <- long_table(scaled[groups$order, genes$order, drop = FALSE])
  # Each tree starts at the edge of the tiles, and is an eighth as deep as they are.
  beyond <- function(height, tiles) tiles + 0.5 + height * tiles / 8
  branches <- rbind(
    data.frame(x = groups$along, y = beyond(groups$height, ncol(scaled)), branch = groups$branch),
    data.frame(x = beyond(genes$height, nrow(scaled)), y = genes$along, branch = -genes$branch)
  )
  axis <- function(scale, names) scale(breaks = seq_along(names), labels = names, expand = c(0, 0, 0.01, 0))
  ggplot2::ggplot(tiles, ggplot2::aes(as.integer(.data$group), as.integer(.data$gene))) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$value)) +
    ggplot2::geom_path(ggplot2::aes(.data$x, .data$y, group = .data$branch), branches, linewidth = 0.3) +
    axis(ggplot2::scale_x_continuous, levels(tiles$group)) +
    axis(ggplot2::scale_y_continuous, levels(tiles$gene)) +
    scaled_colours("fill") +
    table_theme() +
    ggplot2::theme(panel.border = ggplot2::element_blank(), panel.grid = ggplot2::element_blank())
}

# The `order` of a matrix's rows, and four corners for each `branch` of their tree, with heights up to 1.
dendrogram <- function(rows) {
  if (nrow(rows) < 2) {
    return(list(order = 1, along = numeric(), height = numeric(), branch = integer()))
  }
  tree <- stats::hclust(stats::dist(rows), "average")
  # Leaves come first, and then the merges.
  children <- ifelse(tree$merge < 0, -tree$merge, nrow(rows) + tree$merge)
  merges <- nrow(rows) + seq_len(nrow(children))
  along <- order(tree$order)
  for (merge in seq_along(merges)) along[merges[merge]] <- mean(along[children[merge, ]])
  height <- c(numeric(nrow(rows)), tree$height / max(tree$height, 1e-12))
  list(
    order = tree$order, along = along[c(t(children[, c(1, 1, 2, 2), drop = FALSE]))],
    height = height[c(rbind(children[, 1], merges, merges, children[, 2]))], branch = rep(merges, each = 4)
  )
}

max_gene_panels <- 200

genes_on_tissue <- function(study, values) {
  cells <- study_cells(study, list(row = seq_len(nrow(values))))
  several <- nlevels(cells$sample) > 1
  if (ncol(values) * nlevels(cells$sample) > max_gene_panels) {
    cli::cli_abort(c(
      "{ncol(values)} gene{?s} in {nlevels(cells$sample)} sample{?s} need more than {max_gene_panels} panels.",
      i = "Choose fewer with {.arg top.n} or {.arg samples}."
    ), call = study$call)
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
  panels <- take_rows(cells, rep(seq_len(nrow(cells)), ncol(values)))
  panels$value <- unlist(lapply(seq_len(ncol(values)), relative), use.names = FALSE)
  panels$gene <- gl(ncol(values), nrow(cells), labels = colnames(values))
  draw_tissue(panels, study$args$pt.size, study$args$ncol, study$call) +
    (if (several) ggplot2::facet_grid(sample ~ gene) else ggplot2::facet_wrap(~gene, ncol = study$args$ncol)) +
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
  list(table = table, of_cell = structure(match(key, key[first]), levels = as.character(first), class = "factor"))
}
