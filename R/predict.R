# A prediction needs this share of the model's genes.
min_shared_genes <- 0.3

#' @rdname GetModel
#' @export
PredictDomains <- function(object, model, ..., coords = NULL, sample.by = NULL, batch.by = sample.by, assay = NULL,
                           layer = NULL, values = "auto", input.reduction = NULL, reduction.name = NULL,
                           threads = NULL, verbose = TRUE, max.memory = getOption("SpaceFlowR.max.memory", 16)) {
  rlang::check_required(model)
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  model <- read_model(model, call)
  check(reduction.name, optional(string()))
  dataset <- read_dataset(
    object, c("counts", "coords", "samples"), context,
    coords = coords, sample.by = sample.by, batch.by = batch.by, assay = assay, layer = layer, values = values,
    input.reduction = input.reduction, keeps_logs = model$scale == "logged"
  )
  check_model_suits(model, dataset, call)
  check_memory(dataset, model$settings, override(context, list(max.memory = max.memory)))
  name <- prediction_name(object, reduction.name, model, about(context, "prediction"))
  check_new_fit_name(object, name, call)

  corrects <- !isFALSE(batch.by) && model$settings$correct.batches
  fit <- predict_domains(dataset, model, corrects, name, own_columns(object, name), context)
  params <- c(model["recipe"], model$settings)
  write_fit(write_embedding(object, fit, dataset$assay), fit, "PredictDomains", params, call)
}

scale_titles <- c(counts = "counts", logged = "logged values", scaled = "scaled values or a reduction")

check_model_suits <- function(model, dataset, call) {
  if (model$settings$graph == "alpha" && ncol(dataset$coords) == 3) {
    cli::cli_abort(c(
      "The model's alpha complex needs two coordinates, not three.",
      i = "Pass two as {.arg coords}."
    ), call = call)
  }
  if (model$scale != core_scale(dataset$scale)) {
    cli::cli_abort(c(
      "The model was fitted to {scale_titles[[model$scale]]}, and these are not.",
      i = "Pass the same kind; see {.arg assay}, {.arg layer}, {.arg values} and {.arg input.reduction}."
    ), call = call)
  }
}

# A prediction holds no weights, so it takes the place of a trained fit only if the user names that fit.
prediction_name <- function(object, asked, model, context) {
  trained <- names(Filter(function(record) is.null(record[["predicted.by"]]), stored_records(object)))
  name <- asked %||% model$name
  if (!name %in% trained) {
    return(name)
  }
  if (!is.null(asked)) {
    doubt(context, "fit_replaced", "The prediction replaces the fit {.val {name}} and its weights.")
    return(name)
  }
  while (name %in% trained) name <- paste0(name, "_predicted")
  doubt(context, "fit_kept", paste(
    "The object has a fit named {.val {model$name}}, which is kept. The prediction is stored as {.val {name}}, with",
    "its domains in {.field {own_columns(object, name)[['domain']]}}; see {.arg reduction.name}."
  ))
  name
}

# Gives a fit without weights, whose clustering is the model's own and so suits results from the fitted tissue.
predict_domains <- function(dataset, model, corrects, name, columns, context) {
  sections <- prediction_sections(dataset, corrects)
  cells <- join_cells(over_sections(dataset, sections, label_section, context, model, corrects), sections)
  if (max(cells$labels, 0, na.rm = TRUE) > length(model$domains)) refuse_damaged(context$call)
  domains <- new_factor(cells$labels, model$domains)
  say(context, "Labelled {big(sum(!is.na(domains)))} cells with {sum(tabulate(domains) > 0)} of the model's domains.")

  parts <- list(list(features = model$features))
  record <- c(record_parts(parts, 1, pick_settings(model, c("scale", "method", "recipe", "settings"))), list(
    predicted.by = rlang::hash(model$bytes),
    diagnostics = logged_diagnostics(context, c("input", "features", "integration", "prediction"))
  ))
  fit <- new_fit(dataset, cells, record, name, columns)
  fit <- add_clustering(fit, columns[["domain"]], model$clustering, domains, cells$confidence)
  fit$results[[columns[["psm"]]]] <- cells$psm
  fit
}

