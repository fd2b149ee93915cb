# The scale of the values, told from the values themselves, and the counts behind normalised ones.
#
# A scale has a `kind`: "counts", "normalised" (scaled by cell, but not logged), "log" or "scaled". The middle two also
# say whether the values are still multiples of one molecule (`has.counts`) or were rounded from such
# (`is.rounded`), and logs have the log of their base.

value_choices <- c("auto", "counts", "log", "log2", "scaled")

# Cells from which the scale is told.
judged_cells <- 100
# Even the log2 of a million is less.
max_logged_value <- 20

# `values` is the user's choice. A `layer` that is named as logs decides only what the values leave open.
read_scale <- function(counts, values, layer, fitted_values, context) {
  some <- some_cells(counts, context$call)
  check_values(some, is_signed = TRUE, context$call)
  is_whole <- are_whole(some@x)
  if (!is_whole) some <- Matrix::drop0(some)
  if (values == "auto" && !is_whole) values <- fitted_values %||% "auto"
  if (values != "auto") {
    return(declared_scale(some, values, context))
  }
  # A few negative values are damaged counts, which are refused later.
  if (any(some@x < 0)) {
    return(list(kind = if (!is_whole && mean(some@x < 0) > 0.01) "scaled" else "counts"))
  }
  # Counts per million may have been rounded. Counts themselves have many ones.
  if (is_whole && !isTRUE(mean(some@x == 1) < 0.01 && unevenness(some, NULL) < 0.005)) {
    return(list(kind = "counts"))
  }
  normalised_scale(some, context) %||% if (is_whole) list(kind = "counts") else guessed_scale(some, layer, context)
}

some_cells <- function(counts, call) read_columns(counts, thin_out(seq_len(ncol(counts)), judged_cells), call)

are_whole <- function(values) all(values == trunc(values), na.rm = TRUE)

declared_scale <- function(some, values, context) {
  if (values %in% c("counts", "scaled")) {
    return(list(kind = values))
  }
  if (max(some@x, 0) > 3 * max_logged_value) {
    cli::cli_abort(c(
      "The values reach {signif(max(some@x), 3)}, which is too high for logs.",
      i = "Check {.arg values}, {.arg assay} and {.arg layer}."
    ), call = context$call)
  }
  try_scale(some, if (values == "log2") log(2) else 1, context)
}

# The scale on which the cells are whole counts times a factor, or else sum alike; `NULL` if there is none.
normalised_scale <- function(some, context) {
  bases <- list(NULL)
  if (max(some@x) > 0.01 && max(some@x) < 2 * max_logged_value) {
    best <- stats::optimize(function(base) unevenness(some, base), c(0.2, 3), tol = 1e-9)$minimum
    bases <- c(bases, list(1, log(2), log(10), best))
  }
  scales <- lapply(bases, try_scale, some = some, context = context)
  merits <- vapply(scales, function(scale) 2 * scale$has.counts + scale$sums.alike, 0)
  scale <- scales[[which.max(merits)]]
  # Counts that were divided by a cell's volume, or halved, are counts as they are.
  if (scale$kind == "normalised" && scale$has.counts && !scale$sums.alike) {
    return(list(kind = "counts"))
  }
  if (max(merits) > 0) scale
}

# What the values would be with this `log.base`, which is `NULL` if they are not logged.
try_scale <- function(some, log.base, context) {
  job <- .Call(wrap__start_recovery, some, log.base, FALSE, 1L)
  found <- await(job, override(context, list(verbose = FALSE)))
  cells <- split(found$values, cell_of_entries(some))
  # Equal values are multiples of one on any scale, and any values are nearly multiples of a small enough one.
  is_telling <- vapply(cells, function(own) any(own != own[1]), NA)
  has_unit <- !is.na(found$unit[as.integer(names(cells))])[is_telling]
  has.counts <- any(is_telling) && mean(has_unit) >= 0.9 && mean(vapply(cells[is_telling], min, 0) == 1) >= 0.7
  sums.alike <- unevenness(some, log.base) < 0.005
  # Rounding leaves all of a cell's single molecules with one value.
  has_ties <- mean(vapply(cells, function(own) sum(own == min(own)) > 0.15 * length(own) + 1, NA)) > 0.7
  list(
    kind = if (is.null(log.base)) "normalised" else "log", log.base = log.base, sums.alike = sums.alike,
    has.counts = has.counts, is.rounded = !has.counts && sums.alike && any(is_telling) && has_ties
  )
}

