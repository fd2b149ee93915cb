# The one reader: from a container and the user's arguments to a dataset, which is all that a step sees of them.
#
# A dataset is a list with an entry for each cell on the tissue:
# - `cells`, its index in the object, and a `lookup` that matches the user's columns and vectors to the cells;
# - where "counts" are needed, `counts` (genes x cells), the `scale` that they came on, their `assay` and `layer`, and
#   the `genes` and `symbols` that name their rows. Counts in memory are no longer logged;
# - where "coords" are needed, `coords` (horizontal first), and whether the vertical axis points down (`y_down`). With
#   "any coords", they are left out if there are none;
# - where "samples" are needed, the factors `sample` and `batch`.
# What had to be assumed goes to the context's log.

# With a `fit`, whatever the user does not name is taken as it was fitted. `keeps_logs` leaves logged values logged.
read_dataset <- function(object, needs, context, fit = NULL, counts = NULL, coords = NULL, sample.by = NULL,
                         batch.by = NULL, assay = NULL, layer = NULL, values = "auto", input.reduction = NULL,
                         keeps_logs = FALSE) {
  call <- context$call
  rlang::check_required(object, call = call)
  check(assay, optional(string()), call = call)
  check(values, one_of(value_choices), call = call)
  container <- if (is.null(fit) || (holds_counts(object) && ("counts" %in% needs || !is.null(coords)))) {
    read_fitted_assay(object, fit, assay, layer, context)
  } else {
    list(cells = fit$cells, n_cells = nrow(cell_table(object)), metadata = cell_table(object))
  }
  container$reductions <- stored_reductions(object)
  lookup <- cell_lookup(container, cell_names(object), context)
  if (holds_counts(object)) {
    check(counts, rule("NULL unless `object` is the fit of a matrix", is.null), call = call)
  } else if ("counts" %in% needs) {
    container <- c(container, read_given_counts(counts, lookup, assay, layer, context))
  }
  dataset <- list(cells = lookup$columns[lookup$kept], lookup = lookup)
  fitted <- fitted_positions(fit, dataset$cells)

  if ("any coords" %in% needs && !(is.null(coords) && is.null(fitted) && !has_coords(container, lookup))) {
    needs <- c(needs, "coords")
  }
  is_fitted <- is.null(coords) && !is.null(fitted)
  if ("coords" %in% needs) {
    if (!is.null(fit) && is.null(coords) && is.null(container$coords)) require_positions(fit, call)
    dataset[c("coords", "y_down")] <- if (is_fitted) {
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
  if (!is.null(input.reduction)) {
    dataset <- add_reduction(dataset, container, input.reduction, context)
  } else if ("counts" %in% needs) {
    fitted_values <- if (identical(fit$record$input$layer, container[["layer"]])) fit$record$input$values
    dataset <- add_counts(dataset, container, gene_table(object, container$assay), values, fitted_values, context)
    if (keeps_logs && dataset$scale$kind == "log") dataset$scale <- list(kind = "logged")
    if (is_in_memory(dataset$counts)) dataset <- settle_counts(dataset, context)
  }
  if (all(c("coords", "samples") %in% needs) && !is_fitted) check_overlap(dataset, context)
  dataset
}

# `table` is the feature metadata, or `NULL`.
add_counts <- function(dataset, container, table, values, fitted_values, context) {
  layer <- container[["layer"]]
  is_gene <- gene_rows(rownames(container$counts), table, context)
  counts <- open_counts(container$counts, is_gene, dataset$lookup$kept, context$call)
  scale <- read_scale(counts, values, layer, fitted_values, context)
  source <- c(
    if (!is.null(container$assay)) "assay {.val {container$assay}}, layer",
    if (is.null(container$assay) && !is.null(container$metadata) && !is.null(layer)) "assay"
  )
  source <- if (is.null(source)) "the matrix" else paste(source, "{.val {layer}}")
  note(context, "values_read", paste("Read", source, "as {describe_scale(scale)}."))
  layers <- container[["layers"]]
  c(dataset, gene_names(rownames(counts), table), list(
    counts = counts, scale = scale, values = values, assay = container$assay, layer = layer,
    layers = if (!is.null(layers)) {
      list(of_cell = layers$of_cell[dataset$lookup$kept], lacks = layers$lacks[is_gene, , drop = FALSE])
    }
  ))
}

# A stored embedding, in place of the genes.
add_reduction <- function(dataset, container, name, context) {
  call <- context$call
  reductions <- container$reductions
  if (length(reductions) == 0) {
    cli::cli_abort(c(
      "{.arg object} has no reduction for {.arg input.reduction} to name.",
      i = "Pass a dimensions x cells matrix as {.arg object}, with {.code values = \"scaled\"}."
    ), call = call)
  }
  check(name, one_of(names(reductions)), "input.reduction", call)
  embedding <- reductions[[name]]()[dataset$cells, , drop = FALSE]
  is_bad <- !is.finite(rowSums(embedding))
  if (any(is_bad)) {
    cli::cli_abort(c(
      "The reduction {.val {name}} has no values for {describe_cells(is_bad, dataset$lookup)}.",
      i = "Project all cells onto it, or subset the object."
    ), call = call)
  }
  note(context, "values_read", "Read the {ncol(embedding)} dimensions of the reduction {.val {name}}.")
  dimensions <- colnames(embedding) %||% paste0(name, "_", seq_len(ncol(embedding)))
  counts <- as_sparse(t(`colnames<-`(embedding, dimensions)), call)
  scaled <- list(counts = counts, scale = list(kind = "scaled"), values = "auto", assay = container$assay)
  settle_counts(c(dataset, gene_names(dimensions, NULL), scaled), context)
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

# The `counts` that go with the fit of a matrix, in the order of its cells.
read_given_counts <- function(counts, lookup, assay, layer, context) {
  call <- context$call
  if (is.null(counts)) {
    cli::cli_abort(c("The fit of a matrix holds no counts.", i = "Pass the matrix as {.arg counts}."), call = call)
  }
  check(counts, rule("a genes x cells matrix", function(x) length(dim(x)) == 2), call = call)
  counts <- read_container(counts, assay, layer, context)$counts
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
  list(counts = counts, layer = layer)
}

# The fit's positions of some cells of the object, if it has them all.
fitted_positions <- function(fit, cells) {
  rows <- if (is.null(fit$positions)) NA else match_unique(cells, fit$cells)
  if (!anyNA(rows)) take_rows(fit$positions, rows)
}

# What the core reads for a fit or a prediction. It asks for counts on disk as it goes.
core_dataset <- function(dataset) {
  list(
    counts = if (is_in_memory(dataset$counts)) dataset$counts, scale = core_scale(dataset$scale),
    positions = core_positions(dataset$coords, dataset$sample, dataset$batch)
  )
}

core_scale <- function(scale) if (scale$kind %in% c("scaled", "logged")) scale$kind else "counts"

core_positions <- function(coords, sample, batch) {
  list(coords = coords, sample = as.integer(sample), batch = as.integer(batch))
}

# For the steps that need no counts.
read_places <- function(object, fit, coords, sample.by, assay, context) {
  read_dataset(object, c("coords", "samples"), context, fit, coords = coords, sample.by = sample.by, assay = assay)
}

core_places <- function(dataset) list(coords = dataset$coords, samples = as.integer(dataset$sample))
