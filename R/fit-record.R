# A fit, as every step sees it whatever the container:
# - `name`, `embedding`, `cells` (the index in the object of each of its rows) and `positions`, or `NULL` if lost;
# - `record`, what is stored with the object besides, which `docs/architecture.md` lays out;
# - `columns`, the names of its own `domain`, `confidence` and `psm` in the container;
# - `results`, the columns that are still to be written, by name.

# The version of the stored fit. Raise it, with a step in `migrate_record()`, when a released layout changes.
fit_format <- 3L

# `cells` has the `embedding` of each of the dataset's cells, whether it is `grounded`, its `states` and its `pool`.
new_fit <- function(dataset, cells, record, name, columns) {
  embedding <- cells$embedding
  record <- c(record, list(y.down = dataset$y_down, id = rlang::hash(embedding[, 1])))
  # Such as decontaminated counts, which the later steps must use too.
  layer <- dataset[["layer"]]
  if (dataset$scale$kind == "counts" && isFALSE(grepl("^counts($|[.])", layer))) record$counts.layer <- layer
  if (dataset$values != "auto") record$input <- list(layer = layer, values = dataset$values)
  embedding <- name_embedding(embedding, dataset$lookup$names[dataset$cells], paste0(name, "_"))
  axes <- stats::setNames(as.data.frame(dataset$coords), c("x", "y", "z")[seq_len(ncol(dataset$coords))])
  positions <- c(axes, dataset[c("sample", "batch")], Filter(Negate(is.null), cells[c("grounded", "states")]))
  if (any(cells$pool > 0)) {
    positions[c("pool", "pool.states")] <- cells[c("pool", "pool_states")]
    record$is.pooled <- TRUE
  }
  list(
    name = name, embedding = embedding, cells = dataset$cells, positions = list2DF(positions), record = record,
    columns = columns, results = list()
  )
}

# An assignment to `dimnames()` would copy the values, and a direct call does not.
name_embedding <- function(embedding, cells, prefix) {
  `dimnames<-`(embedding, list(cells, paste0(prefix, seq_len(ncol(embedding)))))
}

# The records of the object's fits by name, the latest last, in the current format.
read_records <- function(object, call) {
  records <- stored_records(object)
  Map(migrate_record, records, names(records), MoreArgs = list(object = object, call = call))
}

# `reduction = NULL` takes the fit that wrote `column`, or else the latest.
read_fit <- function(object, reduction, call, column = NULL) {
  rlang::check_required(object, call = call)
  check(reduction, optional(string()), call = call)
  records <- stored_records(object)
  if (length(records) == 0) {
    cli::cli_abort(c(
      "{.arg object} holds no fit.",
      i = "Run {.fn RunSpaceFlow} or {.fn RunStDGCC} first, and again after merging objects."
    ), call = call)
  }
  name <- reduction %||% column_owner(object, column, call) %||% names(records)[length(records)]
  check(name, one_of(names(records)), "reduction", call)
  record <- migrate_record(records[[name]], name, object, call)
  stored <- stored_embedding(object, name, record)
  if (is.null(stored) || length(stored$cells) < 2 || !is.finite(sum(stored$embedding))) {
    cli::cli_abort(c(
      "The embedding {.val {name}} is missing, has under two cells, or mixes separate fits.",
      i = "Fit the object again."
    ), class = "spaceflow_lost_fit", call = call)
  }
  fit <- c(stored, list(name = name, record = record, columns = own_columns(object, name), results = list()))
  fit["positions"] <- list(stored_positions(object, fit))
  fit
}

# Most later steps work without a fit, so one that was lost in a merge is an error only where it is needed.
optional_fit <- function(object, reduction, call) {
  rlang::check_required(object, call = call)
  if (!is.null(reduction) || !holds_counts(object)) {
    return(read_fit(object, reduction, call))
  }
  if (length(stored_records(object)) > 0) unless_lost(read_fit(object, NULL, call))
}

unless_lost <- function(fit) rlang::try_fetch(fit, spaceflow_lost_fit = function(error) NULL)

# The name of the fit's own `kind` of column, for when the user gives no `argument`.
default_column <- function(fit, kind, argument, call) {
  if (is.null(fit)) {
    cli::cli_abort(c(
      "{.arg object} holds no usable fit to take the {if (kind == 'psm') 'pSM' else 'domains'} from.",
      i = "Pass {.arg {argument}}, or run {.fn RunSpaceFlow} first, and again after merging objects."
    ), call = call)
  }
  fit$columns[[kind]]
}

# For each of the object's fits, the columns that it has written.
columns_by_fit <- function(object, call) {
  records <- read_records(object, call)
  Map(function(name, record) {
    own <- own_columns(object, name)
    named <- setdiff(names(record$clusterings), own)
    unname(c(own, named, confidence_column(own, named)))
  }, names(records), records)
}

# The name of the fit that wrote `column`, if it names one.
column_owner <- function(object, column, call) {
  written <- if (rlang::is_string(column)) columns_by_fit(object, call)
  Find(function(name) column %in% written[[name]], names(written), right = TRUE)
}

# A column's values for the fit's cells.
read_column <- function(object, fit, name, call) {
  values <- cell_table(object)[[name]]
  if (is.null(values) || !is.atomic(values) || !is.null(dim(values))) {
    cli::cli_abort(c(
      "{.arg object} has no column {.val {name}}.",
      i = "Check the name; {.fn FindDomains} and {.fn RunPSM} write a fit's columns again."
    ), call = call)
  }
  values[fit$cells]
}

# The fit's positions, where a step cannot do without them.
require_positions <- function(fit, call) {
  fit$positions %||% cli::cli_abort(
    c("The cells were renamed after the fit, and can no longer be told apart.", i = "Fit the object again."),
    call = call
  )
}

# Refuses a name under which a new fit cannot be stored, or would overwrite the columns of another.
check_new_fit_name <- function(object, name, call) {
  check_fit_name(object, name, call)
  others <- columns_by_fit(object, call)
  taken <- intersect(own_columns(object, name), unlist(others[names(others) != name]))
  if (length(taken) > 0) {
    cli::cli_abort(c(
      "A fit named {.val {name}} would overwrite {.field {taken}}, of another fit.",
      i = "Change {.arg reduction.name}."
    ), call = call)
  }
}

# Stores the fit's results and record, and logs the `command` with its `params` where the container has a log.
write_fit <- function(object, fit, command, params, call) {
  object <- write_record(write_columns(object, fit$results, fit$cells), fit$name, fit$record)
  # A column belongs to the fit that wrote it last.
  for (other in setdiff(names(stored_records(object)), fit$name)) {
    record <- migrate_record(stored_records(object)[[other]], other, object, call)
    is_replaced <- names(record$clusterings) %in% names(fit$results)
    record$clusterings <- record$clusterings[!is_replaced]
    if (any(is_replaced)) object <- write_record(object, other, record)
  }
  log_command(object, fit$name, command, params, call)
}