# The cells that are labelled together: a batch is shifted as one, and a sample has one graph.
prediction_sections <- function(dataset, corrects) {
  samples <- as.integer(dataset$sample)
  batches <- as.integer(dataset$batch)
  units <- if (corrects && all(batches == batches[match(samples, samples)])) dataset$batch else dataset$sample
  # A sample of one cell has no graph of its own, and goes with the largest.
  sizes <- tabulate(samples)[samples]
  units[!as.integer(units) %in% as.integer(units[sizes > 1])] <- units[which.max(sizes)]
  split(seq_along(units), drop_unused(units))
}

label_section <- function(dataset, context, model, corrects) {
  rows <- model_gene_rows(dataset$counts, model, about(context, "features", context$sample))
  job <- .Call(wrap__start_prediction, core_dataset(dataset), rows, model$bytes, corrects, context$threads)
  labelled <- await(job, context, dataset)
  record_integration(about(context, "integration", context$sample), labelled$integration, dataset$batch, TRUE)
  cells <- with_pools(labelled$cells, about(context, "features", context$sample))
  c(cells, withhold_foreign(labelled, about(context, "prediction", context$sample)))
}

# Above this share of unlabelled cells, the model may not suit the tissue.
max_foreign_share <- 0.05

# The `labels`, `confidence` and `psm`, without those of cells that are like nothing in the model.
withhold_foreign <- function(labelled, context) {
  # Models of format 1 do not know what their tissue was like.
  likeness <- labelled$likeness %||% 1
  is_foreign <- likeness == 0
  if (any(is_foreign)) {
    report <- if (mean(is_foreign) > max_foreign_share) doubt else note
    report(context, "foreign_cells", paste(
      "{big(sum(is_foreign))} of {big(length(is_foreign))} cells are like nothing in the model, and have no domain.",
      "{.fn RunSpaceFlow} finds a tissue's own."
    ))
  }
  if (mean(is_foreign) <= max_foreign_share && stats::median(likeness) < 0.5) {
    doubt(context, "unlike_tissue", paste(
      "This tissue is unlike the model's, so its domains are doubtful and their confidence is low.",
      "{.fn RunSpaceFlow} finds a tissue's own."
    ))
  }
  list(
    labels = replace(labelled$labels, is_foreign, NA), confidence = labelled$confidence * likeness,
    psm = replace(labelled$psm, is_foreign, NA)
  )
}

# The row in `counts` of each of the model's genes, or 0.
model_gene_rows <- function(counts, model, context) {
  call <- context$call
  features <- model$features
  rows <- match_genes(make.unique(features), make.unique(as.character(rownames(counts))))
  rows[is.na(rows) | duplicated(rows)] <- 0L
  # Joining sections with different panels fills the unmeasured genes with zeros.
  sampled <- thin_out(seq_len(ncol(counts)), 500)
  detected <- detections(counts, sampled, call)
  is_absent <- rows > 0 & !rows %in% which(detected > 0)
  is_expected <- model$means * length(sampled) >= 20
  if (is_other_panel(is_absent & is_expected, is_expected)) rows[is_absent] <- 0L
  shared <- sum(rows > 0)
  if (shared < min_shared_genes * length(rows)) {
    cli::cli_abort(c(
      "The counts have {big(shared)} of the model's {big(length(rows))} genes, and need {100 * min_shared_genes}%.",
      i = "The model's genes are named as {.val {features[1]}}. Use such names, or fit on shared {.arg features}."
    ), call = call)
  }
  if (shared < length(rows)) {
    note(context, "missing_genes", "Found {big(shared)} of the model's {big(length(rows))} genes.")
  }
  rows
}
