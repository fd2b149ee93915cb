#' Plot the domains or the pSM
#'
#' These draw the tissue, with a panel for each sample. Each panel is scaled to fit, without
#' distortion, and three-dimensional tissue is seen from above.
#'
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()].
#' @param group.by String: the column to colour by. `NULL` takes the fit's domains.
#' @param samples Character vector of the samples to draw. `NULL` draws all.
#' @param cols Character vector with a colour for each domain, optionally named by domain. `NULL` takes colours that
#'   stay distinct under colour blindness, as far as their number allows.
#' @param pt.size Positive number: the diameter of a point in millimetres. `NULL` sizes points to the spacing of
#'   the cells, at any size of figure.
#' @param ncol Whole number of columns of panels, or `NULL`.
#' @param flip.y Logical: whether to turn the tissue upside down. Images, and coordinates named as rows and columns,
#'   are already drawn the right way up; other coordinates are drawn with y pointing up.
#' @param confidence Logical: whether to fade each cell towards white as its confidence falls.
#' @returns A ggplot. Above 30,000 cells, the points are drawn as an image of 300 dots an inch, and text stays text.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' PlotDomains(fit)
#' PlotDomains(fit, confidence = TRUE)
#' PlotPSM(fit)
#' @export
PlotDomains <- function(object, group.by = NULL, reduction = NULL, samples = NULL, cols = NULL,
                        pt.size = NULL, ncol = NULL, flip.y = FALSE, confidence = FALSE) {
  call <- environment()
  check(group.by, optional(string()))
  check(confidence, flag())
  fit <- read_fit(object, reduction, call)
  groups <- as.factor(read_column(object, fit, group.by %||% column_name(object, fit$name, "domain"), call))
  check(cols, optional(rule(paste("a colour for each of the", nlevels(groups), "groups"), function(x) {
    is.character(x) && if (is.null(names(x))) length(x) >= nlevels(groups) else all(levels(groups) %in% names(x))
  })))
  certainty <- if (confidence) {
    own <- is.null(group.by) || group.by == column_name(object, fit$name, "domain")
    read_column(object, fit, if (own) column_name(object, fit$name, "confidence") else named_columns(group.by)[2], call)
  }
  tissue_plot(object, fit, groups, samples, pt.size, ncol, flip.y, call, certainty) +
    group_scale(groups, group.by %||% "Domain", cols) +
    if (confidence) {
      key <- ggplot2::guide_legend(order = 2, reverse = TRUE, override.aes = list(size = 4))
      ggplot2::scale_alpha("Confidence", limits = c(0, 1), range = c(0.05, 1), guide = key)
    }
}

#' @rdname PlotDomains
#' @export
PlotPSM <- function(object, reduction = NULL, samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE) {
  call <- environment()
  fit <- read_fit(object, reduction, call)
  psm <- read_column(object, fit, column_name(object, fit$name, "psm"), call)
  tissue_plot(object, fit, psm, samples, pt.size, ncol, flip.y, call) +
    ggplot2::scale_colour_viridis_c("pSM", limits = c(0, 1))
}

# Okabe and Ito's colours, then Paul Tol's; beyond those, a ramp whose neighbours are set far apart.
domain_colours <- function(n) {
  safe <- c(
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288",
    "#999999", "#882255", "#000000", "#AAF0E0", "#666633", "#FFCCCC", "#AA4499", "#663333"
  )
  if (n <= length(safe)) {
    return(safe[seq_len(n)])
  }
  extra <- grDevices::hcl.colors(n - length(safe) + 2, "Batlow")[-c(1, n - length(safe) + 2)]
  c(safe, extra[order((seq_along(extra) * 0.618) %% 1)])
}

tissue_plot <- function(object, fit, values, samples, pt.size, ncol, flip.y, call, confidence = NULL) {
  positions <- require_positions(stored_positions(object, fit), call)
  cells <- data.frame(x = positions$x, y = positions$y, sample = positions$sample, value = values)
  cells$confidence <- confidence
  draw_tissue(arrange_cells(cells, fit$record$y.down, samples, flip.y, call), pt.size, ncol, call)
}

# The same table for the cells of a study, with the `columns` given.
study_cells <- function(study, columns) {
  place <- cell_coords(study)
  cells <- list2DF(c(list(x = place$coords[, 1], y = place$coords[, 2], sample = cell_samples(study)), columns))
  arrange_cells(cells, place$y_down, study$args$samples, study$args$flip.y, study$call)
}

