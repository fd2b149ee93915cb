# The names that Xenium, MERSCOPE and CosMx give to probes and codewords that measure no gene.
control_probes <- paste0(
  "^(blank[-_. ]?[0-9]|neg[-_.]?(prb|probe|control)|negative[-_. ]?[0-9]|falsecode|systemcontrol|",
  "(unassigned|deprecated)[-_.]?codeword|intergenic[-_.]region|antisense[-_.]|deprecated[-_.])"
)

# Values of a matrix on disk that are read at once, and separate runs of columns: HDF5 slows down on many of those.
block_values <- 2.5e7
block_runs <- 500

# Anything above this counts as infinite.
largest_value <- 1e30

is_in_memory <- function(counts) is.matrix(counts) || is.data.frame(counts) || methods::is(counts, "Matrix")

# The rows that measure a gene. `table` is the feature metadata, or `NULL`.
gene_rows <- function(names, table, context) {
  is_control <- grepl(control_probes, names, ignore.case = TRUE, perl = TRUE)
  if (any(is_control)) {
    note(
      context, "control_probes",
      "Leaving out {sum(is_control)} control probe{?s} (first: {.val {names[is_control][1]}})."
    )
  }
  # As 10x Genomics' files mark them.
  column <- grep("^(feature[._]?)?types?$", names(table), ignore.case = TRUE)[1]
  types <- if (!is.na(column)) as.character(table[[column]])[match(names, rownames(table))]
  is_other <- if ("Gene Expression" %in% types) !is_control & !types %in% c("Gene Expression", NA) else FALSE
  if (any(is_other)) {
    note(context, "other_features", "Leaving out {sum(is_other)} feature{?s} of type {.val {unique(types[is_other])}}.")
  }
  !is_control & !is_other
}

# Some `cells` of the counts, and the rows for which `is_gene` holds. Counts in memory become a `dgCMatrix`, which is
# not copied if it needs no change. Any others stay where they are.
open_counts <- function(counts, is_gene, cells, call) {
  counts <- if (is_in_memory(counts)) as_sparse(counts, call) else in_order_of_cells(counts, call)
  if (!all(is_gene)) counts <- counts[is_gene, , drop = FALSE]
  if (length(cells) < ncol(counts)) counts <- counts[, cells, drop = FALSE]
  counts
}

# The dataset with counts in memory checked, and no longer logged.
settle_counts <- function(dataset, context) {
  check_values(dataset$counts, dataset$scale$kind == "scaled", context$call)
  if (.Call(wrap__are_between, dataset$counts@x, 0, 0)) {
    cli::cli_abort(c("The counts are all zero.", i = "Check {.arg assay} and {.arg layer}."), call = context$call)
  }
  override(dataset, undo_scale(dataset$counts, dataset$scale, context))
}

# The same for some cells of counts on disk.
read_block <- function(dataset, cells, context) {
  block <- read_columns(dataset$counts, cells, context$call)
  check_values(block, dataset$scale$kind == "scaled", context$call)
  undo_scale(block, dataset$scale, override(context, list(verbose = FALSE)))$counts
}

# For a step that needs counts: the dataset with them in memory or on shelves, any `depths`, and a name for every gene.
# `rows()` gives the genes that the step will ask for.
load_counts <- function(dataset, context, rows = function(dataset) seq_along(dataset$genes)) {
  dataset <- require_counts(dataset, context)
  if (!is_in_memory(dataset$counts)) {
    expected <- expected_values(dataset, context$call)
    if (sum(expected) > shelf_values) {
      dataset <- shelve_counts(dataset, sort(rows(dataset)), expected, context)
      totals <- dataset$cell_totals
      return(override(dataset, list(depths = normalised_depths(totals, dataset$scale, dataset[["unit"]]) %||% totals)))
    }
    dataset$counts <- read_columns(dataset$counts, seq_along(dataset$cells), context$call)
    dataset <- settle_counts(dataset, context)
  }
  dataset$depths <- normalised_depths(Matrix::colSums(dataset$counts), dataset$scale, dataset[["unit"]])
  if (is.null(rownames(dataset$counts))) rownames(dataset$counts) <- dataset$genes
  dataset
}

require_counts <- function(dataset, context) {
  if (dataset$scale$kind == "scaled") {
    cli::cli_abort(c(
      "This step needs counts or log-normalised values, and these are scaled.",
      i = "Name the counts with {.arg assay}, {.arg layer} or {.arg counts}, or say what these are with {.arg values}."
    ), call = context$call)
  }
  if (is.null(rownames(dataset$counts))) {
    dataset$genes <- dataset$symbols <- paste0("row", seq_len(nrow(dataset$counts)))
  }
  dataset
}

