#' Plot genes, the pSM or any other numbers on the tissue
#'
#' `PlotFeatures()` draws genes, as log-normalised counts, and numbers such as a score or a distance. It needs no fit.
#' `PlotPSM()` draws the fit's pseudo-spatiotemporal map.
#'
#' A feature has one colour scale across all samples. Values of both signs get a scale that is white at zero.
#'
#' @inheritParams PlotDomains
#' @inheritParams FindDomainMarkers
#' @param features Character vector of genes and of numeric columns; or a numeric vector with a value per cell; or a
#'   matrix or data frame of such columns.
#' @param ... Further arguments of [PlotDomains()] that set the view: `image`, `outline`, `split.by`, `zoom`, `alpha`,
#'   `scale.bar`, `microns` and `same.scale`.
#' @param limits Numeric vector: the values at the two ends of the colour scale. `NULL` takes their range.
#' @param shared Logical: whether several features share one colour scale, or each runs from its own lowest to its
#'   highest value. `NULL` shares it among genes, and not among columns, whose units may differ.
#' @inherit PlotDomains return
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' PlotFeatures(tissue$counts, c("gene1", "gene2"), coords = tissue$coords)
#' PlotFeatures(tissue$counts, tissue$gradient, outline = tissue$truth, coords = tissue$coords)
#' PlotPSM(RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2))
#' @export
PlotFeatures <- function(object, features, ..., limits = NULL, shared = NULL, samples = NULL, pt.size = NULL,
                         ncol = NULL, flip.y = FALSE, counts = NULL, coords = NULL, sample.by = NULL, assay = NULL,
                         layer = NULL, values = "auto", reduction = NULL) {
  rlang::check_required(features)
  check(
    limits,
    optional(rule("two rising numbers", function(x) is.numeric(x) && length(x) == 2 && isTRUE(x[1] < x[2])))
  )
  check(shared, optional(flag()))
  context <- new_context()
  view <- tissue_view(samples, pt.size, ncol, flip.y, ...)
  fit <- optional_fit(object, reduction, context$call)
  is_gene <- if (is.character(features)) {
    !features %in% colnames(read_dataset(object, NULL, context, fit)$lookup$metadata)
  }
  dataset <- read_dataset(
    object, c(if (any(is_gene)) "counts", "coords", "samples"), context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  numbers <- read_features(dataset, features, is_gene, context)
  are_genes <- length(is_gene) > 0 && all(is_gene)
  draw_numbers(
    tissue_scene(object, dataset, view, context), numbers, fit, context,
    title = if (are_genes && ncol(numbers) > 1) "Log expression", limits = limits, is_shared = shared %||% are_genes
  )
}

#' @rdname PlotFeatures
#' @export
PlotPSM <- function(object, reduction = NULL, samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE, ...) {
  context <- new_context()
  view <- tissue_view(samples, pt.size, ncol, flip.y, ...)
  fit <- read_fit(object, reduction, context$call)
  scene <- tissue_scene(object, read_places(object, fit, NULL, NULL, NULL, context), view, context)
  psm <- cell_values(fit$columns[["psm"]], scene$dataset$lookup, "reduction", context$call)
  draw_numbers(scene, cbind(pSM = psm), fit, context, limits = c(0, 1))
}

# A cells x features matrix, with names.
read_features <- function(dataset, features, is_gene, context, name = "features") {
  call <- context$call
  check(features, rule("names of genes or columns, or numbers for each cell", function(x) {
    length(x) > 0 && (is.character(x) || is.numeric(x) || is.data.frame(x))
  }), call = call)
  if (length(dim(features)) == 2) {
    cells <- if (is.data.frame(features)) row_labels(features, dataset$lookup, call) else rownames(features)
    features <- lapply(as.data.frame(features), stats::setNames, cells)
  } else if (is.numeric(features)) {
    to <- attr(features, "distance.to")
    features <- stats::setNames(list(features), if (is.null(to)) "Value" else paste0("Distance\nto ", to))
  } else {
    names(features) <- features
  }
  genes <- if (any(is_gene)) logged_genes(dataset, features[is_gene], "features", context)
  columns <- lapply(features[!is_gene %||% FALSE], cell_values, dataset$lookup, name, call)
  is_number <- vapply(columns, is.numeric, NA)
  if (!all(is_number)) {
    cli::cli_abort(
      c("{.val {names(columns)[!is_number]}} holds no numbers.", i = "Draw labels with {.fn PlotDomains}."),
      call = call
    )
  }
  numbers <- cbind(if (any(is_gene)) as.matrix(genes), do.call(cbind, columns))
  if (ncol(numbers) == length(is_gene)) numbers[, order(order(!is_gene)), drop = FALSE] else numbers
}

max_feature_panels <- 200
# With more points than this, the cells of several features are averaged in tiles.
max_feature_points <- 1e6

# Draws a cells x features matrix. `colours` replace the usual scale.
draw_numbers <- function(scene, numbers, fit, context, title = NULL, limits = NULL, is_shared = TRUE, colours = NULL) {
  cells <- scene$cells
  features <- ncol(numbers)
  if (features > 1 && features * nrow(scene$panels) > max_feature_panels) {
    cli::cli_abort(c(
      "{features} features in {nrow(scene$panels)} sample{?s} need more than {max_feature_panels} panels.",
      i = "Choose fewer features, or fewer {.arg samples}."
    ), call = context$call)
  }
  names <- make.unique(colnames(numbers))
  numbers <- numbers[cells$row, , drop = FALSE]
  if (features > 1 && nrow(cells) > 5e4 && features * nrow(cells) > max_feature_points) {
    tiles <- tile_cells(cells, 5e4)
    numbers <- group_means(numbers, tiles$of_cell)
    cells <- tiles$table
  }
  numbers <- as.matrix(numbers)
  numbers[!is.finite(numbers)] <- NA
  is_relative <- features > 1 && !is_shared
  if (is_relative) numbers <- apply(numbers, 2, from_low_to_high)
  points <- take_rows(cells, rep(seq_len(nrow(cells)), features))
  points$value <- as.vector(numbers)
  points$feature <- new_factor(rep(seq_len(features), each = nrow(cells)), names)
  domains <- function() {
    cell_labels(scene$dataset, default_column(fit, "domain", "outline", context$call), "outline", context)
  }
  has_strips <- features > 1 || !is.null(title)
  facets <- if (nrow(scene$panels) > 1) {
    ggplot2::facet_grid(panel ~ feature)
  } else {
    ggplot2::facet_wrap(~feature, ncol = scene$view$ncol)
  }
  draw_tissue(scene, points, outlines = asked_outlines(scene, domains, context)) +
    (if (has_strips) facets) +
    number_scale(points$value, title %||% if (!has_strips) names, limits, is_relative, colours)
}

from_low_to_high <- function(values) {
  ends <- if (all(is.na(values))) c(0, 1) else range(values, na.rm = TRUE)
  (values - ends[1]) / max(diff(ends), .Machine$double.xmin)
}

is_sparse <- function(values) is.numeric(values) && isTRUE(mean(values == 0, na.rm = TRUE) > 0.2)

number_scale <- function(values, title, limits, is_relative, colours) {
  limits <- limits %||% if (is_relative || all(is.na(values))) c(0, 1) else range(values, na.rm = TRUE)
  if (limits[1] == limits[2]) limits[2] <- limits[1] + 1
  has_signs <- limits[1] < 0 && limits[2] > 0
  signed <- c("#08306B", "#6BAED6", "grey94", "#FB8A5A", "#67000D")
  zero <- -limits[1] / diff(limits)
  ggplot2::scale_colour_gradientn(
    name = title,
    limits = limits,
    oob = squish,
    na.value = "grey75",
    colours = colours %||%
      if (has_signs) {
        signed
      } else if (is_sparse(values)) {
        warm_colours
      } else {
        grDevices::hcl.colors(16)
      },
    values = if (has_signs && is.null(colours)) c(0, zero / 2, zero, (1 + zero) / 2, 1),
    breaks = if (is_relative) limits else ggplot2::waiver(),
    labels = if (is_relative) c("Low", "High") else ggplot2::waiver()
  )
}

# Each column as a share of its 99th percentile among the cells that have any, since a few cells can be far higher.
up_to_usual_peak <- function(values) {
  relative <- function(column) {
    own <- values[, column]
    if (any(own > 0, na.rm = TRUE)) pmin(own / stats::quantile(own[which(own > 0)], 0.99, names = FALSE), 1) else own
  }
  `colnames<-`(vapply(seq_len(ncol(values)), relative, numeric(nrow(values))), colnames(values))
}

# Gathers placed cells into about `count` square tiles: a factor `of_cell`, and a `table` of the tiles as cells.
tile_cells <- function(cells, count) {
  side <- cells$spacing * sqrt(nrow(cells) / count)
  column <- floor((cells$x - min(cells$x)) / side)
  row <- floor((cells$y - min(cells$y)) / side)
  key <- column + (max(column) + 1) * (row + (max(row) + 1) * as.integer(cells$panel))
  first <- which(!duplicated(key))
  table <- data.frame(
    x = min(cells$x) + (column[first] + 0.5) * side[first], y = min(cells$y) + (row[first] + 0.5) * side[first],
    panel = cells$panel[first], spacing = side[first] * sqrt(2)
  )
  list(table = table, of_cell = new_factor(match(key, key[first]), first))
}
