# Matching what the user gives to the cells. `found` is from `read_container()`, and `kept` picks columns of its counts.

# From a column name or a vector.
cell_values <- function(by, found, kept, name, call) {
  is_column <- rlang::is_string(by)
  values <- if (is_column) metadata_columns(by, found, name, call)[[1]] else by
  check(values, rule("a column name or a vector", function(x) is.atomic(x) && is.null(dim(x))), name, call)
  rows <- if (is_column) found$cells else match_cells(names(values), length(values), found, name, call)
  unname(values[rows[kept]])
}

metadata_columns <- function(names, found, argument, call) {
  absent <- setdiff(names, colnames(found$metadata))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {argument}} names {.val {absent}}, which the metadata does not have.",
      i = if (is.null(found$metadata)) "A matrix has no metadata: pass the values themselves.",
      i = if (!is.null(found$metadata)) "Its columns are {.val {colnames(found$metadata)}}."
    ), call = call)
  }
  lapply(stats::setNames(nm = names), function(name) found$metadata[[name]])
}

# For each column of the counts, its row among `n` values that the user gave: by name if there are names to go by,
# and otherwise by position.
match_cells <- function(names, n, found, argument, call) {
  cells <- found$all_names[found$cells]
  # Numbers beside cells with other names are what is left of a table's row numbers.
  are_numbers <- function(names) all(grepl("^[0-9]+$", names))
  if (!is.null(names) && !is.null(cells) && !identical(names, cells)) {
    if (!any(cells %in% names) && !(are_numbers(names) && !are_numbers(cells))) {
      cli::cli_abort(c(
        "The names in {.arg {argument}} ({.val {names[1]}}, ...) match no cell ({.val {cells[1]}}, ...).",
        i = if (any(rownames(found$counts) %in% names)) "The matrix seems transposed: cells must be its columns.",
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
  if (n == found$n_cells) {
    return(found$cells)
  }
  if (n != length(found$cells)) {
    cli::cli_abort(c(
      "{.arg {argument}} is for {big(n)} {cli::qty(n)}cell{?s}, but {.arg object} has {big(length(found$cells))}.",
      i = if (n == nrow(found$counts)) "The matrix seems transposed: cells must be its columns.",
      i = "Give one entry for each cell."
    ), call = call)
  }
  seq_len(n)
}

describe_cells <- function(is_bad, found, kept) {
  first <- found$cells[kept][which(is_bad)[1]]
  label <- if (is.null(found$all_names)) paste("column", first) else encodeString(found$all_names[first], quote = '"')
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
