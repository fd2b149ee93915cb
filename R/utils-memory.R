# Estimates of the memory that a step needs above the object. They are upper bounds: their factors count the copies that
# are alive at the peak, and `docs/benchmarks.md` sets them beside measurements.

# R's own heap and the threads' buffers.
base_bytes <- 8e7

# Refuses a step that would need more than the context's limit. `remedy` says what else would help.
check_bytes <- function(bytes, context, remedy = "Otherwise subset the cells.") {
  limit <- context$max.memory %||% getOption("SpaceFlowR.max.memory", 16)
  check(limit, either(positive_number(), rule("Inf", function(x) identical(x, Inf))), "max.memory", context$call)
  needed <- signif((base_bytes + bytes) / 1e9, 2)
  if (needed > limit) {
    cli::cli_abort(c(
      "This needs about {needed} GB of memory, and {.arg max.memory} is {limit}.",
      i = "If the machine has that much, raise it with {.code options(SpaceFlowR.max.memory = {ceiling(needed)})}.",
      i = remedy
    ), class = "spaceflow_memory_limit", gigabytes = needed, call = context$call)
  }
  invisible(needed)
}

# For a fit or a prediction.
check_memory <- function(dataset, settings, context) {
  remedy <- "Otherwise use the default recipe, a smaller {.arg sample.size} or {.arg n.dims}, or fewer cells."
  needed <- check_bytes(fit_bytes(dataset, settings, context$call), context, remedy)
  if (needed >= 1) say(context, "This needs about {needed} GB of memory.")
}

fit_bytes <- function(dataset, settings, call) {
  cells <- length(dataset$cells)
  # A sample's tiles have borders.
  learnt <- min(cells, 2 * (settings$sample.size %||% Inf))
  values <- if (is_in_memory(dataset$counts)) {
    length(dataset$counts@x) / cells
  } else {
    mean(diff(read_columns(dataset$counts, seq_len(min(cells, 200)), call)@p))
  }
  input <- if (is.null(settings$input.pcs)) 16 * min(values, settings$n.features) else 4 * settings$input.pcs
  training <- cells *
    (200 + 20 * settings$k + input + 8 * settings$n.dims) +
    learnt * (40 * values + 80 * settings$n.dims)
  # The embedding is kept while it is analysed, and the allocator keeps some of what training freed.
  analysis <- cells * 8 * settings$n.dims + analysis_bytes(cells, settings)
  max(training, analysis) + min(training, analysis) / 5
}

# The domains and the pSM. Where their number is to be chosen, this allows for 25 domains.
analysis_bytes <- function(cells, settings) {
  domains <- settings$n.domains %||% 25
  sampled <- min(cells, 1.1 * (settings$sample.size %||% Inf))
  memberships <- min(settings$n.starts * domains, 3000)
  each_cell <- 300 + 20 * settings$k + 4 * settings$n.dims + 16 * domains
  cells * each_cell + sampled * (16 * memberships + 20 * settings$n.dims + 40 * settings$domain.neighbors)
}

# Tests of a core's `selection` of genes in some `groups`. A test has a dozen numbers, which R copies as it sorts them.
check_test_memory <- function(selection, groups, context) {
  values <- length(selection$counts@x) / ncol(selection$counts) * length(selection$cells)
  bytes <- 16 * values + 150 * length(selection$cells) + 600 * length(selection$genes) * groups
  check_bytes(bytes, context, "Otherwise test fewer groups, or name fewer {.arg features}.")
}

# Steps that hold the cells' places and their graph. `neighbours` is the mean number of those.
check_graph_memory <- function(dataset, context, neighbours = 6) {
  check_bytes(length(dataset$sample) * (450 + 30 * neighbours), context)
}
