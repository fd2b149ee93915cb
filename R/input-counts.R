# The names that Xenium, MERSCOPE and CosMx give to probes and codewords that measure no gene.
control_probes <- paste0(
  "^(blank[-_. ]?[0-9]|neg[-_.]?(prb|probe|control)|negative[-_. ]?[0-9]|falsecode|systemcontrol|",
  "(unassigned|deprecated)[-_.]?codeword|intergenic[-_.]region|antisense[-_.])"
)

# Values of a matrix on disk that are read at once, and separate runs of columns: HDF5 slows down on many of those.
block_values <- 2.5e7
block_runs <- 500

is_in_memory <- function(counts) is.matrix(counts) || is.data.frame(counts) || methods::is(counts, "Matrix")

# The kept cells, without control probes. Counts in memory become a checked `dgCMatrix`, which is not copied if it
# needs no change. Any others stay where they are, and `read_columns()` checks them.
open_counts <- function(counts, kept, context) {
  call <- context$call
  if (is_in_memory(counts)) counts <- as_sparse(counts, call)
  is_control <- grepl(control_probes, rownames(counts), ignore.case = TRUE)
  if (any(is_control)) {
    note(
      context, "control_probes",
      "Leaving out {sum(is_control)} control probe{?s} (first: {.val {rownames(counts)[is_control][1]}})."
    )
    counts <- counts[!is_control, , drop = FALSE]
  }
  if (length(kept) < ncol(counts)) counts <- counts[, kept, drop = FALSE]
  if (is_in_memory(counts) && check_values(counts, call) == 0) {
    cli::cli_abort(c("The counts are all zero.", i = "Check {.arg assay} and {.arg layer}."), call = call)
  }
  counts
}

# The dataset with its counts in memory, and a name for every gene.
load_counts <- function(dataset, call) {
  if (!is_in_memory(dataset$counts)) dataset$counts <- read_columns(dataset$counts, seq_along(dataset$cells), call)
  if (is.null(rownames(dataset$counts))) {
    dataset$genes <- dataset$symbols <- rownames(dataset$counts) <- paste0("row", seq_len(nrow(dataset$counts)))
  }
  dataset
}

# An object only points to counts on disk, so their file is tried before any work starts. Merely getting `counts` from
# its container may already touch the file.
readable <- function(counts, call) {
  rlang::try_fetch(
    {
      if (!is_in_memory(counts) && ncol(counts) > 0) methods::as(counts[, 1, drop = FALSE], "dgCMatrix")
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
  size <- max(1, floor(block_values / nrow(counts)))
  ascending <- sort(cells)
  runs <- cumsum(c(0, diff(ascending) > 1))
  parts <- split(ascending, as.integer((seq_along(cells) - 1) %/% size + runs %/% block_runs))
  blocks <- lapply(unname(parts), function(columns) {
    block <- as_sparse(counts[, columns, drop = FALSE], call)
    check_values(block, call)
    block
  })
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

# Gives the largest value.
check_values <- function(counts, call) {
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
  if (min(values, 0) < 0) refuse(values < 0, "negative", "Use raw counts or logged values, not scaled ones.")
  largest <- max(values, 0)
  if (largest > 1e30) refuse(values > 1e30, "infinite", "Replace them, or remove those genes or cells.")
  largest
}
