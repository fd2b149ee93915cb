# The one way that cells are drawn in their places. A view holds the user's choices; a scene is a dataset laid out in
# panels under a view; and `draw_tissue()` makes a ggplot of some cells of a scene.

# The arguments are those of `PlotDomains()`.
tissue_view <- function(samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE, ..., image = FALSE,
                        outline = FALSE, split.by = NULL, zoom = NULL, alpha = NULL, scale.bar = TRUE, microns = NULL,
                        same.scale = NULL, call = rlang::caller_env()) {
  rlang::check_dots_empty(call = call)
  check(pt.size, optional(positive_number()), call = call)
  check(ncol, optional(whole_number(1)), call = call)
  check(flip.y, flag(), call = call)
  check(image, flag(), call = call)
  is_box <- function(x) is.numeric(x) && length(x) == 4 && all(is.finite(x)) && x[1] < x[2] && x[3] < x[4]
  check(zoom, optional(rule("c(xmin, xmax, ymin, ymax)", is_box)), call = call)
  check(alpha, optional(number_between(0, 1)), call = call)
  check(scale.bar, flag(), call = call)
  check(microns, optional(positive_number()), call = call)
  check(same.scale, optional(flag()), call = call)
  mget(setdiff(names(formals()), c("...", "call")))
}

# A scene has its `dataset` and `view`; the `cells` that are shown, each with its `row` in the dataset, its `panel`, its
# place there and the `spacing`; a `frame` for each sample; and the `panels`, each with its sample.
tissue_scene <- function(object, dataset, view, context) {
  call <- context$call
  if (view$image) dataset <- on_own_coordinates(object, dataset)
  scenery <- read_scenery(object, dataset)
  cells <- data.frame(x = dataset$coords[, 1], y = dataset$coords[, 2], sample = dataset$sample)
  cells$row <- seq_len(nrow(cells))
  split <- if (!is.null(view$split.by)) cell_labels(dataset, view$split.by, "split.by", context, most = 100)
  cells$panel <- panel_factor(dataset$sample, split, chosen_samples(view$samples, dataset$sample, call))
  box <- if (scenery$is_transposed) view$zoom[c(3, 4, 1, 2)] else view$zoom
  is_shown <- !is.na(cells$panel)
  if (!is.null(box)) {
    is_shown <- is_shown & cells$x >= box[1] & cells$x <= box[2] & cells$y >= box[3] & cells$y <= box[4]
  }
  if (!any(is_shown)) {
    ends <- signif(unlist(lapply(swap_axes(cells, scenery$is_transposed)[c("x", "y")], range)), 4)
    hint <- sprintf("The cells lie within c(%s).", toString(ends))
    cli::cli_abort(c("No cell lies within {.arg zoom}.", i = hint), call = call)
  }
  cells <- take_rows(cells, which(is_shown))
  cells$panel <- drop_unused(cells$panel)
  first <- match(seq_len(nlevels(cells$panel)), as.integer(cells$panel))
  frames <- sample_frames(cells, box, view$microns %||% scenery$microns, view$same.scale)
  frames$up <- if (xor(dataset$y_down, view$flip.y)) -1 else 1
  cells <- place_in_frames(cells, frames)
  cells$spacing <- frames$spacing[cells$sample] / frames$side[cells$sample]
  list(
    dataset = dataset,
    view = view,
    cells = cells,
    frames = frames,
    panels = take_rows(cells[c("panel", "sample")], first),
    pictures = if (view$image) load_pictures(scenery$pictures, unique(cells$sample), call),
    box = box
  )
}

chosen_samples <- function(samples, sample, call) {
  for (name in as.list(samples)) check(as.character(name), one_of(levels(sample)), "samples", call)
  length(samples) == 0 | levels(sample) %in% samples
}

# A panel for each sample that `is_chosen`, within each level of `split`.
panel_factor <- function(sample, split, is_chosen) {
  codes <- ifelse(is_chosen, seq_along(is_chosen), NA)[sample]
  if (is.null(split)) {
    return(new_factor(codes, levels(sample)))
  }
  titles <- rep(levels(split), each = nlevels(sample))
  if (sum(is_chosen) > 1) titles <- paste0(titles, ": ", levels(sample))
  new_factor(codes + nlevels(sample) * (as.integer(split) - 1L), make.unique(titles))
}

