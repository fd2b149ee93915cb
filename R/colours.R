#' The colour of each domain
#'
#' A domain keeps its colour in every plot, export and report of this package, also after it is renamed or the object is
#' subset. Pass the colours to other tools' plots to make them match. Labels of your own are coloured in the
#' order of their factor levels; to keep their colours in a subset, pass those of the whole object as `cols`.
#'
#' The first 16 colours stay distinct under colour blindness, as far as their number allows. Each later one is the
#' colour that differs most from all before it.
#'
#' @inheritParams PlotDomains
#' @returns A character vector of colours, named by domain.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' DomainColours(fit)
#' # With Seurat: SpatialDimPlot(slide, group.by = "spaceflow_domain", cols = DomainColours(slide))
#' @export
DomainColours <- function(object, group.by = NULL, ..., reduction = NULL) {
  rlang::check_dots_empty()
  context <- new_context()
  fit <- optional_fit(object, reduction, context$call)
  dataset <- read_dataset(object, NULL, context, fit)
  group.by <- group.by %||% default_column(fit, "domain", "group.by", context$call)
  attr(coloured_labels(object, dataset, group.by, "group.by", NULL, context), "colours")
}

# `cell_labels()`, with the attribute `colours`. `cols` are the user's, or `NULL`.
coloured_labels <- function(object, dataset, by, name, cols, context) {
  labels <- cell_labels(dataset, by, name, context)
  names <- levels(labels)
  check(cols, optional(rule(paste("a colour for each of the", length(names), "groups"), function(x) {
    is.character(x) && if (is.null(names(x))) length(x) >= length(names) else all(names %in% names(x))
  })), call = context$call)
  colours <- if (is.null(cols)) {
    label_colours(names, if (rlang::is_string(by)) palette_order(object, by, context$call) else levels(by))
  } else if (is.null(names(cols))) {
    stats::setNames(cols[seq_along(names)], names)
  } else {
    cols[names]
  }
  structure(labels, colours = colours)
}

# The names that a column has, or once had, at each place of the palette.
palette_order <- function(object, column, call) {
  clustering <- all_clusterings(object, call)[[column]]
  if (!is.null(clustering)) {
    colour_order(clustering)
  } else if (!is_in_memory(object)) {
    levels(cell_table(object)[[column]])
  }
}

# Each of the `names` has the colour of its place among the `known`, or after them.
label_colours <- function(names, known = NULL) {
  places <- match(names, c(known, setdiff(names, known)))
  stats::setNames(domain_colours(max(places))[places], names)
}

# The current name at each place of the palette. A divided domain leaves its place to its first part, and the other
# parts go to the end, so that no other domain changes colour.
colour_order <- function(clustering) {
  parts <- unlist(lapply(clustering$splits, function(split) split$tree$labels))
  parents <- unlist(lapply(clustering$splits, `[[`, "parents"))
  firsts <- names(clustering$names)
  if (length(parents) > 0) {
    firsts <- setdiff(c(firsts, parents), parts)
    firsts <- firsts[order(sub("[0-9]+$", "", firsts), as.numeric(sub("^(.*[^0-9])?", "0", firsts)), method = "radix")]
  }
  for (split in clustering$splits) {
    firsts <- c(replace(firsts, match(split$parents[1], firsts), split$tree$labels[1]), split$tree$labels[-1])
  }
  unname(clustering$names[firsts])
}

# Okabe and Ito's colours, then Paul Tol's, and then Glasbey's rule. A colour does not depend on how many follow it.
domain_colours <- function(n) {
  colours <- c(
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288",
    "#999999", "#882255", "#000000", "#AAF0E0", "#666633", "#FFCCCC", "#AA4499", "#663333"
  )
  if (n > length(colours)) {
    in_lab <- function(colours) t(grDevices::convertColor(t(grDevices::col2rgb(colours)) / 255, "sRGB", "Lab"))
    steps <- seq(0.08, 0.92, length.out = 13)
    candidates <- grDevices::rgb(expand.grid(steps, steps, steps))
    places <- in_lab(candidates)
    distance_to <- function(place) colSums((places - place)^2)
    # White is the page, and light grey is a cell without a domain.
    nearest <- apply(apply(in_lab(c(colours, "white", "grey90")), 2, distance_to), 1, min)
    while (length(colours) < n) {
      colours <- c(colours, candidates[which.max(nearest)])
      nearest <- pmin(nearest, distance_to(places[, which.max(nearest)]))
    }
  }
  colours[seq_len(n)]
}

group_colours <- function(groups) attr(groups, "colours") %||% label_colours(levels(groups))

# `shown` are the groups of the legend.
group_scale <- function(groups, title, shown = levels(groups), aesthetics = "colour") {
  is_long <- length(shown) > 16
  key <- ggplot2::guide_legend(
    order = 1, override.aes = list(size = if (is_long) 3 else 4, alpha = 1), ncol = ceiling(length(shown) / 20),
    keyheight = if (is_long) grid::unit(3.8, "mm")
  )
  ggplot2::scale_colour_manual(
    title,
    values = group_colours(groups), breaks = shown, na.value = "grey90", aesthetics = aesthetics,
    guide = if (length(shown) > 100) "none" else key
  )
}