# An object only points to counts on disk, so their file is tried before any work starts. Merely getting `counts` from
# its container may already touch the file.
readable <- function(counts, call) {
  rlang::try_fetch(
    {
      if (!is_in_memory(counts) && ncol(counts) > 0) {
        if (is_row_major(counts)) methods::as(counts[1, , drop = FALSE], "dgCMatrix") else read_columns(counts, 1, call)
      }
      counts
    },
    error = function(error) {
      cli::cli_abort(c(
        "Cannot read the counts as a sparse matrix.",
        i = "If they are on disk, their file may have been moved or deleted: put it back, or load the counts again."
      ), parent = error, call = call)
    }
  )
}

# Some cells of open counts, as a `dgCMatrix`. A matrix on disk needs only `[` and `as()`, which DelayedArray and
# BPCells both provide; it is read in its own order.
read_columns <- function(counts, cells, call) {
  if (is_in_memory(counts)) {
    return(counts[, cells, drop = FALSE])
  }
  if (inherits(counts, "spaceflow_layers")) {
    return(load_layers(counts[, cells], call))
  }
  # Only a dense matrix is read with its zeros.
  is_sparse <- methods::is(counts, "DelayedArray") && DelayedArray::is_sparse(counts)
  size <- if (is_sparse) Inf else max(1, floor(block_values / nrow(counts)))
  ascending <- sort(cells)
  runs <- cumsum(c(0, diff(ascending) > 1))
  parts <- split(ascending, as.integer((seq_along(cells) - 1) %/% size + runs %/% block_runs))
  blocks <- lapply(unname(parts), function(columns) as_sparse(counts[, columns, drop = FALSE], call))
  joined <- bind_cells(blocks, call)
  if (is.unsorted(cells)) joined[, match(cells, ascending), drop = FALSE] else joined
}

# One pass over the slots: `cbind()` would copy the growing matrix once for every part.
bind_cells <- function(parts, call) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  slots <- function(extract) unlist(lapply(parts, extract), use.names = FALSE)
  if (sum(as.numeric(slots(function(part) length(part@x)))) > .Machine$integer.max) {
    cli::cli_abort(c(
      "This step holds the counts in memory, and is limited to 2,147,483,647 values above zero.",
      i = "Run it on a subset of the cells or genes."
    ), call = call)
  }
  methods::new("dgCMatrix",
    i = slots(function(part) part@i), p = c(0L, cumsum(slots(function(part) diff(part@p)))),
    x = slots(function(part) part@x), Dim = c(nrow(parts[[1]]), sum(slots(ncol))),
    Dimnames = list(rownames(parts[[1]]), slots(colnames))
  )
}

as_sparse <- function(counts, call) {
  if (is.data.frame(counts)) counts <- as.matrix(counts)
  if (is.matrix(counts)) {
    if (!is.numeric(counts)) {
      cli::cli_abort(c(
        "The counts must be numbers, not {typeof(counts)} values.",
        i = "Gene names belong in the row names, not in a column."
      ), call = call)
    }
    counts <- unclass(counts)
  }
  if (is.matrix(counts) || methods::is(counts, "Matrix")) {
    counts <- methods::as(methods::as(methods::as(counts, "CsparseMatrix"), "generalMatrix"), "dMatrix")
  }
  methods::as(counts, "dgCMatrix")
}

check_values <- function(counts, is_signed, call) {
  if (.Call(wrap__are_between, counts@x, if (is_signed) -largest_value else 0, largest_value)) {
    return()
  }
  refuse <- function(is_bad, what, remedy) {
    first <- which(is_bad)[1]
    gene <- counts@i[first] + 1L
    cell <- findInterval(first - 1, counts@p)
    gene <- rownames(counts)[gene] %||% gene
    cell <- colnames(counts)[cell] %||% cell
    cli::cli_abort(c(
      "The counts hold {what} values (first: gene {.val {gene}}, cell {.val {cell}}).",
      i = remedy
    ), call = call)
  }
  values <- counts@x
  if (anyNA(values)) refuse(is.na(values), "missing (NA)", "Replace them, or remove those genes or cells.")
  if (!is_signed && any(values < 0)) {
    refuse(values < 0, "negative", "Use counts or their logs, or set {.code values = \"scaled\"} for z-scores.")
  }
  refuse(abs(values) > largest_value, "infinite", "Replace them, or remove those genes or cells.")
}
