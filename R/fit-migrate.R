# Fits and models that earlier versions stored, in the current formats. The core upgrades their weights.

migrate_record <- function(record, name, object, call) {
  format <- record$model$format
  if (format > fit_format) {
    cli::cli_abort(c("The fit {.val {name}} is from a later SpaceFlowR.", i = "Update the package."), call = call)
  }
  if (format == 1) record <- record_from_format_1(record)
  if (format <= 2) record <- record_from_format_2(record, own_columns(object, name), cell_table(object), call)
  record
}

record_from_format_1 <- function(record) {
  added <- list(correct.batches = FALSE, sample.size = NULL, numbering = "size")
  record$model$settings <- override(record$model$settings, added)
  record$model$total <- record$model$settings$scale.factor
  record
}

# Format 2 was the record of the largest part, with each part's own in `sections`.
record_from_format_2 <- function(old, columns, cells, call) {
  old_parts <- old[["sections"]] %||% list(old)
  roots <- old[["trajectory"]][["root.cell"]]
  parts <- Map(function(part, index) {
    training <- c("loss", "kept.epoch", "training.seconds", "device", "mean.neighbors")
    trajectory <- if (length(roots) == length(old_parts)) {
      list(settings = pick_settings(old$trajectory, psm_settings), root.cell = roots[index])
    }
    list(
      features = part$model$features, stages = stages_from_format_2(part$model, call),
      training = part[intersect(training, names(part))], trajectory = trajectory
    )
  }, old_parts, seq_along(old_parts))
  largest <- Position(function(part) identical(part$model, old$model), old_parts)
  model <- pick_settings(old$model, c("method", "recipe", "settings"))
  model$scale <- scale_from_flag(old$model$logged)
  context <- new_context(call = call)
  record_finding(context, "earlier_version", "This fit is from a version that kept no diagnostics.")
  c(
    record_parts(parts, largest, model), old[intersect(c("y.down", "id", "counts.layer", "predicted.by"), names(old))],
    list(
      diagnostics = logged_diagnostics(context, "input"), clusterings = clusterings_from_format_2(old, columns, cells)
    )
  )
}

# Logged values were fitted as they came.
scale_from_flag <- function(logged) if (isTRUE(logged)) "logged" else "counts"

# A prediction kept no weights.
stages_from_format_2 <- function(model, call) {
  if (is.null(model[["weights"]])) {
    return(NULL)
  }
  settings <- model$settings
  preparation <- list(
    total = model$total, deviations = as.list(model$deviations), mean_counts = as.list(model[["means"]]),
    cap = settings$scale.max, graph = core_graph(settings), redraws_borders = FALSE, seed = settings$seed
  )
  mixing <- if (!is.null(settings[["network.share"]])) {
    list(denoising = list(steps = model$smoothing, share = settings$network.share))
  } else if (model$method == "stdgcc") {
    list(convolution = list(edge = 1 - settings$lambda, own = settings$lambda))
  } else {
    list(convolution = list(edge = 1, own = 1))
  }
  embedder <- list(weights = unname(Map(list, names(model$weights), model$weights)), mixing = mixing)
  await(.Call(wrap__start_fit_upgrade, preparation, embedder), new_context(call = call))$stages
}

# Only the fit's own domains had a record. A named clustering had at most a stamp, which becomes its `id`.
clusterings_from_format_2 <- function(old, columns, cells) {
  stamps <- override(stats::setNames(list(""), columns[["domain"]]), old[["stamps"]])
  clusterings <- Map(function(column, stamp) {
    new_clustering(stamp, stats::setNames(nm = levels(as.factor(cells[[column]]))), old$model$settings[domain_settings])
  }, names(stamps), stamps)
  own <- old[["domains"]]
  clusterings[[1]][c("settings", "evidence")] <- list(own[!names(own) %in% c("names", "evidence")], own[["evidence"]])
  if (!is.null(own[["names"]])) clusterings[[1]]$names <- stats::setNames(own$names, seq_along(own$names))
  clusterings
}

migrate_model <- function(model, call) {
  if (model$format == 1) {
    model$bytes <- await(.Call(wrap__start_model_upgrade, model$bytes), new_context(call = call))$bytes
    model$clustering <- new_clustering(model[["stamp"]] %||% "", stats::setNames(nm = model$domains))
    model$scale <- scale_from_flag(model$logged)
    model$format <- model_format
    model[c("stamp", "logged")] <- NULL
  }
  model
}
