# Several layers of cells as one matrix, where some are on disk. Each is read only for the cells that are asked for, so
# layers of any kinds can be mixed.

# `rows` has, for each of the `parts`, its row of every gene, or `NA`. A cell is a `column` of a `part`.
lazy_layers <- function(parts, genes) {
  sizes <- vapply(parts, ncol, 0)
  layers <- list(
    parts = parts, rows = lapply(parts, function(part) match(genes, rownames(part))), genes = genes,
    part = rep(seq_along(parts), sizes), column = sequence(sizes), cells = unlist(lapply(parts, colnames))
  )
  structure(layers, class = "spaceflow_layers")
}

#' @export
dim.spaceflow_layers <- function(x) c(length(x$genes), length(x$part))

#' @export
dimnames.spaceflow_layers <- function(x) list(x$genes, x$cells)

#' @export
`[.spaceflow_layers` <- function(x, i, j, ..., drop = FALSE) {
  x <- unclass(x)
  if (!missing(i)) x[c("genes", "rows")] <- list(x$genes[i], lapply(x$rows, `[`, i))
  if (!missing(j)) x[c("part", "column", "cells")] <- lapply(x[c("part", "column", "cells")], `[`, j)
  structure(x, class = "spaceflow_layers")
}

load_layers <- function(layers, call) {
  cells <- split(seq_along(layers$part), layers$part)
  blocks <- Map(function(part, own) {
    rows <- layers$rows[[part]]
    block <- read_columns(layers$parts[[part]], layers$column[own], call)
    if (!identical(rows, seq_len(nrow(block)))) block <- block[rows[!is.na(rows)], , drop = FALSE]
    with_genes(block, layers$genes)
  }, as.integer(names(cells)), cells)
  joined <- bind_cells(unname(blocks), call)
  if (is.unsorted(layers$part)) joined[, order(unlist(cells)), drop = FALSE] else joined
}

# BPCells reads all of a row-major matrix for any block of cells. Its own function makes a copy in the other order,
# which lasts until the user's call ends.
in_order_of_cells <- function(counts, call) {
  if (inherits(counts, "spaceflow_layers")) {
    counts$parts <- lapply(counts$parts, in_order_of_cells, call)
  } else if (is_row_major(counts)) {
    reorder <- getExportedValue("BPCells", "transpose_storage_order")
    counts <- reorder(counts, outdir = file.path(temporary_folder(call), "counts"))
  }
  counts
}

is_row_major <- function(counts) isS4(counts) && methods::is(counts, "IterableMatrix") && isTRUE(counts@transpose)
