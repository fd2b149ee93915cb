# A fit, as every step sees it whatever the container:
# - `name`, `embedding`, and `cells`, the index in the object of each of its rows;
# - `record`, what is stored with the object besides;
# - `columns`, the per-cell results that are still to be written, and whether it `has_new_domains` among them.
new_fit <- function(embedding, record, tissue, name) {
  record <- c(record, list(y.down = tissue$y_down, id = rlang::hash(embedding)))
  record$counts.layer <- tissue$own_layer
  dimnames(embedding) <- list(tissue$all_names[tissue$cells], paste0(name, "_", seq_len(ncol(embedding))))
  list(name = name, embedding = embedding, cells = tissue$cells, record = record, columns = list())
}

# The version of the stored fit. Raise it, with a migration, when the record's layout changes.
fit_format <- 2L

# A record of any released format, as one of the current format.
migrate <- function(record) {
  if (record$model$format == 1) {
    added <- list(correct.batches = FALSE, sample.size = NULL, numbering = "size")
    record$model$settings <- override(record$model$settings, added)
    record$model <- override(record$model, list(format = 2L, total = record$model$settings$scale.factor))
  }
  record
}

read_fit <- function(object, reduction, call) {
  check(reduction, optional(string()), call = call)
  records <- stored_records(object)
  if (length(records) == 0) {
    cli::cli_abort(c(
      "{.arg object} holds no fit.",
      i = "Run {.fn RunSpaceFlow} or {.fn RunStDGCC} first, and again after merging objects."
    ), call = call)
  }
  name <- check(reduction %||% names(records)[length(records)], one_of(names(records)), "reduction", call)
  record <- records[[name]]
  if (record$model$format > fit_format) {
    cli::cli_abort(c("The fit {.val {name}} is from a later SpaceFlowR.", i = "Update the package."), call = call)
  }
  stored <- stored_embedding(object, name, record)
  if (is.null(stored) || length(stored$cells) < 2 || !is.finite(sum(stored$embedding))) {
    cli::cli_abort(c(
      "The embedding {.val {name}} is missing, has under two cells, or mixes separate fits.",
      i = "Fit the object again."
    ), class = "spaceflow_lost_fit", call = call)
  }
  c(stored, list(name = name, record = migrate(record), columns = list()))
}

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

write_results <- function(object, fit, call) {
  columns <- fit$columns
  if (length(columns) > 0) names(columns) <- column_name(object, fit$name, names(columns))
  columns <- c(columns, fit$named_columns)
  if (isTRUE(fit$has_new_domains)) {
    fit$record$stamps <- override(as.list(fit$record[["stamps"]]), lapply(Filter(is.factor, columns), rlang::hash))
  }
  write_columns(object, fit, columns, call)
}

position_table <- function(tissue) {
  axes <- stats::setNames(as.data.frame(tissue$coords), c("x", "y", "z")[seq_len(ncol(tissue$coords))])
  list2DF(c(axes, Filter(Negate(is.null), tissue[c("sample", "grounded", "states")])))
}

# The fit's positions, where a step cannot do without them.
require_positions <- function(positions, call) {
  positions %||% cli::cli_abort(c("The cells were renamed after the fit.", i = "Fit the object again."), call = call)
}
