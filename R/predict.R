# The version of a reusable model's bytes. Raise it, with a migration, when the core's `Model` changes.
model_format <- 1L

# A prediction needs this share of the model's genes.
min_shared_genes <- 0.3

#' Keep a fit as a model, and label new sections with it
#'
#' `GetModel()` takes what is needed to label other tissue: the network, and about 4,000 cells of the embedding with
#' their current domain, confidence and pSM. `PredictDomains()` embeds new cells with that network, without training,
#' and gives each what its nearest such cells have.
#'
#' Genes are matched by row name, and the new counts must have 30% of the model's. A cell can only get one of the
#' model's domains, even in tissue that the model has not seen. Each batch, or else each sample, is labelled on a worker
#' of your `future::plan()`, with the same result under any plan.
#'
#' @inheritParams RunSpaceFlow
#' @inheritParams FindDomains
#' @param object For `GetModel()`, the result of [RunSpaceFlow()] or [RunStDGCC()]. For `PredictDomains()`, the new
#'   tissue, in any form that those take.
#' @param sample String: the sample whose model to take from a fit with `joint = FALSE`.
#' @param model The result of `GetModel()`.
#' @param batch.by As `sample.by`, for technical batches. With a model of a default recipe, each batch is shifted onto
#'   the fitted tissue; `FALSE` shifts none.
#' @param reduction.name String: the name of the embedding, and the prefix of the new columns. `NULL` takes the name
#'   of the fit that the model is from.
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
GetModel <- function(object, ..., reduction = NULL, sample = NULL) {
  call <- environment()
  rlang::check_dots_empty()
  fit <- read_fit(object, reduction, call)
  if (!is.null(fit$record[["predicted.by"]])) {
    cli::cli_abort(c("These domains were predicted, not fitted.", i = "Take the model from the fitted object."))
  }
  sections <- fit$record[["sections"]]
  check(sample, if (is.null(sections)) rule("NULL for a joint fit", is.null) else one_of(names(sections)))
  model <- if (is.null(sample)) fit$record$model else sections[[sample]]$model
  if (!is.character(model$features)) {
    cli::cli_abort(c("The fit's genes have no names to match by.", i = "Give the counts row names, and fit again."))
  }
  columns <- lapply(c(labels = "domain", confidence = "confidence", psm = "psm"), function(part) {
    read_column(object, fit, column_name(object, fit$name, part), call)
  })
  is_known <- stats::complete.cases(columns)
  if (!is.null(sample)) is_known <- is_known & stored_positions(object, fit)$sample == sample
  if (sum(is_known) < 2) cli::cli_abort(c("The fit has no labelled cells left.", i = "Fit the object again."))
  cells <- lapply(columns, `[`, is_known)
  domains <- drop_unused(as.factor(cells$labels))
  cells$labels <- as.integer(domains)
  cells$embedding <- if (all(is_known)) fit$embedding else fit$embedding[is_known, , drop = FALSE]

  redraws <- identical(fit$record$domains$cluster.method, "consensus")
  job <- .Call(wrap__start_model, core_preparation(model, redraws), model$weights, core_mixing(model), cells)
  structure(class = "spaceflow_model", c(
    list(format = model_format, name = fit$name, domains = levels(domains), logged = model[["logged"]]),
    list(means = model[["means"]]),
    model[c("method", "recipe", "settings", "features")], await(job, FALSE, call)
  ))
}

core_preparation <- function(model, redraws) {
  list(
    total = model$total, deviations = as.list(model$deviations), mean_counts = as.list(model[["means"]]),
    cap = model$settings$scale.max, graph = core_graph(model$settings), redraws = redraws, seed = model$settings$seed
  )
}

core_mixing <- function(model) {
  settings <- model$settings
  if (denoises(settings)) {
    return(list(denoising = list(steps = model$smoothing, share = settings$network.share)))
  }
  own <- settings[["lambda"]]
  list(convolution = if (is.null(own)) list(edge = 1, own = 1) else list(edge = 1 - own, own = own))
}

#' @exportS3Method base::print
print.spaceflow_model <- function(x, ...) {
  writeLines(cli::pluralize(
    method_titles[[x$method]], " model of {length(x$domains)} domain{?s} and {big(length(x$features))} genes."
  ))
  invisible(x)
}

