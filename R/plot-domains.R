#' Plot the domains, or any other labels, on the tissue
#'
#' Draws each cell in its place, coloured by its domain, with a panel for each sample. With a column or a vector as
#' `group.by`, it needs no fit. Three-dimensional tissue is seen from above.
#'
#' @inheritParams FindCommunication
#' @param object A Seurat or SpatialExperiment object, a genes x cells matrix, or the fit of one.
#' @param group.by Name of a column, or a vector with a value per cell: what to colour by. `NULL` takes the fit's
#'   domains. Numbers other than a few cluster numbers are drawn as [PlotFeatures()] draws them.
#' @param samples Character vector of the samples to draw. `NULL` draws all.
#' @param cols Character vector with a colour for each domain, optionally named by domain. `NULL` takes
#'   [DomainColours()].
#' @param pt.size Positive number: the diameter of a point in millimetres. `NULL` sizes points to the spacing of
#'   the cells, at any size of figure.
#' @param ncol Whole number of columns of panels, or `NULL`.
#' @param flip.y Logical: whether to turn the tissue upside down. Images, and coordinates named as rows and columns,
#'   are already drawn the right way up; other coordinates are drawn with y pointing up.
#' @param confidence Logical: whether to fade each cell towards white as its confidence falls.
#' @param highlight Vector of the domains to colour, or `NULL` for all. The others are grey, or hidden over an image.
#' @param label Logical: whether to write each domain's name on it. `NULL` does so above 20 domains, where colours
#'   alone are hard to match with a legend.
#' @param image Logical: whether to draw over the H&E image that the object holds.
#' @param outline `TRUE` draws a line around each patch of a domain, from 10 cells. The name of a column, or a vector
#'   with a value per cell, outlines other labels, such as a pathologist's.
#' @param split.by Name of a column, or a vector with a value per cell, or `NULL`. Each of its values, such as a
#'   condition or a cell type, gets its own panels.
#' @param zoom Numeric vector `c(xmin, xmax, ymin, ymax)` in the object's coordinates: the region to show. Or `NULL`.
#' @param alpha Number from 0 to 1: how opaque the points are, or `NULL`. With `outline`, 0 leaves only the lines.
#' @param scale.bar Logical: whether to draw a scale bar where the unit is known. It is known for Visium, Visium HD,
#'   Xenium and MERSCOPE objects as their usual readers make them.
#' @param microns Positive number: the micrometres in one unit of the coordinates. `NULL` takes the platform's.
#' @param same.scale Logical: whether all samples are drawn at one magnification, or each to fill its panel. `NULL`
#'   takes one magnification if the unit is known.
#' @returns A ggplot. Above 30,000 cells, the points are drawn as an image of 300 dots an inch, and text stays text.
#' @seealso [PlotFeatures()] for genes and numbers.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' PlotDomains(fit, outline = TRUE, microns = 100)
#' PlotDomains(fit, highlight = 2)
#' PlotDomains(tissue$counts, tissue$truth, coords = tissue$coords)
#' @export
PlotDomains <- function(object, group.by = NULL, reduction = NULL, samples = NULL, cols = NULL,
                        pt.size = NULL, ncol = NULL, flip.y = FALSE, confidence = FALSE, ..., highlight = NULL,
                        label = NULL, image = FALSE, outline = FALSE, split.by = NULL, zoom = NULL, alpha = NULL,
                        scale.bar = TRUE, microns = NULL, same.scale = NULL, coords = NULL, sample.by = NULL,
                        assay = NULL) {
  context <- new_context()
  call <- context$call
  check(confidence, flag())
  check(label, optional(flag()))
  view <- tissue_view(
    samples, pt.size, ncol, flip.y, ...,
    image = image, outline = outline, split.by = split.by, zoom = zoom, alpha = alpha, scale.bar = scale.bar,
    microns = microns, same.scale = same.scale
  )
  fit <- if (is.null(group.by)) read_fit(object, reduction, call) else optional_fit(object, reduction, call)
  scene <- tissue_scene(object, read_places(object, fit, coords, sample.by, assay, context), view, context)
  by <- group.by %||% fit$columns[["domain"]]
  title <- if (is.null(group.by)) "Domain" else if (rlang::is_string(by)) by
  values <- cell_values(by, scene$dataset$lookup, "group.by", call)
  if (all(is.na(values))) values <- rep(NA_real_, length(values))
  if (is_continuous(values)) {
    return(draw_numbers(scene, `colnames<-`(cbind(values), title %||% "Value"), fit, context))
  }
  groups <- coloured_labels(object, scene$dataset, by, "group.by", cols, context)
  shown <- levels(groups)[is_chosen(highlight, levels(groups), levels(groups), "domain", call)]
  groups[!(levels(groups) %in% shown)[groups]] <- NA
  cells <- scene$cells
  cells$value <- groups[cells$row]
  if (confidence) cells$confidence <- read_confidence(object, scene$dataset, by, call)[cells$row]
  if (image) cells <- take_rows(cells, which(!is.na(cells$value)))
  outlines <- asked_outlines(scene, function() groups, context, is_coloured = identical(alpha, 0))
  draw_tissue(scene, cells, outlines = outlines) +
    group_scale(groups, title, shown) +
    (if (confidence) confidence_scale()) +
    if (label %||% (length(shown) %in% 21:200 && nrow(scene$panels) <= 4)) domain_names(cells)
}

# Whole numbers that repeat are taken for the numbers of clusters.
is_continuous <- function(values) {
  distinct <- if (is.numeric(values)) unique(values[!is.na(values)])
  is.numeric(values) &&
    (length(distinct) == 0 || any(distinct != round(distinct)) || length(distinct) > min(100, length(values) / 5))
}

read_confidence <- function(object, dataset, column, call) {
  check(column, rule("the name of a column of domains when `confidence` is TRUE", rlang::is_string), "group.by", call)
  own <- own_columns(object, column_owner(object, column, call) %||% "spaceflow")
  cell_values(confidence_column(own, column), dataset$lookup, "confidence", call)
}

confidence_scale <- function() {
  key <- ggplot2::guide_legend(order = 2, reverse = TRUE, override.aes = list(size = 4))
  ggplot2::scale_alpha("Confidence", limits = c(0, 1), range = c(0.05, 1), guide = key)
}

domain_names <- function(cells) {
  ggplot2::geom_label(
    ggplot2::aes(label = .data$group), group_anchors(cells),
    size = 2.6, fill = "#FFFFFFD0", label.padding = grid::unit(0.12, "lines")
  )
}
