# What surrounds the cells of an object: the image of the tissue, and the unit and axes of the coordinates.

# For a dataset with coordinates. By sample: `microns` to a unit, or `NA`, and a function that gives its `picture`, or
# `NULL`. `is_transposed` says that the dataset's horizontal axis is the object's y. None of that holds for other
# coordinates than the container's own.
read_scenery <- function(object, dataset) {
  scenery <- list(microns = rep(NA_real_, nlevels(dataset$sample)), pictures = list(), is_transposed = FALSE)
  own <- stored_scenery(object, dataset$cells)
  if (is.null(own) || !identical(unname(own$coords[, 1:2]) + 0, dataset$coords[, 1:2])) {
    return(scenery)
  }
  cells <- split(seq_along(dataset$cells), dataset$sample)
  sources <- own$sources[as.integer(own$source)[vapply(cells, `[`, 0L, 1)]]
  scenery$microns <- unlist(Map(function(source, cells) {
    source$microns %||%
      grid_microns(dataset$coords[cells, , drop = FALSE], dataset$lookup$names[dataset$cells[cells[1]]], source)
  }, sources, cells), use.names = FALSE)
  scenery$pictures <- unname(lapply(sources, `[[`, "picture"))
  scenery$is_transposed <- isTRUE(sources[[1]]$is_transposed)
  scenery
}

# Visium's spots are 100 micrometres apart, and Visium HD's bins have their size in their names.
grid_microns <- function(coords, cell, source) {
  bin <- unlist(regmatches(cell, regexec("s_([0-9]{3})um_[0-9]+_[0-9]+", cell %||% "")))[2]
  pitch <- if (!is.null(bin) && !is.na(bin)) as.numeric(bin) else if (isTRUE(source$is_visium)) 100 else NA
  if (is.na(pitch) || nrow(coords) < 3) {
    return(NA_real_)
  }
  to_nearest <- function(cell) sqrt(min(((coords[, 1] - coords[cell, 1])^2 + (coords[, 2] - coords[cell, 2])^2)[-cell]))
  distances <- vapply(thin_out(seq_len(nrow(coords)), 24), to_nearest, 0)
  step <- stats::quantile(distances, 0.25, names = FALSE)
  # Segmented cells lie on no grid, and then nothing shows the unit.
  if (step > 0 && mean(abs(distances / step - 1) < 0.05) >= 0.5) pitch / step else NA_real_
}

# The dataset at the container's own coordinates, which are those that its images go with.
on_own_coordinates <- function(object, dataset) {
  own <- stored_scenery(object, dataset$cells)
  if (!is.null(own) && !anyNA(own$coords)) {
    dataset[c("coords", "y_down")] <- list(unname(own$coords[, 1:2]) + 0, own$y_down)
  }
  dataset
}

# Between a dataset's horizontal and vertical axes and the object's x and y, in either direction.
swap_axes <- function(table, is_transposed) {
  if (is_transposed) table[c("x", "y")] <- table[c("y", "x")]
  table
}