#' @rdname GetModel
#' @export
PredictDomains <- function(object, model, ..., coords = NULL, sample.by = NULL, batch.by = sample.by, assay = NULL,
                           layer = NULL, reduction.name = NULL, threads = NULL, verbose = TRUE,
                           max.memory = getOption("SpaceFlowR.max.memory", 16)) {
  call <- environment()
  rlang::check_required(model)
  rlang::check_dots_empty()
  args <- frame_arguments(call)
  check_running(threads, verbose, call)
  check_model(model, call)
  name <- check(reduction.name, optional(string())) %||% model$name
  tissue <- read_tissue(object, args, is_joint = FALSE, call)
  check_fit_name(object, name, call)
  if (model$settings$graph == "alpha" && ncol(tissue$coords) == 3) {
    cli::cli_abort(c("The model's alpha complex needs two coordinates, not three.", i = "Pass two as {.arg coords}."))
  }
  if (isTRUE(model$logged != tissue$logged)) {
    kind <- if (model$logged) "logged values" else "raw counts"
    cli::cli_abort(c(
      paste0("The model was fitted to ", kind, ", and these are not."),
      i = "Pass the same kind; see {.arg layer} and {.arg assay}."
    ))
  }
  check_memory(tissue, model$settings, max.memory, verbose, call)

  corrects <- !isFALSE(batch.by) && model$settings$correct.batches
  sections <- prediction_sections(tissue, corrects)
  plan <- list(model = model, corrects = corrects)
  found <- join_cells(over_sections(tissue, sections, label_section, plan, threads, verbose, call), sections)

  if (max(found$labels) > length(model$domains)) refuse_damaged(call)
  tissue[c("grounded", "states")] <- found[c("grounded", "states")]
  record <- list(
    model = c(list(format = fit_format), model[c("method", "recipe", "settings", "features")]),
    predicted.by = rlang::hash(model$bytes), domains = list(names = model$domains)
  )
  fit <- new_fit(found$embedding, record, tissue, name)
  domain <- structure(found$labels, levels = model$domains, class = "factor")
  fit$columns <- c(list(domain = domain), found[c("confidence", "psm")])
  note(verbose, "Labelled {big(length(domain))} cells with {sum(table(domain) > 0)} of the model's domains.")
  write_results(write_embedding(object, fit, tissue), fit, call)
}

# The cells that are labelled together: a batch is shifted as one, and a sample has one graph.
prediction_sections <- function(tissue, corrects) {
  samples <- as.integer(tissue$sample)
  batches <- as.integer(tissue$batch)
  units <- if (corrects && all(batches == batches[match(samples, samples)])) tissue$batch else tissue$sample
  # A sample of one cell has no graph of its own, and goes with the largest.
  sizes <- tabulate(samples)[samples]
  units[!as.integer(units) %in% as.integer(units[sizes > 1])] <- units[which.max(sizes)]
  split(seq_along(units), drop_unused(units))
}

check_model <- function(model, call) {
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
}

refuse_damaged <- function(call) {
  cli::cli_abort(c("The model is damaged.", i = "Make it again with {.fn GetModel}."), call = call)
}

label_section <- function(tissue, plan, threads, verbose, call) {
  features <- plan$model$features
  rows <- match(make.unique(features), make.unique(as.character(rownames(tissue$counts))), nomatch = 0L)
  # Joining sections with different panels fills the unmeasured genes with zeros.
  sampled <- thin_out(seq_len(ncol(tissue$counts)), 500)
  detected <- detections(tissue$counts, sampled, call)
  is_absent <- rows > 0 & !rows %in% which(detected > 0)
  is_expected <- plan$model$means * length(sampled) >= 20
  if (is_other_panel(is_absent & is_expected, is_expected)) rows[is_absent] <- 0L
  shared <- sum(rows > 0)
  if (shared < min_shared_genes * length(rows)) {
    cli::cli_abort(c(
      "The counts have {big(shared)} of the model's {big(length(rows))} genes, and need {100 * min_shared_genes}%.",
      i = "The model's genes are named as {.val {features[1]}}. Use such names, or fit on shared {.arg features}."
    ), call = call)
  }
  if (shared < length(rows)) note(verbose, "Found {big(shared)} of the model's {big(length(rows))} genes.")
  tissue$genes <- rows
  job <- .Call(wrap__start_prediction, core_tissue(tissue), plan$model$bytes, plan$corrects, threads)
  found <- await(job, verbose, call, tissue)
  c(found$cells, found[c("labels", "confidence", "psm")])
}
