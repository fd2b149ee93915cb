# The settings, in the shapes that the core reads.

# The named settings, spelt as the core's structs spell them.
core_fields <- function(settings, ...) stats::setNames(pick_settings(settings, c(...)), chartr(".", "_", c(...)))

core_graph <- function(settings) core_fields(settings, "graph", "k", "radius")

core_model_settings <- function(method, settings) {
  if (identical(settings$n.pairs, "all")) settings["n.pairs"] <- list(NULL)
  settings$hidden <- as.list(settings$hidden)
  network <- switch(method,
    spaceflow = core_fields(settings, "n.dims", "spatial.weight", "n.pairs"),
    stdgcc = core_fields(
      settings, "hidden", "n.dims", "lambda", "variational", "contrast.weight", "reconstruction.weight", "kl.weight"
    )
  )
  if (denoises(settings)) {
    method <- "denoiser"
    own <- core_fields(settings, "contrast.weight", "reconstruction.weight", "network.share", "smoothing")
    network <- c(list(spaceflow = network), own)
  }
  c(core_fields(settings, "input.pcs", "correct.batches", "sample.size", "seed"), list(
    expression = core_fields(settings, "min.cells", "scale.factor", "gene.rule", "n.features", "scale.max"),
    graph = core_graph(settings),
    network = stats::setNames(list(network), method),
    schedule = core_fields(settings, "epochs", "learning.rate", "warmup", "decay", "min.epochs", "patience")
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
