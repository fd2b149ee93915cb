# The version of a reusable model's bytes. Raise it, with a step in `migrate_model()`, when a released layout changes.
model_format <- 2L

#' Keep a fit as a model, and label new sections with it
#'
#' `GetModel()` takes what is needed to label other tissue: the network, and about 4,000 cells of the embedding with
#' their current domain, confidence and pSM. `PredictDomains()` embeds new cells with that network, without training,
#' and gives each what its nearest such cells have.
#'
#' Genes are matched by row name, and the new counts must have 30% of the model's. A cell's confidence falls with its
#' neighbourhood's distance from the fitted tissue, and a cell that is like none of it gets `NA` as its domain and pSM.
#' Each batch, or else each sample, is labelled on a worker of your `future::plan()`, with the same result under any
#' plan.
#'
#' @inheritParams RunSpaceFlow
#' @inheritParams RenameDomains
#' @param object For `GetModel()`, the result of [RunSpaceFlow()] or [RunStDGCC()]. For `PredictDomains()`, the new
#'   tissue, in any form that those take.
#' @param sample String: the sample whose model to take from a fit with `joint = FALSE`.
#' @param model The result of `GetModel()`.
#' @param batch.by As `sample.by`, for technical batches. With a model of a default recipe, each batch is corrected
#'   towards the fitted tissue; `FALSE` corrects none.
#' @param reduction.name String: the name of the embedding, and the prefix of the new columns. `NULL` takes the name
#'   of the fit that the model is from. If the object has a trained fit of that name, the fit is kept, and the name
#'   gets the ending `_predicted`, with a warning.
#' @param ... Must be empty: the later arguments are given by name.
#' @returns `GetModel()` gives a list of class `spaceflow_model`, of about a megabyte, for `saveRDS()`.
#'   `PredictDomains()` gives the object with a fit added, as [RunSpaceFlow()] does.
#' @examples
#' first <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' second <- SimulateTissue(n.cells = 900, n.genes = 200, n.domains = 3, as = "list")
#' model <- GetModel(RunSpaceFlow(first$counts, coords = first$coords, n.domains = 3, threads = 2))
#' labelled <- PredictDomains(second$counts, model, coords = second$coords, threads = 2)
#' table(labelled$domain, second$truth)
#' @export
GetModel <- function(object, ..., group.by = NULL, reduction = NULL, sample = NULL) {
  call <- environment()
  rlang::check_dots_empty()
  fit <- read_fit(object, reduction, call, group.by)
  if (!is.null(fit$record[["predicted.by"]])) {
    cli::cli_abort(c("These domains were predicted, not fitted.", i = "Take the model from the fitted object."))
  }
  samples <- names(fit$record$parts)
  check(sample, if (is.null(samples)) rule("NULL for a joint fit", is.null) else one_of(samples))
  column <- clustering_column(fit, group.by, call)
  columns <- c(labels = column, confidence = confidence_column(fit$columns, column), psm = fit$columns[["psm"]])
  cells <- lapply(columns, read_column, object = object, fit = fit, call = call)
  new_model(fit, sample %||% 1, fit$record$clusterings[[column]], cells, call)
}

# The model of one part, by name or number. `cells` has the `labels`, `confidence` and `psm` of all the fit's cells.
new_model <- function(fit, part, clustering, cells, call) {
  trained <- fit$record$parts[[part]]
  if (!is.character(trained$features)) {
    cli::cli_abort(c(
      "The fit's genes have no names to match by.",
      i = "Give the counts row names, and fit again."
    ), call = call)
  }
  rows <- part_rows(fit, call)[[part]]
  rows <- rows[stats::complete.cases(cells)[rows]]
  if (length(rows) < 2) {
    cli::cli_abort(c("The fit has no labelled cells left.", i = "Fit the object again."), call = call)
  }
  cells <- lapply(cells, `[`, rows)
  domains <- drop_unused(as.factor(cells$labels))
  cells$labels <- as.integer(domains)
  cells$embedding <- if (length(rows) == length(fit$cells)) fit$embedding else fit$embedding[rows, , drop = FALSE]
  redraws_borders <- identical(clustering$settings$cluster.method, "consensus")
  bytes <- await(.Call(wrap__start_model, trained$stages, cells, redraws_borders), new_context(call = call))$bytes

  # Labels that were edited in the column are the model's own.
  names <- c(clustering$names, stats::setNames(nm = setdiff(levels(domains), clustering$names)))
  trees <- if (length(clustering$trees) > 0) unname(clustering$trees[part])
  structure(class = "spaceflow_model", c(
    list(format = model_format, name = fit$name, domains = levels(domains), features = trained$features),
    pick_settings(fit$record$model, c("scale", "method", "recipe", "settings")),
    list(
      means = as.vector(trained$stages$features$mean_counts), bytes = bytes,
      clustering = new_clustering(clustering$id, names, clustering$settings, NULL, as.list(trees), clustering$splits)
    )
  ))
}

#' @exportS3Method base::print
print.spaceflow_model <- function(x, ...) {
  writeLines(cli::pluralize(
    method_titles[[x$method]], " model of {length(x$domains)} domain{?s} and {big(length(x$features))} genes."
  ))
  invisible(x)
}

# The checked model, in the current format.
read_model <- function(model, call) {
  is_model <- function(x) inherits(x, "spaceflow_model") && is.list(x)
  check(model, rule("the result of `GetModel()`", is_model), call = call)
  if (isTRUE(model$format > model_format)) {
    cli::cli_abort(c("{.arg model} is from a later SpaceFlowR.", i = "Update the package."), call = call)
  }
  # The core checks the bytes.
  parts <- list(
    format = is.integer, name = is.character, domains = is.character, method = is.character, settings = is.list,
    features = is.character, bytes = is.raw
  )
  is_whole <- mapply(function(accepts, value) accepts(value) && length(value) > 0, parts, model[names(parts)])
  if (!all(is_whole) || !length(model$means) %in% c(0, length(model$features))) {
    refuse_damaged(call)
  }
  model <- migrate_model(model, call)
  if (!is.list(model$clustering) || !rlang::is_string(model$scale)) refuse_damaged(call)
  model
}

refuse_damaged <- function(call) {
  cli::cli_abort(c("The model is damaged.", i = "Make it again with {.fn GetModel}."), call = call)
}
