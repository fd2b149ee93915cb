# Estimates of the memory that a step needs above the object. They are upper bounds: their factors count the copies that
# are alive at the peak, and `docs/benchmarks.md` sets them beside measurements.

# Refuses a fit that would need more than `max.memory` gigabytes.
check_memory <- function(dataset, settings, max.memory, context) {
  remedy <- "Otherwise use the default recipe, a smaller {.arg sample.size} or {.arg n.dims}, or fewer cells."
  check_bytes(estimate_bytes(dataset, settings, context$call), context, remedy, max.memory)
}

# The later steps have no argument for the limit.
check_bytes <- function(bytes, context, remedy, max.memory = getOption("SpaceFlowR.max.memory", 16)) {
  call <- context$call
  check(max.memory, either(positive_number(), rule("Inf", function(x) identical(x, Inf))), call = call)
  needed <- signif(bytes / 1e9, 2)
  if (needed > max.memory) {
    cli::cli_abort(c(
      "This needs about {needed} GB of memory, and {.arg max.memory} is {max.memory}.",
      i = "If the machine has that much, raise it, as with {.code options(SpaceFlowR.max.memory = {ceiling(needed)})}.",
      i = remedy
    ), call = call)
  }
  if (needed >= 1) say(context, "This needs about {needed} GB of memory.")
}

# The factors count the copies that are alive at the peak; `docs/benchmarks.md` sets them beside measurements.
estimate_bytes <- function(dataset, settings, call) {
  cells <- length(dataset$cells)
  # A sample's tiles have borders.
  learnt <- min(cells, 2 * (settings$sample.size %||% Inf))
  values <- if (is_in_memory(dataset$counts)) {
    length(dataset$counts@x) / cells
  } else {
    mean(diff(read_columns(dataset$counts, seq_len(min(cells, 200)), call)@p))
  }
  input <- if (is.null(settings$input.pcs)) 16 * min(values, settings$n.features) else 4 * settings$input.pcs
  each_cell <- 200 + 30 * settings$k + input + 20 * settings$n.dims + 12 * (settings$n.domains %||% 10)
  each_learnt <- 32 * values + 80 * settings$n.dims + 40 * settings$domain.neighbors
  1e8 + cells * each_cell + learnt * each_learnt
}
