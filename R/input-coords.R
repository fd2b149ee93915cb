# The kept cells' coordinates as a finite matrix, horizontal first, and whether the vertical axis points down.
read_coords <- function(coords, container, lookup, context) {
  call <- context$call
  kept <- lookup$kept
  if (length(kept) < 3) cli::cli_abort("This needs at least 3 cells on the tissue, not {length(kept)}.", call = call)
  columns <- coordinate_columns(coords, container, lookup, call)
  if (!length(columns) %in% 2:3) {
    cli::cli_abort(c(
      "Cells need two or three coordinates, not {length(columns)}.",
      i = "Pass just those columns as {.arg coords}."
    ), call = call)
  }
  as_number <- function(column) {
    if (is.numeric(column)) as.numeric(column[kept]) else suppressWarnings(as.numeric(as.character(column[kept])))
  }
  values <- vapply(columns, as_number, numeric(length(kept)))
  is_text <- colSums(!is.na(values)) == 0
  if (any(is_text) && !all(is_text)) {
    cli::cli_abort(c(
      "The coordinate {.val {names(columns)[is_text]}} holds no numbers.",
      i = "Pass just the columns of coordinates as {.arg coords}."
    ), call = call)
  }
  is_bad <- rowSums(!is.finite(values) | abs(values) > 1e150) > 0
  if (any(is_bad)) {
    cli::cli_abort(c(
      "Found no spatial coordinates for {describe_cells(is_bad, lookup)}.",
      i = "Pass {.arg coords} with numbers for every cell, or subset the object to the cells that have them.",
      i = if (is.null(coords)) "A raw Visium matrix includes spots off the tissue, which its image leaves out."
    ), call = call)
  }
  varies <- apply(values, 2, function(axis) any(axis != axis[1]))
  if (!any(varies)) {
    cli::cli_abort(c("All cells have the same coordinates.", i = "Check {.arg coords}."), call = call)
  }
  if (ncol(values) == 3 && !all(varies)) values <- values[, -max(which(!varies))]
  if (ncol(values) == 3) note(context, "three_dimensions", "Using three coordinates: {.val {colnames(values)}}.")
  orient(values, is.null(coords) && isTRUE(container$y_down), context)
}

# Whether the container has a position for every kept cell.
has_coords <- function(container, lookup) {
  coords <- container$coords[lookup$kept, , drop = FALSE]
  is.numeric(coords) && nrow(coords) >= 3 && ncol(coords) %in% 2:3 && all(is.finite(coords)) && any(diff(coords) != 0)
}

# A list of columns, each with a value for every column of the counts.
coordinate_columns <- function(coords, container, lookup, call) {
  as_columns <- function(table) lapply(as.data.frame(table), identity)
  if (is.null(coords)) {
    if (is.null(container$coords)) {
      cli::cli_abort(c(
        "Found no spatial coordinates in {.arg object}.",
        i = "Pass {.arg coords}: a matrix, a data frame, or the names of metadata columns.",
        i = if (length(container$reductions) > 0) "It may also name a reduction: {.val {names(container$reductions)}}."
      ), call = call)
    }
    return(as_columns(unname_rows(container$coords)))
  }
  if (rlang::is_string(coords) && length(container$reductions) > 0 && !coords %in% colnames(lookup$metadata)) {
    check(coords, one_of(names(container$reductions)), call = call)
    return(as_columns(unname_rows(container$reductions[[coords]]()[lookup$columns, , drop = FALSE])))
  }
  if (is.character(coords) && is.null(dim(coords))) {
    return(lapply(metadata_columns(coords, lookup, "coords", call), `[`, lookup$columns))
  }
  check(coords, rule("a matrix, a data frame or column names", function(x) length(dim(x)) == 2), call = call)
  columns <- as_columns(unname_rows(coords))
  id <- grep("^(cells?|barcodes?|cell[._]?id)$", names(columns), ignore.case = TRUE)[1]
  names <- if (is.na(id)) row_labels(coords, lookup, call) else format_ids(columns[[id]])
  lapply(columns[setdiff(seq_along(columns), id)], `[`, match_cells(names, nrow(coords), lookup, "coords", call))
}

format_ids <- function(ids) if (is.numeric(ids)) format(ids, scientific = FALSE, trim = TRUE) else as.character(ids)

# A data frame's row numbers survive subsetting, and cannot be told from numeric cell names.
row_labels <- function(coords, lookup, call) {
  if (!is.data.frame(coords) || is.character(attr(coords, "row.names"))) {
    return(rownames(coords))
  }
  if (.row_names_info(coords) < 0) {
    return(NULL)
  }
  cells <- lookup$names[lookup$columns]
  if (nrow(coords) == length(cells) && any(cells %in% rownames(coords)) && !identical(cells, rownames(coords))) {
    cli::cli_abort(c(
      "The row names of {.arg coords} could be row numbers or cell names, and the two give different orders.",
      i = "Put the cell names in a column {.field cell}, or remove the row names to match by position."
    ), call = call)
  }
  rownames(coords)
}

# Columns named as the rows and columns of an image or array count rows downwards.
orient <- function(values, y_down, context) {
  row <- grep("(^|image|[._])row($|[._])", colnames(values), ignore.case = TRUE)
  column <- grep("(^|image|[._])col(umn)?($|[._])", colnames(values), ignore.case = TRUE)
  if (length(row) == 1 && length(column) == 1 && row != column) {
    values <- values[, union(c(column, row), seq_len(ncol(values)))]
    y_down <- TRUE
    # On a Visium array, row and column are both even or both odd, and a row is closer than two columns.
    parity <- (values[, 1] + values[, 2]) %% 2
    if (all(values[, 1:2] %% 1 == 0) && all(parity == parity[1]) && length(unique(values[, 2] %% 2)) == 2) {
      note(context, "hexagonal_array", "Reading the coordinates as indices of Visium's hexagonal array.")
      values[, 1:2] <- c(values[, 1], values[, 2] * sqrt(3)) / 2
    }
  }
  list(coords = unname(values), y_down = y_down)
}
