# A genes x cells matrix goes in, and a list of class `spaceflow_fit` comes out.

#' @export
read_container.default <- function(object, assay, layer, verbose, call) {
  if (length(dim(object)) != 2) {
    cli::cli_abort(c(
      "{.arg object} must be a Seurat object, a SpatialExperiment or a matrix, not {.obj_type_friendly {object}}.",
      i = if (is.list(object)) "Merge several sections into one object, and name them with {.arg sample.by}."
    ), call = call)
  }
  check(assay, rule("NULL for a matrix", is.null), call = call)
  check(layer, optional(one_of("counts", "data")), call = call)
  list(counts = object, logged = identical(layer, "data"), cells = seq_len(ncol(object)), n_cells = ncol(object))
}

#' @export
cell_names.spaceflow_fit <- function(object) rownames(object$embedding)

#' @export
cell_table.spaceflow_fit <- function(object) unclass(object)[lengths(object) == nrow(object$embedding)]

#' @export
column_name.spaceflow_fit <- function(object, fit_name, part) part

#' @export
reserved_columns.spaceflow_fit <- function(object, fit) {
  c("embedding", "confidence", "psm", "positions", "reduction", names(fit$record))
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
write_embedding.default <- function(object, fit, tissue) {
  parts <- list(embedding = fit$embedding, positions = position_table(tissue), reduction = fit$name)
  structure(parts, class = "spaceflow_fit")
}

#' @export
write_columns.spaceflow_fit <- function(object, fit, columns, call) {
  structure(override(object, c(columns, fit$record)), record = names(fit$record))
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
