# Matching what the user gives to the cells of a dataset.

# A lookup knows the object's `n_cells`, their `names` and `metadata`; the index in the object of each of the assay's
# `columns`; and which of those are on the tissue (`kept`). Its genes serve to notice a transposed matrix.
cell_lookup <- function(container, names, context) {
  on_tissue <- container$on_tissue %||% rep(TRUE, length(container$cells))
  flags <- container$metadata[["in_tissue"]]
  if (!is.null(flags)) on_tissue <- on_tissue & !marks_absence(flags[container$cells])
  off <- sum(!on_tissue)
  if (off > 0) note(context, "off_tissue", "Leaving out {big(off)} {cli::qty(off)}spot{?s} marked as off the tissue.")
  list(
    n_cells = container$n_cells, names = names, metadata = container$metadata, columns = container$cells,
    kept = which(on_tissue), genes = rownames(container$counts), n_genes = NROW(container$counts)
  )
}

marks_absence <- function(flags) toupper(flags) %in% c("0", "FALSE")

# A value for each kept cell, from a column name or a vector.
cell_values <- function(by, lookup, name, call) {
  is_column <- rlang::is_string(by)
  values <- if (is_column) metadata_columns(by, lookup, name, call)[[1]] else by
  check(values, rule("a column name or a vector", function(x) is.atomic(x) && is.null(dim(x))), name, call)
  rows <- if (is_column) lookup$columns else match_cells(names(values), length(values), lookup, name, call)
  unname(values[rows[lookup$kept]])
}

metadata_columns <- function(names, lookup, argument, call) {
  absent <- setdiff(names, colnames(lookup$metadata))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {argument}} names {.val {absent}}, which the metadata does not have.",
      i = if (is.null(lookup$metadata)) "A matrix has no metadata: pass the values themselves.",
      i = if (!is.null(lookup$metadata)) "Its columns are {.val {colnames(lookup$metadata)}}."
    ), call = call)
  }
  lapply(stats::setNames(nm = names), function(name) lookup$metadata[[name]])
}

# For each column of the counts, its row among `n` values that the user gave: by name if there are names to go by,
# and otherwise by position.
match_cells <- function(names, n, lookup, argument, call) {
  cells <- lookup$names[lookup$columns]
  # Numbers beside cells with other names are what is left of a table's row numbers.
  are_numbers <- function(names) all(grepl("^[0-9]+$", names))
  if (!is.null(names) && !is.null(cells) && !identical(names, cells)) {
    if (!any(cells %in% names) && !(are_numbers(names) && !are_numbers(cells))) {
      cli::cli_abort(c(
        "The names in {.arg {argument}} ({.val {names[1]}}, ...) match no cell ({.val {cells[1]}}, ...).",
        i = if (any(lookup$genes %in% names)) "The matrix seems transposed: cells must be its columns.",
        i = "Correct the names, or remove them to match by position."
      ), call = call)
    }
    if (any(cells %in% names)) {
      if (anyDuplicated(cells) || anyDuplicated(names)) {
        cli::cli_abort(c(
          "Cannot match {.arg {argument}} to the cells by name, because names repeat.",
          i = "Make the names unique, or remove them to match by position."
        ), call = call)
      }
      return(match(cells, names))
    }
  }
  if (n == lookup$n_cells) {
    return(lookup$columns)
  }
  if (n != length(lookup$columns)) {
    cli::cli_abort(c(
      "{.arg {argument}} is for {big(n)} {cli::qty(n)}cell{?s}, but {.arg object} has {big(length(lookup$columns))}.",
      i = if (n == lookup$n_genes) "The matrix seems transposed: cells must be its columns.",
      i = "Give one entry for each cell."
    ), call = call)
  }
  seq_len(n)
}

# `is_bad` has an entry for each kept cell.
describe_cells <- function(is_bad, lookup) {
  first <- lookup$columns[lookup$kept][which(is_bad)[1]]
  label <- if (is.null(lookup$names)) paste("column", first) else encodeString(lookup$names[first], quote = '"')
  paste0(big(sum(is_bad)), " of ", big(length(is_bad)), " cells (first: ", label, ")")
}

# `match()` for a `table` without repeats. Cells are mostly in order, and hashing millions of names is slow.
match_unique <- function(x, table) if (identical(x, table)) seq_along(x) else match(x, table)

# Values for some `cells` of `n`, with `NA` for the others.
spread <- function(values, cells, n) {
  if (identical(cells, seq_len(n))) {
    return(values)
  }
  rows <- match(seq_len(n), cells)
  if (is.null(dim(values))) values[rows] else values[rows, , drop = FALSE]
}

# The same from a dataset's cells to the object's, with their names.
per_object_cell <- function(values, dataset) {
  stats::setNames(spread(values, dataset$cells, dataset$lookup$n_cells), dataset$lookup$names)
}
