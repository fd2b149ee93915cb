# Training the parts of a fit, each of which may run on a worker.

# `model` names the method, the recipe and its settings. Gives the start of the fit's `record`, and its `cells`.
# A joint fit has a `handover` too: the core's own embedding and graph, for one call of `analyse()`.
train_parts <- function(dataset, parts, model, genes, device, context) {
  network <- recipe_network(model$method, model$recipe)
  focus <- list(genes = genes, hands_over = is.null(names(parts)))
  trained <- over_sections(dataset, parts, train_part, context, network, model$settings, focus, device)
  record <- record_parts(lapply(trained, `[[`, "part"), which.max(lengths(parts)), model)
  record$diagnostics <- logged_diagnostics(context, c("input", "features", "integration", "training"))
  list(record = record, cells = join_cells(lapply(trained, `[[`, "cells"), parts), handover = trained[[1]]$handover)
}

# `focus` may have `genes`, the rows to use in place of the variable ones, and whether to learn from each of the
# `cells`. Gives the `part`, and for its `cells` their embedding, grounding, states and pools.
train_part <- function(dataset, context, network, settings, focus, device) {
  core_settings <- core_fit_settings(network, settings)
  focus$conditions <- batch_conditions(dataset)
  job <- .Call(wrap__start_fit, core_dataset(dataset), focus, core_settings, device, context$threads)
  trained <- await(job, context, dataset)
  training <- list(
    loss = trained$loss, kept.epoch = trained$kept, training.seconds = trained$seconds,
    device = if (is.na(trained$gpu)) "CPU" else paste0("GPU (", trained$gpu, ")"), mean.neighbors = trained$neighbors
  )
  features <- (rownames(dataset$counts) %||% seq_len(nrow(dataset$counts)))[trained$genes]
  record_features(about(context, "features", context$sample), trained, nrow(dataset$counts))
  record_integration(about(context, "integration", context$sample), trained$stages$integration, dataset$batch)
  record_training(about(context, "training", context$sample), trained, training)
  part <- list(features = features, stages = trained$stages, training = training, structure = trained$structure)
  cells <- with_pools(trained$cells, about(context, "features", context$sample))
  list(part = part, cells = cells, handover = trained$handover)
}

# One section may be pooled and another not. Its cells are then in pool 0, and stand for themselves.
with_pools <- function(cells, context) {
  pools <- max(cells[["pool"]], 0)
  if (pools > 0) {
    note(context, "bins_pooled", paste(
      "The bins hold few counts, so the domains are learnt from pools of {round(length(cells$pool) / pools)} bins.",
      "Every bin gets its own result."
    ))
    return(cells)
  }
  override(cells, list(pool = integer(length(cells$grounded)), pool_states = cells[["states"]]))
}

record_features <- function(context, trained, measured) {
  components <- ncol(trained$stages$features$projection$axes)
  record_finding(context, "genes_used", paste0(
    "Used ", big(length(trained$genes)), " of ", big(measured), " genes",
    if (!is.null(components)) paste(", as", components, "principal components"), "."
  ))
  isolated <- sum(!trained$cells$grounded)
  if (isolated > 0) {
    text <- paste("Cells without a count of those genes, or without a spatial neighbour:", big(isolated))
    record_finding(context, "ungrounded_cells", paste0(text, "."))
  }
}

record_training <- function(context, trained, training) {
  cells <- max(trained$cells[["pool"]] %||% length(trained$cells$grounded))
  if (trained$learning_cells < cells) {
    text <- sprintf("Learnt from tiles that hold %.0f%% of the cells.", 100 * trained$learning_cells / cells)
    record_finding(context, "learnt_from_tiles", text)
  }
  smoothing <- trained$stages$embedder$denoiser$smoothing
  if (!is.null(smoothing)) {
    record_finding(context, "smoothing", sprintf("Smoothed over neighbours for %.1f steps.", smoothing))
  }
  if (!is.na(trained$gpu_failure)) note(context, "gpu_unusable", "Trained on the CPU. {trained$gpu_failure}")
  record_finding(context, "trained", sprintf(
    "Trained on the %s, and kept the weights of epoch %d of %d.",
    training$device, training$kept.epoch, length(training$loss)
  ))
}
