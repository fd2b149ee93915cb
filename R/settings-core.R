# The settings, in the shapes that the core reads. The core refuses a field that it does not know.

# The named settings, spelt as the core's structs spell them.
core_fields <- function(settings, ...) stats::setNames(pick_settings(settings, c(...)), chartr(".", "_", c(...)))

core_graph <- function(settings) core_fields(settings, "graph", "k", "radius")

# The settings that each of the core's networks takes.
network_settings <- list(
  spaceflow = c("n.dims", "spatial.weight", "n.pairs"),
  denoiser = c(
    "n.dims", "spatial.weight", "n.pairs", "contrast.weight", "reconstruction.weight", "network.share", "smoothing"
  ),
  stdgcc = c("hidden", "n.dims", "lambda", "variational", "contrast.weight", "reconstruction.weight", "kl.weight")
)

core_fit_settings <- function(network, settings) {
  if (identical(settings$n.pairs, "all")) settings["n.pairs"] <- list(NULL)
  settings$hidden <- as.list(unname(settings$hidden))
  c(core_fields(settings, "correct.batches", "pool.bins", "sample.size", "seed"), list(
    graph = core_graph(settings),
    features = core_fields(
      settings, "min.cells", "scale.factor", "gene.rule", "n.features", "scale.max", "input.pcs", "correct.depth"
    ),
    network = c(list(name = network), core_fields(settings, network_settings[[network]])),
    schedule = core_fields(settings, "epochs", "learning.rate", "warmup", "decay", "min.epochs", "patience")
  ))
}
