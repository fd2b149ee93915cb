# A genes x cells matrix goes in, and a list of class `spaceflow_fit` comes out.

#' @export
read_container.default <- function(object, assay, layer, context) {
  call <- context$call
  if (length(dim(object)) != 2) {
    cli::cli_abort(c(
      "{.arg object} must be a Seurat object, a SpatialExperiment or a matrix, not {.obj_type_friendly {object}}.",
      i = if (is.list(object)) "Merge several sections into one object, and name them with {.arg sample.by}."
    ), call = call)
  }
  check(assay, rule("NULL for a matrix", is.null), call = call)
  check(layer, optional(one_of("counts", "data")), call = call)
  list(counts = readable(object, call), layer = layer, cells = seq_len(ncol(object)), n_cells = ncol(object))
}

#' @export
cell_names.spaceflow_fit <- function(object) rownames(object$embedding)

#' @export
holds_counts.spaceflow_fit <- function(object) FALSE

#' @export
cell_table.spaceflow_fit <- function(object) {
  is_column <- function(values) is.atomic(values) && is.null(dim(values)) && length(values) == nrow(object$embedding)
  list2DF(Filter(is_column, unclass(object)[!names(object) %in% attr(object, "record")]), nrow(object$embedding))
}

#' @export
own_columns.default <- function(object, fit_name) c(domain = "domain", confidence = "confidence", psm = "psm")

#' @export
reserved_names.spaceflow_fit <- function(object) {
  c("embedding", "positions", "reduction", attr(object, "record"), "parts", "clusterings", "diagnostics")
}

#' @export
stored_records.spaceflow_fit <- function(object) {
  record <- unclass(object)[attr(object, "record")]
  stats::setNames(list(record), object$reduction)
}

#' @export
stored_embedding.spaceflow_fit <- function(object, name, record) {
  list(embedding = object$embedding, cells = seq_len(nrow(object$embedding)))
}

#' @export
stored_positions.spaceflow_fit <- function(object, fit) object$positions

#' @export
write_embedding.default <- function(object, fit, assay) {
  parts <- list(embedding = fit$embedding, positions = fit$positions, reduction = fit$name)
  structure(parts, class = "spaceflow_fit")
}

#' @export
write_columns.spaceflow_fit <- function(object, columns, cells) override(object, columns)

#' @export
write_record.spaceflow_fit <- function(object, name, record) {
  object[setdiff(attr(object, "record"), names(record))] <- NULL
  structure(override(object, record), record = names(record))
}

method_titles <- c(spaceflow = "SpaceFlow", stdgcc = "stDGCC")

#' @exportS3Method base::print
print.spaceflow_fit <- function(x, ...) {
  writeLines(cli::pluralize(
    method_titles[[x$model$method]],
    " fit of {big(nrow(x$embedding))} cells in {nlevels(x$positions$sample)} sample{?s}: ",
    "{nlevels(x$domain)} domain{?s}, {ncol(x$embedding)} dimensions, {length(x$loss)} epoch{?s}.\n",
    "Results are in $domain, $confidence, $psm, $embedding, $model and $loss."
  ))
  invisible(x)
}
