# Counts on disk that are too many to load, for the steps that go gene by gene.
#
# One pass over the cells sorts their values onto shelves: temporary files that each hold some of the genes. A step then
# works on one shelf at a time, as a matrix of the usual shape in which the other genes are zero. The shelves are
# removed when the user's call ends.

# The values of a shelf. Counts with no more than this in all are simply loaded.
shelf_values <- 2.5e7

# Each gene's values in all cells, going by some of them.
expected_values <- function(dataset, call) {
  some <- thin_out(seq_along(dataset$cells), 400)
  detections(dataset$counts, some, call) * length(dataset$cells) / length(some)
}

# The dataset with `shelves` of some `rows`, and the `cell_totals` and `gene_totals` of all.
shelve_counts <- function(dataset, rows, expected, context) {
  shelf <- rep(NA_integer_, length(expected))
  shelf[rows] <- as.integer(groups_of(cumsum(expected[rows]) %/% shelf_values))
  files <- file.path(temporary_folder(context$call), seq_len(max(shelf, na.rm = TRUE)))
  size <- max(1, floor(min(block_values, shelf_values) / max(1, sum(expected) / length(dataset$cells)) / 4))
  starts <- seq(1, length(dataset$cells), size)
  quiet <- override(context, list(verbose = FALSE))
  say(context, "Reading the counts once, into temporary files in {.file {tempdir()}}.")
  blocks <- lapply(starts, function(start) {
    block <- read_columns(dataset$counts, start:min(start + size - 1, length(dataset$cells)), context$call)
    check_values(block, is_signed = FALSE, context$call)
    found <- undo_scale(block, dataset$scale, quiet)
    put_on_shelves(found$counts, shelf, files, context$call)
    totals <- list(cells = Matrix::colSums(found$counts), genes = Matrix::rowSums(found$counts))
    c(lapply(totals, unname), found[names(found) != "counts"])
  })
  joined <- function(name) unlist(lapply(blocks, `[[`, name))
  override(dataset, list(
    shelves = list(of_gene = shelf, files = files, blocks = length(starts)), cell_totals = joined("cells"),
    gene_totals = Reduce(`+`, lapply(blocks, `[[`, "genes")), unit = joined("unit"), is_exact = all(joined("is_exact"))
  ))
}

# A new folder, which is removed when the function of this `frame` returns.
temporary_folder <- function(frame) {
  folder <- tempfile("spaceflow")
  dir.create(folder)
  if (!is.null(frame)) do.call(on.exit, list(call("unlink", folder, recursive = TRUE), add = TRUE), envir = frame)
  folder
}

put_on_shelves <- function(block, shelf, files, call) {
  cells <- cell_of_entries(block)
  entries <- split(seq_along(cells), new_factor(shelf[block@i + 1L], files))
  refuse <- function(cause) {
    cli::cli_abort(c(
      "Cannot keep the counts in temporary files.",
      i = "They need about 12 bytes for each value. Start R with {.envvar TMPDIR} set to a folder with more room."
    ), parent = cause, call = call)
  }
  for (file in files) {
    own <- entries[[file]]
    connection <- file(file, "ab")
    part <- list(i = block@i[own], x = block@x[own], sizes = tabulate(cells[own], ncol(block)))
    tryCatch(serialize(part, connection, xdr = FALSE), error = refuse, finally = close(connection))
  }
}

# The dataset with counts in memory that hold at least these `rows`.
only_genes <- function(dataset, rows, call) {
  shelves <- dataset$shelves
  if (is.null(shelves)) {
    return(dataset)
  }
  shape <- c(length(shelves$of_gene), length(dataset$cells))
  is_wanted <- seq_len(shape[1]) %in% rows
  read_shelf <- function(shelf) {
    connection <- file(shelves$files[shelf], "rb")
    on.exit(close(connection))
    is_whole <- all(is_wanted[which(shelves$of_gene == shelf)])
    bind_cells(lapply(seq_len(shelves$blocks), function(block) {
      part <- unserialize(connection)
      if (!is_whole) {
        kept <- which(is_wanted[part$i + 1L])
        cells <- rep.int(seq_along(part$sizes), part$sizes)[kept]
        part <- list(i = part$i[kept], x = part$x[kept], sizes = tabulate(cells, length(part$sizes)))
      }
      methods::new(
        "dgCMatrix",
        i = part$i,
        x = part$x,
        p = c(0L, cumsum(part$sizes)),
        Dim = c(shape[1], length(part$sizes))
      )
    }), call)
  }
  nothing <- function() Matrix::sparseMatrix(integer(), integer(), x = numeric(), dims = shape)
  parts <- lapply(unique(shelves$of_gene[rows]), read_shelf)
  counts <- if (length(parts) == 0) nothing() else Reduce(`+`, parts)
  counts@Dimnames <- list(rownames(dataset$counts) %||% dataset$genes, NULL)
  dataset$counts <- counts
  dataset$shelves <- NULL
  dataset
}

# `step(dataset, rows)` gives a matrix or a table with a row for each of the genes, or a list of such matrices. It is
# run on each shelf of these `rows`, and its results are joined.
over_genes <- function(dataset, rows, step, call) {
  if (is.null(dataset$shelves)) {
    return(step(dataset, rows))
  }
  places <- unname(split(seq_along(rows), dataset$shelves$of_gene[rows]))
  results <- lapply(places, function(own) {
    # R would otherwise keep the shelf before this one.
    gc()
    step(only_genes(dataset, rows[own], call), rows[own])
  })
  stack <- function(...) rbind(...)[order(unlist(places)), , drop = FALSE]
  do.call(if (is.null(dim(results[[1]]))) function(...) Map(stack, ...) else stack, results)
}

gene_totals <- function(dataset) dataset[["gene_totals"]] %||% Matrix::rowSums(dataset$counts)
