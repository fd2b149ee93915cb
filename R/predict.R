# A prediction needs this share of the model's genes.
min_shared_genes <- 0.3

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
    model = c(list(format = fit_format), model[c("logged", "method", "recipe", "settings", "features")]),
    predicted.by = rlang::hash(model$bytes), domains = list(names = model$domains)
  )
  fit <- new_fit(found$embedding, record, tissue, name)
  domain <- new_factor(found$labels, model$domains)
  fit$columns <- c(list(domain = domain), found[c("confidence", "psm")])
  note(verbose, "Labelled {big(length(domain))} cells with {sum(table(domain) > 0)} of the model's domains.")
  object <- write_embedding(object, fit, tissue)
  # These are the model's own domains, and so suit results from the fitted tissue.
  fit$record$stamps <- stats::setNames(list(model[["stamp"]] %||% ""), column_name(object, name, "domain"))
  write_results(object, fit, call)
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
