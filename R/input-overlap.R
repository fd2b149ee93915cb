# Sections or fields of view that lie on top of each other, because each has its own origin.
#
# The cells of one section keep their distance. So where sections overlap, the closest pairs of cells are from
# different sections far more often than ordinary neighbours are.

# The names that columns of sections usually have.
section_columns <- "sample|section|slide|slice|fov|field|image|library|patient|donor|core$|^core|roi$|^roi|orig.ident"

check_overlap <- function(dataset, context) {
  job <- .Call(wrap__start_neighbour_probes, dataset$coords, as.integer(dataset$sample), context$threads)
  probes <- await(job, context)
  if (length(probes$cell) < 50) {
    return(invisible())
  }
  # On a grid, no cell is closer than 0.7 of the spacing.
  is_close <- probes$closeness > 0 & probes$closeness <= min(0.6, stats::quantile(probes$closeness, 0.1))
  is_stacked <- mean(probes$closeness == 0) > 0.4
  if (is_stacked) is_close <- probes$closeness == 0
  pairs <- list(
    close = cbind(probes$cell, probes$nearest)[is_close, , drop = FALSE], usual = cbind(probes$cell, probes$usual)
  )
  column <- overlapping_column(dataset, pairs)
  if (is.null(column) && !is_stacked && !runs_overlap(pairs, length(dataset$cells))) {
    return(invisible())
  }
  doubt(context, "sections_overlap", paste(
    "Several sections or fields of view seem to lie on top of each other, so their cells are taken for neighbours.",
    if (is.null(column)) "Name each cell's section in {.arg sample.by}.",
    if (!is.null(column)) "Pass {.arg sample.by}; the column {.val {column}} seems to tell them apart."
  ))
}

# `together(a, b)` says whether two cells are in one group.
keeps_apart <- function(pairs, together) {
  shares <- vapply(pairs, function(pair) mean(together(pair[, 1], pair[, 2]), na.rm = TRUE), 0)
  count <- nrow(pairs$close)
  chance <- stats::pbinom(round(shares[["close"]] * count), count, shares[["usual"]])
  # A grid has a few close pairs at its ragged edge.
  isTRUE(count > 0.04 * nrow(pairs$usual) && shares[["close"]] < 0.5 * shares[["usual"]] && chance < 1e-6)
}

# Joined sections follow each other, so cells that are near in the list are mostly of one section.
runs_overlap <- function(pairs, cells) {
  # Within two rows of a grid, the order of the cells is that of their positions.
  lags <- Filter(function(lag) lag >= 2 * sqrt(cells), cells / 2^(2:10))
  any(vapply(lags, function(lag) keeps_apart(pairs, function(a, b) abs(a - b) < lag), NA))
}

# The metadata column whose groups overlap, if there is one.
overlapping_column <- function(dataset, pairs) {
  metadata <- dataset$lookup$metadata
  is_named <- grepl(section_columns, colnames(metadata), ignore.case = TRUE)
  mixing <- vapply(seq_along(is_named), function(index) {
    values <- metadata[[index]]
    if (!is.atomic(values) || !is.null(dim(values))) {
      return(0)
    }
    value_of <- function(cells) unclass(values[dataset$cells[cells]])
    together <- function(a, b) value_of(a) == value_of(b)
    mixed <- 1 - mean(together(pairs$usual[, 1], pairs$usual[, 2]), na.rm = TRUE)
    looks_like_sections <- is_named[index] && isTRUE(mixed > 0.3) && are_sections(value_of(pairs$usual[, 1]))
    is_suspect <- looks_like_sections || (keeps_apart(pairs, together) && !is_position(value_of, pairs))
    if (is_suspect) mixed + is_named[index] else 0
  }, 0)
  if (any(mixing > 0)) colnames(metadata)[which.max(mixing)]
}

# Groups of many cells each, and not a measurement or the name of each cell.
are_sections <- function(values) {
  (!is.double(values) || are_whole(values)) && length(values) >= 40 * length(unique(values))
}

# On a stretched grid, the nearest cell is always in the next row, which says nothing of sections.
is_position <- function(value_of, pairs) {
  values <- cbind(value_of(pairs$usual[, 1]), value_of(pairs$usual[, 2]))
  is.numeric(values) && isTRUE(stats::cor(values[, 1], values[, 2], use = "pairwise.complete.obs") > 0.9)
}
