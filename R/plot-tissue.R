# Cells in their places, with a panel for each sample.

# The arranged cells of a dataset, with the `columns` given.
dataset_cells <- function(dataset, columns, panels, call) {
  cells <- list2DF(c(list(x = dataset$coords[, 1], y = dataset$coords[, 2], sample = dataset$sample), columns))
  arrange_cells(cells, dataset$y_down, panels, call)
}

# The user's choices for a plot of the tissue.
tissue_panels <- function(samples, pt.size, ncol, flip.y, call = rlang::caller_env()) {
  check(pt.size, optional(positive_number()), call = call)
  check(ncol, optional(whole_number(1)), call = call)
  check(flip.y, flag(), call = call)
  list(samples = samples, pt.size = pt.size, ncol = ncol, flip.y = flip.y)
}

# Takes a table with `x`, `y` and `sample`. Keeps the chosen samples, moves each cell to its place in its panel, and
# adds the `spacing`.
arrange_cells <- function(cells, y_down, panels, call) {
  samples <- panels$samples
  offered <- one_of(levels(drop_unused(cells$sample)))
  for (sample in as.list(samples)) check(as.character(sample), offered, "samples", call)
  if (length(samples) > 0) cells <- take_rows(cells, which(cells$sample %in% samples))
  cells$sample <- drop_unused(cells$sample)
  x <- cells$x
  y <- if (xor(y_down, panels$flip.y)) -cells$y else cells$y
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
draw_tissue <- function(cells, panels, alpha = NULL) {
  mapping <- ggplot2::aes(colour = .data$value, spacing = .data$spacing, alpha = .data$confidence, group = 1)
  if (is.null(cells[["confidence"]])) mapping$alpha <- NULL
  samples <- nlevels(cells$sample)
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
    geom_cells(mapping, panels$pt.size, alpha, as_raster = nrow(cells) > max_vector_cells) +
    ggplot2::coord_fixed() +
    (if (samples > 1) ggplot2::facet_wrap(~sample, ncol = panels$ncol)) +
    ggplot2::theme_void(base_size = 12) +
    ggplot2::theme(
      plot.background = ggplot2::element_rect(fill = "white", colour = NA),
      plot.margin = ggplot2::margin(6, 6, 6, 6),
      strip.text = ggplot2::element_text(size = if (samples > 16) 7 else 11, margin = ggplot2::margin(2, 0, 2))
    )
}
