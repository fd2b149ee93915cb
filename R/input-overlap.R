# Sections or fields of view that lie on top of each other, because each has its own origin.
#
# The cells of one section keep their distance. So where sections overlap, the closest pairs of cells are from
# different sections far more often than ordinary neighbours are.

# The names that columns of sections usually have.
section_columns <- paste0(
  "^(orig.ident|(sample|section|slide|slice|fov|field|image|library|patient|donor|core|roi)",
  "[._ ]?(id|name|number|num|no|of.view)?)$"
)

# A sample with fewer probed cells is only judged together with the others.
min_probes <- 300

check_overlap <- function(dataset, context) {
  job <- .Call(wrap__start_neighbour_probes, dataset$coords, as.integer(dataset$sample), context$threads)
  probes <- await(job, context)
  probes <- cbind(as.data.frame(probes[c("cell", "nearest", "closeness")]), usual = I(matrix(probes$usual, ncol = 2)))
  samples <- Filter(function(own) nrow(own) >= min_probes, split(probes, dataset$sample[probes$cell]))
  for (own in c(list(probes), if (nlevels(dataset$sample) > 1) samples)) {
    overlap <- if (nrow(own) >= 50) find_overlap(own, dataset)
    if (!is.null(overlap)) {
      return(doubt(context, "sections_overlap", paste(
        "Several sections or fields of view seem to lie on top of each other, so their cells are taken for neighbours.",
        if (is.null(overlap$column)) "Name each cell's section in {.arg sample.by}.",
        if (!is.null(overlap$column)) "Pass {.arg sample.by}; the column {.val {overlap$column}} seems to name them."
      )))
    }
  }
}

# `NULL` if the probed cells do not overlap, and otherwise a list with any `column` that tells the sections apart.
find_overlap <- function(probes, dataset) {
  is_stacked <- mean(probes$closeness == 0) > 0.4
  # Even on the rim of a grid, no cell is closer than half of the spacing.
  is_close <- probes$closeness > 0 & probes$closeness <= min(0.45, stats::quantile(probes$closeness, 0.15))
  # Serial sections are meant to lie on each other.
  if (ncol(dataset$coords) == 3) {
    offsets <- (dataset$coords[probes$cell, ] - dataset$coords[probes$nearest, ])^2
    is_close <- is_close & offsets[, 3] < offsets[, 1] + offsets[, 2]
  }
  if (is_stacked) is_close <- probes$closeness == 0
  nearest <- cbind(probes$cell, probes$nearest)
  usual <- cbind(probes$cell, c(probes$usual))
  pairs <- list(nearest = nearest, close = nearest[is_close, , drop = FALSE], usual = usual)
  column <- overlapping_column(dataset, pairs)
  if (!is.null(column) || is_stacked || runs_overlap(pairs, length(dataset$cells))) list(column = column)
}

# How often close pairs are in one group, over how often ordinary neighbours are; 1 unless it is clearly less.
# `together(a, b)` says whether two cells are in one group.
closeness_ratio <- function(pairs, together) {
  shares <- vapply(pairs, function(pair) mean(together(pair[, 1], pair[, 2]), na.rm = TRUE), 0)
  count <- nrow(pairs$close)
  chance <- stats::pbinom(round(shares[["close"]] * count), count, shares[["usual"]])
  ratio <- shares[["close"]] / shares[["usual"]]
  # Any section has a few close pairs, at a ragged edge or where fields of view were stitched.
  if (isTRUE(count > 0.04 * nrow(pairs$usual) && ratio < 0.5 && chance < 1e-6)) ratio else 1
}

# Joined sections follow each other, so cells that are near in the list are mostly of one section.
runs_overlap <- function(pairs, cells) {
  # Within two rows of a grid, the order of the cells is that of their positions.
  lags <- Filter(function(lag) lag >= 2 * sqrt(cells), cells / 2^(2:10))
  any(vapply(lags, function(lag) closeness_ratio(pairs, function(a, b) abs(a - b) < lag), 0) < 1)
}

# The metadata column whose groups overlap most clearly, if there is one.
overlapping_column <- function(dataset, pairs) {
  metadata <- dataset$lookup$metadata
  is_named <- grepl(section_columns, colnames(metadata), ignore.case = TRUE)
  suspicions <- vapply(seq_along(is_named), function(index) {
    values <- metadata[[index]]
    if (!is.atomic(values) || !is.null(dim(values))) {
      return(0)
    }
    value_of <- function(cells) unclass(values[dataset$cells[cells]])
    together <- function(a, b) value_of(a) == value_of(b)
    # Fields of view that only tile a section seldom hold a cell without its nearest one.
    is_mixed <- isTRUE(mean(together(pairs$nearest[, 1], pairs$nearest[, 2]), na.rm = TRUE) < 0.7)
    ratio <- closeness_ratio(pairs, together)
    if (ratio < 1 && is_position(value_of, pairs)) ratio <- 1
    1 - ratio + 0.1 * (is_named[index] && is_mixed && are_sections(value_of(pairs$usual[, 1])))
  }, 0)
  if (any(suspicions > 0)) colnames(metadata)[which.max(suspicions)]
}

# Groups of many cells each, and not a measurement or the name of each cell.
are_sections <- function(values) {
  (!is.double(values) || are_whole(values)) && length(values) >= 40 * length(unique(values))
}

# On a stretched grid, the nearest cell is always in the next row, which says nothing of sections.
is_position <- function(value_of, pairs) {
  values <- cbind(value_of(pairs$nearest[, 1]), value_of(pairs$nearest[, 2]))
  is.numeric(values) && isTRUE(stats::cor(values[, 1], values[, 2], use = "pairwise.complete.obs") > 0.9)
}
