# Every default is written here, once. A recipe is a set of these settings.

recipe_settings <- function(method, recipe) {
  shared <- list(
    n.features = 3000, scale.factor = 1e4, radius = NULL, correct.batches = FALSE, sample.size = NULL,
    correct.depth = FALSE, pool.bins = FALSE, needs.structure = FALSE,
    numbering = "size", domain.neighbors = 50, psm.neighbors = 20, psm.dims = NULL, psm.stretch = NULL,
    warmup = 0, decay = FALSE, min.epochs = 100
  )
  paper <- switch(method,
    spaceflow = list(
      min.cells = 3, gene.rule = "cell_ranger", scale.max = NULL, input.pcs = NULL, graph = "alpha", k = 15,
      n.dims = 50, spatial.weight = 0.1, n.pairs = 65536,
      epochs = 1000, learning.rate = 1e-3, patience = 50,
      n.pcs = NULL, cluster.method = "leiden", n.starts = 100
    ),
    stdgcc = list(
      min.cells = 5, gene.rule = "seurat_v3", scale.max = 10, input.pcs = NULL, graph = "radius", k = 12,
      hidden = c(1024, 512, 256), n.dims = 128, lambda = 0.8, variational = TRUE,
      contrast.weight = 2, reconstruction.weight = 0.05, kl.weight = 0.005,
      epochs = 2500, learning.rate = 1e-5, patience = NULL,
      n.pcs = 30, cluster.method = "kmeans", n.starts = 100
    )
  )
  default <- switch(method,
    spaceflow = list(
      scale.factor = NULL, gene.rule = "spatial", scale.max = 10, input.pcs = 50, graph = "knn", k = 6,
      smoothing = NULL, network.share = 0.1, contrast.weight = 0.1, reconstruction.weight = 10,
      epochs = 10, learning.rate = 0.04, decay = TRUE, patience = NULL, numbering = "psm", psm.dims = 16
    ),
    stdgcc = list(
      input.pcs = 30, graph = "near", k = 6, lambda = NULL,
      epochs = 300, learning.rate = 1e-3, warmup = 50, decay = TRUE
    )
  )
  default <- c(default, list(
    correct.batches = TRUE, sample.size = 20000, cluster.method = "consensus", n.starts = 32, psm.stretch = 5,
    correct.depth = TRUE, pool.bins = TRUE, needs.structure = TRUE
  ))
  override(c(shared, paper), if (recipe == "default") default)
}

# The core's name for the network that a recipe trains.
recipe_network <- function(method, recipe) if (method == "spaceflow" && recipe == "default") "denoiser" else method

default_resolution <- 1

# The settings that `FindDomains()` and `RunPSM()` may change without training.
domain_settings <- c(
  "cluster.method", "domain.neighbors", "n.pcs", "n.starts", "numbering", "sample.size", "needs.structure"
)
psm_settings <- c("psm.neighbors", "psm.dims", "psm.stretch", "n.pcs", "sample.size", "needs.structure")

setting_rules <- function() {
  width <- whole_number(1, 4096)
  weight <- number_between(0, 1e6)
  list(
    min.cells = whole_number(1), scale.factor = optional(number_between(1e-6, 1e12)), n.features = whole_number(1),
    gene.rule = one_of("cell_ranger", "seurat_v3", "spatial"), scale.max = optional(positive_number()),
    input.pcs = optional(width), correct.batches = flag(), correct.depth = flag(), needs.structure = flag(),
    pool.bins = flag(), sample.size = optional(whole_number(500)),
    graph = one_of("alpha", "knn", "near", "radius"), k = whole_number(1, 500), radius = optional(positive_number()),
    n.dims = whole_number(2, 1024), spatial.weight = weight, n.pairs = either(whole_number(1), one_of("all")),
    smoothing = optional(number_between(0, 100)), network.share = number_between(0, 1),
    hidden = rule("up to 16 whole numbers from 1 to 4,096", function(x) {
      (is.null(x) || is.numeric(x)) && length(x) <= 16 && all(vapply(x, width$accepts, NA))
    }),
    lambda = optional(number_between(0, 1)), variational = flag(),
    contrast.weight = weight, reconstruction.weight = weight, kl.weight = weight,
    epochs = whole_number(1), learning.rate = positive_number(),
    warmup = whole_number(0), decay = flag(), min.epochs = whole_number(0), patience = optional(whole_number(1)),
    n.pcs = optional(width), cluster.method = one_of("consensus", "leiden", "kmeans", "mixture"),
    n.starts = whole_number(1, 1000), numbering = one_of("psm", "size"),
    domain.neighbors = whole_number(2, 500), psm.neighbors = whole_number(2, 500),
    psm.dims = optional(width), psm.stretch = optional(number_between(1, 100))
  )
}

# Unlike `modifyList()`, keeps a setting that is changed to `NULL`.
override <- function(settings, changes) {
  settings[names(changes)] <- changes
  settings
}

# Checks what the user passed in `...`, and applies it.
apply_settings <- function(settings, given, allowed, call) {
  names <- rlang::names2(given)
  if (!all(nzchar(names)) || anyDuplicated(names)) {
    cli::cli_abort("Every setting in {.arg ...} must be named, and given once.", call = call)
  }
  for (name in setdiff(names, allowed)) {
    known <- c(allowed, setdiff(names(formals(rlang::frame_fn(call))), "..."))
    closest <- known[which.min(utils::adist(name, known))]
    cli::cli_abort(c("There is no argument {.arg {name}}.", i = paste0("Did you mean `", closest, "`?")), call = call)
  }
  rules <- setting_rules()
  for (name in names) check(given[[name]], rules[[name]], name, call)
  override(settings, given)
}

# Settles the settings that depend on each other or on the coordinates.
reconcile_settings <- function(settings, given, network, dimensions, context) {
  call <- context$call
  has_no_radius <- function() settings$graph %in% c("knn", "near") && !is.null(settings$radius)
  if (has_no_radius() && !"graph" %in% given) settings$graph <- "radius"
  if (settings$graph == "alpha" && dimensions == 3) {
    if ("graph" %in% given) {
      cli::cli_abort(c(
        "The alpha complex needs two coordinates, not three.",
        i = "Use {.code graph = \"knn\"} or {.code graph = \"radius\"}."
      ), call = call)
    }
    settings$graph <- if (is.null(settings$radius)) "knn" else "radius"
    note(context, "graph_for_3d", "Using the {settings$graph} graph, since the alpha complex is two-dimensional.")
  }
  if (has_no_radius()) {
    cli::cli_abort(c("A graph of nearest neighbours has no {.arg radius}.", i = "Set {.arg k} instead."), call = call)
  }
  if (is.null(settings$input.pcs)) {
    corrections <- c("correct.batches", "correct.depth", "pool.bins")
    if (network == "denoiser" || any(unlist(settings[intersect(corrections, given)]))) {
      cli::cli_abort(c(
        "SpaceFlow's default recipe and the settings {.arg {corrections}} work on principal components.",
        i = "Give {.arg input.pcs} a number, or use {.code recipe = \"paper\"}."
      ), call = call)
    }
    settings[corrections] <- FALSE
  }
  if (identical(settings$contrast.weight + settings$reconstruction.weight == 0, TRUE)) {
    cli::cli_abort(c(
      "The network has nothing to learn from.",
      i = "Keep {.arg contrast.weight} or {.arg reconstruction.weight} above zero."
    ), call = call)
  }
  settings
}

# An optional setting that a stored fit is too old to have is `NULL`.
pick_settings <- function(settings, names) stats::setNames(settings[names], names)
