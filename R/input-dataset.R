# The one reader: from a container and the user's arguments to a dataset, which is all that a step sees of them.
#
# A dataset is a list with an entry for each cell on the tissue:
# - `cells`, its index in the object, and a `lookup` that matches the user's columns and vectors to the cells;
# - where "counts" are needed, `counts` (genes x cells), whether they are `logged`, their `assay` and `layer`, and the
#   `genes` and `symbols` that name their rows;
# - where "coords" are needed, `coords` (horizontal first), and whether the vertical axis points down (`y_down`);
# - where "samples" are needed, the factors `sample` and `batch`.
# What had to be assumed goes to the context's log.

# With a `fit`, whatever the user does not name is taken as it was fitted.
read_dataset <- function(object, needs, context, fit = NULL, counts = NULL, coords = NULL, sample.by = NULL,
                         batch.by = NULL, assay = NULL, layer = NULL) {
  call <- context$call
  rlang::check_required(object, call = call)
  check(assay, optional(string()), call = call)
  container <- if (is.null(fit) || (holds_counts(object) && ("counts" %in% needs || !is.null(coords)))) {
    read_fitted_assay(object, fit, assay, layer, context)
  } else {
    list(cells = fit$cells, n_cells = nrow(cell_table(object)), metadata = cell_table(object))
  }
  lookup <- cell_lookup(container, cell_names(object), context)
  if (holds_counts(object)) {
    check(counts, rule("NULL unless `object` is the fit of a matrix", is.null), call = call)
  } else if ("counts" %in% needs) {
    container <- c(container, read_given_counts(counts, fit, lookup, assay, layer, context))
  }
  dataset <- list(cells = lookup$columns[lookup$kept], lookup = lookup)
  fitted <- fitted_positions(fit, dataset$cells)

  if ("coords" %in% needs) {
    dataset[c("coords", "y_down")] <- if (is.null(coords) && !is.null(fitted)) {
      list(cbind(fitted$x, fitted$y, fitted$z), fit$record$y.down)
    } else {
      read_coords(coords, container, lookup, context)
    }
  }
  if ("samples" %in% needs) {
    dataset$sample <- if (is.null(sample.by) && !is.null(fitted)) {
      drop_unused(fitted$sample)
    } else {
      read_samples(sample.by, container, lookup, context)
    }
    dataset$batch <- read_batches(batch.by, dataset$sample, lookup, call)
  }
  if ("counts" %in% needs) {
    if (container$logged) {
      note(context, "logged_values", "Using the values as they are, since they appear to be logged; see {.arg layer}.")
    }
    dataset$counts <- open_counts(container$counts, lookup$kept, context)
    dataset[c("logged", "assay", "layer")] <- list(container$logged, container$assay, container$layer)
    dataset[c("genes", "symbols")] <- gene_names(rownames(dataset$counts), gene_table(object, container$assay))
  }
  dataset
}

# What the container holds, by default in the assay and layer that were fitted.
read_fitted_assay <- function(object, fit, assay, layer, context) {
  fitted_assay <- fit_assay(object, fit)
  assay <- assay %||% fitted_assay
  fitted_layer <- if (is.null(layer) && identical(assay, fitted_assay)) fit$record[["counts.layer"]]
  rlang::try_fetch(read_container(object, assay, layer %||% fitted_layer, context), error = function(error) {
    if (is.null(fitted_layer)) {
      return(rlang::zap())
    }
    cli::cli_abort(
      c("Cannot read {.val {fitted_layer}}, which the fit was made from.", i = "Name other counts as {.arg layer}."),
      parent = error, call = context$call
    )
  })
}

# The `counts` that go with the fit of a matrix, in the order of its cells, and whether they are `logged`.
read_given_counts <- function(counts, fit, lookup, assay, layer, context) {
  call <- context$call
  if (is.null(counts)) {
    cli::cli_abort(c("The fit of a matrix holds no counts.", i = "Pass the matrix as {.arg counts}."), call = call)
  }
  check(counts, rule("a genes x cells matrix", function(x) length(dim(x)) == 2), call = call)
  logged <- read_container(counts, assay, layer, context)$logged
  if (is.null(layer) && isTRUE(fit$record$model[["logged"]])) {
    # These may be the fitted values, or the counts behind them. Even log2 of a million is under 20.
    some <- as_sparse(counts[, thin_out(seq_len(ncol(counts)), 500), drop = FALSE], call)@x
    logged <- isTRUE(any(some %% 1 != 0) && all(some < 20))
  }
  lookup$genes <- rownames(counts)
  lookup$n_genes <- nrow(counts)
  columns <- match_cells(colnames(counts), ncol(counts), lookup, "counts", call)
  if (anyNA(columns)) {
    cli::cli_abort(c(
      "{.arg counts} lacks {describe_cells(is.na(columns), lookup)}.",
      i = "Pass the matrix that was fitted."
    ), call = call)
  }
  if (!identical(columns, seq_len(ncol(counts)))) counts <- counts[, columns, drop = FALSE]
  list(counts = counts, logged = logged)
}

# The fit's positions of some cells of the object, if it has them all.
fitted_positions <- function(fit, cells) {
  rows <- if (is.null(fit$positions)) NA else match_unique(cells, fit$cells)
  if (!anyNA(rows)) take_rows(fit$positions, rows)
}

# What the core reads for a fit or a prediction. It asks for counts on disk as it goes.
core_dataset <- function(dataset) {
  list(
    counts = if (is_in_memory(dataset$counts)) dataset$counts, logged = dataset$logged,
    positions = core_positions(dataset$coords, dataset$sample, dataset$batch)
  )
}

core_positions <- function(coords, sample, batch) {
  list(coords = coords, sample = as.integer(sample), batch = as.integer(batch))
}

# What the core reads for a test of genes: `cells` and `genes` index the loaded counts.
core_selection <- function(dataset, cells, genes) {
  c(dataset[c("counts", "logged")], list(cells = cells, genes = genes))
}
