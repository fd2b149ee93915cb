# The layers around the cells of a scene: the image of the tissue, outlines, names and scale bars.

# By sample, the picture of each of the `samples` that has one.
load_pictures <- function(pictures, samples, call) {
  loaded <- lapply(seq_along(pictures), function(sample) {
    if (sample %in% as.integer(samples) && !is.null(pictures[[sample]])) pictures[[sample]]()
  })
  if (all(lengths(loaded) == 0)) {
    cli::cli_abort(c(
      "{.arg object} holds no image of the tissue.",
      i = "Load it with {.fn Seurat::Load10X_Spatial} or {.fn SpatialExperiment::addImg}, or set {.code image = FALSE}."
    ), call = call)
  }
  loaded
}

# A picture's first row lies at y = 0, and its first column at x = 0.
picture_layer <- function(scene) {
  corners <- function(sample) {
    picture <- scene$pictures[[sample]]
    size <- dim(picture$raster) / picture$scale
    place_in_frames(data.frame(x = c(0, size[2]), y = c(0, size[1]), sample = sample), scene$frames)
  }
  geom <- ggplot2::ggproto("GeomPicture", ggplot2::Geom,
    required_aes = "sample",
    draw_panel = function(data, panel_params, coord) {
      raster <- scene$pictures[[data$sample[1]]]$raster
      if (is.null(raster)) {
        return(grid::nullGrob())
      }
      ends <- coord$transform(corners(data$sample[1]), panel_params)
      if (ends$y[1] < ends$y[2]) raster <- raster[rev(seq_len(nrow(raster))), ]
      grid::rasterGrob(raster, mean(ends$x), mean(ends$y), abs(diff(ends$x)), abs(diff(ends$y)))
    }
  )
  ggplot2::layer(
    geom = geom, stat = "identity", position = "identity", data = scene$panels, inherit.aes = FALSE,
    mapping = ggplot2::aes(sample = as.integer(.data$sample)), show.legend = FALSE
  )
}

# Smaller patches would be a scribble.
min_outlined_cells <- 10

# Around the patches of some `labels`: dark, or in their own colours.
outline_layer <- function(scene, labels, context, is_coloured = FALSE) {
  check_flat(scene$dataset, context$call)
  labels[!as.integer(scene$dataset$sample) %in% as.integer(scene$panels$sample)] <- NA
  found <- find_patches(scene$dataset, labels, min_outlined_cells, context)
  corners <- found$outlines
  corners[c("sample", "value")] <- take_rows(found$patches[c("sample", "group")], as.integer(corners$patch))
  corners$line <- cumsum(c(TRUE, diff(as.integer(corners$patch)) != 0 | diff(corners$ring) != 0))[seq_len(nrow(
    corners
  ))]
  closed <- c(seq_len(nrow(corners)), which(!duplicated(corners$line)))
  corners <- in_each_panel(place_in_frames(take_rows(corners, closed), scene$frames), scene)
  width <- if (nrow(scene$cells) > max_vector_cells) 0.15 else 0.4
  if (is_coloured) {
    return(ggplot2::geom_path(ggplot2::aes(group = .data$line, colour = .data$value), corners, linewidth = 2 * width))
  }
  ggplot2::geom_path(ggplot2::aes(group = .data$line), corners, colour = "grey10", linewidth = width)
}

# What a view's `outline` asks for. `TRUE` stands for the `usual` labels, a function that gives them.
asked_outlines <- function(scene, usual, context, is_coloured = FALSE) {
  outline <- scene$view$outline
  if (isTRUE(outline)) {
    outline_layer(scene, usual(), context, is_coloured)
  } else if (!isFALSE(outline)) {
    outline_layer(scene, cell_labels(scene$dataset, outline, "outline", context), context)
  }
}

# A round length of about a fifth of the panel, in its lower left corner.
scale_bars <- function(scene, limits) {
  bars <- scene$panels
  microns <- (scene$frames$microns * scene$frames$side)[as.integer(bars$sample)]
  most <- 0.25 * diff(limits$x) * microns
  magnitude <- 10^floor(log10(most))
  length <- magnitude * c(1, 2, 5)[findInterval(most / magnitude, c(0, 2, 5))]
  bars$x <- limits$x[1] + 0.04 * diff(limits$x)
  bars$y <- limits$y[1] + 0.02 * diff(limits$y)
  bars$xend <- bars$x + length / microns
  bars$text <- ifelse(length >= 1000, paste(length / 1000, "mm"), paste(length, "\u00b5m"))
  bars <- bars[!is.na(microns), ]
  words <- ggplot2::aes((.data$x + .data$xend) / 2, label = .data$text)
  # A pale ground keeps the bar readable over cells or an image.
  ground <- ggplot2::aes(xend = .data$xend, y = .data$y, yend = .data$y)
  if (nrow(bars) > 0) {
    list(
      ggplot2::geom_segment(ground, bars, colour = "white", linewidth = 2.2, lineend = "square"),
      ggplot2::geom_segment(ground, bars, linewidth = 1),
      ggplot2::geom_label(
        words, bars,
        vjust = -0.25, size = if (nrow(bars) > 6) 2.2 else 3, colour = NA, fill = "#FFFFFFC0",
        label.padding = grid::unit(0.08, "lines")
      ),
      ggplot2::geom_text(words, bars, vjust = -0.6, size = if (nrow(bars) > 6) 2.2 else 3)
    )
  }
}

# A cell to stand for each `value` of some placed cells, in each panel: the most central of those where the group is
# densest. The centre itself may lie outside a curved or scattered group.
group_anchors <- function(cells) {
  key <- as.numeric(cells$panel) * nlevels(cells$value) + as.integer(cells$value)
  anchor <- function(rows) {
    x <- cells$x[rows]
    y <- cells$y[rows]
    tiles <- tile_of(x, y, min(12, ceiling(sqrt(length(rows)) / 2)))
    crowd <- tabulate(tiles)[tiles]
    dense <- which(crowd >= 0.7 * max(crowd))
    rows[dense[which.min((x[dense] - mean(x))^2 + (y[dense] - mean(y))^2)]]
  }
  members <- split(seq_along(key), match(key, unique(key[!is.na(key)])))
  nodes <- take_rows(cells, vapply(members, anchor, 0L, USE.NAMES = FALSE))
  data.frame(nodes[c("x", "y", "panel")], group = nodes$value)
}