# Takes a table with `x`, `y` and `sample`. Keeps the `samples`, moves each cell to its place in its panel, and adds
# the `spacing`.
arrange_cells <- function(cells, y_down, samples, flip.y, call) {
  check(flip.y, flag(), call = call)
  offered <- one_of(levels(drop_unused(cells$sample)))
  for (sample in as.list(samples)) check(as.character(sample), offered, "samples", call)
  if (length(samples) > 0) cells <- take_rows(cells, which(cells$sample %in% samples))
  cells$sample <- drop_unused(cells$sample)
  x <- cells$x
  y <- if (xor(y_down, flip.y)) -cells$y else cells$y
  spacing <- numeric(length(x))
  for (rows in split(seq_along(x), cells$sample)) {
    # Samples differ in origin and size, and panels with a fixed aspect must share their axes.
    if (nlevels(cells$sample) > 1) {
      side <- longer_side(x[rows], y[rows])
      x[rows] <- (x[rows] - mean(range(x[rows]))) / side
      y[rows] <- (y[rows] - mean(range(y[rows]))) / side
    }
    spacing[rows] <- cell_spacing(x[rows], y[rows])
  }
  cells[c("x", "y", "spacing")] <- list(x, y, spacing)
  cells
}

# Indexing a data frame would make and check a name for every row.
take_rows <- function(table, rows) list2DF(lapply(table, `[`, rows))

longer_side <- function(x, y) max(diff(range(x)), diff(range(y)), .Machine$double.xmin)

# The square tile of each cell, from 1, with `across` tiles along the longer side.
tile_of <- function(x, y, across) {
  side <- longer_side(x, y)
  step <- function(axis) pmin(floor((axis - min(axis)) / side * across), across - 1)
  as.integer(1 + step(x) + across * step(y))
}

# The typical distance between cells, from the area of the tiles that hold any.
cell_spacing <- function(x, y) {
  across <- max(1, floor(sqrt(length(x)) / 2))
  occupied <- sum(tabulate(tile_of(x, y, across)) > 0)
  longer_side(x, y) * min(sqrt(occupied / length(x)) / across, 0.08)
}

# Colours arranged cells by their `value`, and fades them by their `confidence` if they have one.
draw_tissue <- function(cells, pt.size, ncol, call, alpha = NULL) {
  check(pt.size, optional(positive_number()), call = call)
  check(ncol, optional(whole_number(1)), call = call)
  mapping <- ggplot2::aes(colour = .data$value, spacing = .data$spacing, alpha = .data$confidence, group = 1)
  if (is.null(cells[["confidence"]])) mapping$alpha <- NULL
  panels <- nlevels(cells$sample)
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
    geom_cells(mapping, pt.size, alpha, as_raster = nrow(cells) > max_vector_cells) +
    ggplot2::coord_fixed() +
    (if (panels > 1) ggplot2::facet_wrap(~sample, ncol = ncol)) +
    ggplot2::theme_void(base_size = 12) +
    ggplot2::theme(
      plot.background = ggplot2::element_rect(fill = "white", colour = NA),
      plot.margin = ggplot2::margin(6, 6, 6, 6),
      strip.text = ggplot2::element_text(size = if (panels > 16) 7 else 11, margin = ggplot2::margin(2, 0, 2))
    )
}

# Named, so that a group keeps its colour when others are left out.
group_scale <- function(groups, title, cols = NULL) {
  colours <- cols %||% domain_colours(nlevels(groups))
  if (is.null(names(colours))) names(colours) <- levels(groups)[seq_along(colours)]
  ggplot2::scale_colour_manual(
    title,
    values = colours[levels(groups)], na.value = "grey90",
    guide = ggplot2::guide_legend(order = 1, override.aes = list(size = 4, alpha = 1))
  )
}

# What a plot shows in place of an empty result.
empty_plot <- function(message) {
  ggplot2::ggplot() +
    ggplot2::annotate("text", x = 0, y = 0, label = message, size = 5, colour = "grey30") +
    ggplot2::labs(alt = message) +
    ggplot2::theme_void() +
    ggplot2::theme(plot.background = ggplot2::element_rect(fill = "white", colour = NA))
}

# For plots with a name at each row and column.
table_theme <- function() {
  ggplot2::theme_bw(base_size = 11) +
    ggplot2::theme(
      axis.text.x = ggplot2::element_text(angle = 45, hjust = 1), axis.title = ggplot2::element_blank(),
      panel.grid = ggplot2::element_line(colour = "grey94"), strip.background = ggplot2::element_rect(fill = "grey94")
    )
}
