#' Find each islet, duct or tumour nest
#'
#' Cuts each domain or cell type into its separate patches, and measures them. A patch is a set of cells with one
#' label that are joined through their neighbours, within one sample. Its outline runs halfway between its own cells
#' and those around it.
#'
#' @inheritParams FindCommunication
#' @param groups Vector of the groups to cut into patches, such as the islet domain. `NULL` takes all.
#' @param min.cells Whole number: the fewest cells of a patch.
#' @returns A list of two data frames and a factor:
#'
#' | Element | Holds |
#' |---|---|
#' | `patches` | A row for each patch, by group and then largest first |
#' | `cells` | Each cell's patch, or `NA`. Pass it as `group.by` to any other function |
#' | `outlines` | The corners `x` and `y` of each `patch`. Its `ring` 1 is the outline, and later rings are holes |
#'
#' The measures in `patches` are in the unit of the coordinates:
#'
#' | Column | Meaning |
#' |---|---|
#' | `patch`, `group`, `sample`, `n.cells` | Its name, where it belongs, and its size |
#' | `x`, `y` | The mean position of its cells |
#' | `area`, `perimeter` | Within its outline, without any holes such as the lumen of a duct |
#' | `diameter` | That of a circle with the same area |
#' | `circularity` | 4 pi area / perimeter^2: near 1 for a disc, and near 0 for a thread or a ring |
#' | `elongation` | Its length over its width: 1 for a round patch |
#'
#' In three dimensions a patch has a `z`, and no outline, area, perimeter or circularity. Its `diameter` is then that of
#' a ball whose cells are spread as widely.
#' @seealso [MeasureDistance()]. [PlotDomains()] draws outlines.
#' @examples
#' xy <- as.matrix(expand.grid(x = 1:30, y = 1:30))
#' label <- ifelse(sin(xy[, 1] / 2) + sin(xy[, 2] / 2) > 1, "islet", "exocrine")
#' counts <- SimulateTissue(n.cells = 900, n.genes = 20, as = "list")$counts
#' islets <- FindPatches(counts, label, groups = "islet", coords = xy, threads = 2)
#' islets$patches
#' @export
FindPatches <- function(object, group.by = NULL, ..., groups = NULL, min.cells = 5, coords = NULL, sample.by = NULL,
                        assay = NULL, reduction = NULL, threads = NULL, verbose = TRUE) {
  rlang::check_dots_empty()
  check(min.cells, whole_number(1))
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_places(object, fit, coords, sample.by, assay, context)
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  labels <- cell_labels(dataset, group.by, "group.by", context, most = length(dataset$cells))
  labels[!is_chosen(groups, labels, levels(labels), "group", call)] <- NA
  found <- find_patches(dataset, labels, min.cells, context)
  if (nrow(found$patches) == 0) say(context, "No patch has {min.cells} cells; see {.arg min.cells}.")
  is_transposed <- read_scenery(object, dataset)$is_transposed
  found[c("patches", "outlines")] <- lapply(found[c("patches", "outlines")], swap_axes, is_transposed)
  found$cells <- per_object_cell(found$cells, dataset)
  found
}

find_patches <- function(dataset, labels, min.cells, context) {
  check_graph_memory(dataset, context)
  job <- .Call(wrap__start_patches, core_places(dataset), as.integer(labels), min.cells, context$threads)
  found <- await(job, context)
  size <- as.integer(found$size)
  first <- found$cells[cumsum(size)]
  group <- labels[first]
  ranked <- order(group, -size)
  names <- make.unique(paste0(group[ranked], "_", sequence(tabulate(group, nlevels(group))), recycle0 = TRUE))
  patch <- new_factor(order(ranked), names)
  members <- rep(seq_along(size), size)
  patches <- data.frame(patch, group, sample = dataset$sample[first], n.cells = size)
  patches <- cbind(patches, patch_shapes(dataset$coords[found$cells, , drop = FALSE], members, found))
  list(
    patches = take_rows(patches, ranked),
    cells = patch[members][match(seq_along(labels), found$cells)],
    outlines = data.frame(
      patch = rep(rep(patch, found$rings), found$corners), ring = rep(sequence(found$rings), found$corners),
      x = found$x, y = found$y
    )
  )
}

# `coords` are those of the patches' cells, and `members` says whose each is.
patch_shapes <- function(coords, members, found) {
  mean_of <- function(values) unname(rowsum(values, members) / found$size)
  centres <- mean_of(coords)
  offsets <- coords - centres[members, , drop = FALSE]
  spread <- mean_of(cbind(offsets[, 1]^2, offsets[, 2]^2, offsets[, 1] * offsets[, 2], rowSums(offsets^2)))
  is_flat <- ncol(coords) == 2
  area <- if (is_flat) found$area else found$area * NA
  perimeter <- if (is_flat) found$perimeter else area
  # The axes as seen from above. A cell has a width of its own, which keeps a single row of them finite.
  middle <- (spread[, 1] + spread[, 2]) / 2 + (if (is_flat) area / 12 else spread[, 4] / 2) / found$size
  gap <- sqrt((spread[, 1] - spread[, 2])^2 / 4 + spread[, 3]^2)
  colnames(centres) <- c("x", "y", "z")[seq_len(ncol(coords))]
  data.frame(
    centres, area, perimeter,
    diameter = if (is_flat) 2 * sqrt(area / pi) else 2 * sqrt(5 / 3 * spread[, 4]),
    circularity = pmin(1, 4 * pi * area / perimeter^2), elongation = sqrt((middle + gap) / (middle - gap))
  )
}

check_flat <- function(dataset, call) {
  if (ncol(dataset$coords) > 2) {
    cli::cli_abort(c("Outlines need two coordinates.", i = "Pass just x and y as {.arg coords}."), call = call)
  }
}