# For each sample: its `width` and `height`, the `spacing` of its cells, and its `microns` to a unit. It is drawn with
# `x` and `y` at the middle of its panel, and with a length of `side` as 1.
sample_frames <- function(cells, box, microns, same.scale) {
  frames <- bind_rows(lapply(split(seq_len(nrow(cells)), cells$sample), function(rows) {
    ends <- box %||% if (length(rows) > 0) c(range(cells$x[rows]), range(cells$y[rows])) else rep(NA_real_, 4)
    spacing <- if (length(rows) > 0) cell_spacing(cells$x[rows], cells$y[rows]) else NA_real_
    list(x = mean(ends[1:2]), y = mean(ends[3:4]), width = diff(ends[1:2]), height = diff(ends[3:4]), spacing = spacing)
  }))
  frames$microns <- microns
  is_used <- !is.na(frames$spacing)
  frames$side <- pmax(frames$width, frames$height, .Machine$double.xmin)
  is_known <- !anyNA(frames$microns[is_used])
  if (same.scale %||% is_known) {
    unit <- if (is_known) frames$microns else 1
    frames$side <- max((frames$side * unit)[is_used]) / unit
  }
  frames$middle.x <- frames$middle.y <- 0
  # One sample keeps its own coordinates, so that a user can add layers in them.
  if (sum(is_used) == 1) frames[c("middle.x", "middle.y", "side")] <- list(frames$x, frames$y, 1)
  frames
}

# Moves a table's `x` and `y` from the coordinates of its `sample` to those of the plot.
place_in_frames <- function(table, frames) {
  of <- function(name) frames[[name]][as.integer(table$sample)]
  table$x <- (table$x - (of("x") - of("middle.x"))) / of("side")
  table$y <- (table$y - (of("y") - of("middle.y"))) / of("side") * of("up")
  table
}

# The rows of a placed table, once for each panel of their sample.
in_each_panel <- function(table, scene) {
  rows <- split(seq_len(nrow(table)), table$sample)[as.integer(scene$panels$sample)]
  table <- take_rows(table, unlist(rows, use.names = FALSE))
  table$panel <- rep(scene$panels$panel, lengths(rows))
  table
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

# Colours placed `cells` by their `value`, and fades them by their `confidence` if they have one. `outlines` is a layer.
draw_tissue <- function(scene, cells, alpha = NULL, outlines = NULL) {
  view <- scene$view
  mapping <- ggplot2::aes(colour = .data$value, spacing = .data$spacing, alpha = .data$confidence, group = 1)
  if (is.null(cells[["confidence"]])) mapping$alpha <- NULL
  # Smaller points let the image show between them.
  if (view$image) cells$spacing <- 0.7 * cells$spacing
  as_raster <- nrow(cells) > max_vector_cells
  # The few cells that have a rare gene go on top.
  if (as_raster && is_sparse(cells$value)) cells <- take_rows(cells, order(cells$value, na.last = FALSE))
  panels <- nrow(scene$panels)
  limits <- scene_limits(scene)
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
    (if (view$image) picture_layer(scene)) +
    geom_cells(mapping, view$pt.size, view$alpha %||% alpha, as_raster) +
    outlines +
    (if (view$scale.bar) scale_bars(scene, limits)) +
    ggplot2::coord_fixed(xlim = limits$x, ylim = limits$y, expand = FALSE) +
    (if (panels > 1) ggplot2::facet_wrap(~panel, ncol = view$ncol)) +
    ggplot2::theme_void(base_size = 12) +
    ggplot2::theme(
      plot.background = ggplot2::element_rect(fill = "white", colour = NA),
      plot.margin = ggplot2::margin(6, 6, 6, 6),
      strip.text = ggplot2::element_text(size = if (panels > 16) 7 else 11, margin = ggplot2::margin(2, 0, 2))
    )
}

# What every panel shows of the plot's `x` and `y`. Below the tissue there is room for any scale bar.
scene_limits <- function(scene) {
  frames <- scene$frames[!is.na(scene$frames$spacing), ]
  size <- c(max(frames$width / frames$side), max(frames$height / frames$side))
  margin <- if (is.null(scene$box)) max(0.04 * size, frames$spacing / frames$side) else 0
  room <- if (is.null(scene$box) && scene$view$scale.bar && !all(is.na(frames$microns))) 0.06 * max(size) else 0
  list(
    x = frames$middle.x[1] + c(-1, 1) * (size[1] / 2 + margin),
    y = frames$middle.y[1] * frames$up[1] + c(-1, 1) * (size[2] / 2 + margin) - c(room, 0)
  )
}