cell_of_entries <- function(counts) rep.int(seq_len(ncol(counts)), diff(counts@p))

unlog <- function(values, log.base) if (is.null(log.base)) values else expm1(values * log.base)

# How much the cells' unlogged sums differ, as a share of their median.
unevenness <- function(some, log.base) {
  sums <- rowsum(unlog(some@x, log.base), cell_of_entries(some))
  if (length(sums) < 3) Inf else mean(abs(sums / stats::median(sums) - 1))
}

# For values with fractions that no normalisation explains.
guessed_scale <- function(some, layer, context) {
  if (min(some@x) >= 1 && max(some@x) < 300 && are_whole(signif(some@x^2, 6))) {
    cli::cli_abort(c(
      "The values seem to be square roots of counts.",
      i = "Square them, or set {.code values = \"scaled\"} to fit them as they are."
    ), call = context$call)
  }
  # Amounts have a long tail, which a log or an arcsinh cuts short. Tiny values are their own logs.
  if (max(some@x) >= max_logged_value || max(some@x) > 12 * mean(some@x) || max(some@x) < 0.01) {
    return(list(kind = "counts"))
  }
  if (isTRUE(grepl("^(data|log)", layer, ignore.case = TRUE))) {
    return(try_scale(some, if (layer == "logcounts") log(2) else 1, context))
  }
  # Counts and their logs have many zeros; transformed intensities have few.
  if (length(some@x) > 0.7 * prod(dim(some))) {
    return(list(kind = "scaled"))
  }
  cli::cli_abort(c(
    "Cannot tell whether the values are counts or logs: they have fractions, and reach only {signif(max(some@x), 3)}.",
    i = "Set {.arg values} to {.or {.val {value_choices[-1]}}}."
  ), call = context$call)
}

describe_scale <- function(scale) {
  logs <- if (scale$kind == "log") {
    if (scale$log.base == 1) "natural logs" else paste("logs to base", signif(exp(scale$log.base), 3))
  }
  switch(scale$kind,
    counts = "counts",
    scaled = "scaled values, which are used as they are",
    paste0(logs %||% "normalised counts", if (scale$has.counts) ", from which the counts were recovered")
  )
}

# Gives `counts` that are not logged. Normalised ones come with each cell's `unit`: what one molecule was worth in it,
# or `NA` if that is lost.
undo_scale <- function(counts, scale, context) {
  if (!isTRUE(scale$has.counts) && !isTRUE(scale$is.rounded)) {
    if (scale$kind == "log") counts@x <- unlog(counts@x, scale$log.base)
    return(list(counts = counts))
  }
  found <- await(.Call(wrap__start_recovery, counts, scale$log.base, scale$is.rounded, context$threads), context)
  counts@x <- found$values
  is_lost <- is.na(found$unit)
  # Such a cell would otherwise pass for a very deep one.
  usual <- if (all(is_lost)) 1 else stats::median(found$unit[!is_lost])
  if (any(is_lost)) counts@x <- counts@x / ifelse(is_lost, usual, 1)[cell_of_entries(counts)]
  is_exact <- !scale$is.rounded && !any(is_lost & diff(counts@p) > 0)
  list(counts = counts, unit = replace(found$unit, is_lost, usual), is_exact = is_exact)
}

# Each cell's depth, where it is not the sum of its counts: logs of some genes keep the depth of all, and other tools'
# size factors are their own. The depths give back the unlogged values as counts per 10,000.
normalised_depths <- function(totals, scale, unit) {
  if (scale$kind != "log" || scale$sums.alike) {
    return(NULL)
  }
  if (is.null(unit)) {
    return(rep(1e4, length(totals)))
  }
  # A size factor grows in step with the counts. That of a centred log ratio does not, and logs of raw counts have none.
  sizes <- -log(unit[totals > 0])
  slope <- stats::cov(sizes, log(totals[totals > 0])) / stats::var(sizes)
  if (stats::mad(sizes) > 0.005 && isTRUE(abs(slope - 1) < 0.3)) 1e4 / unit
}
