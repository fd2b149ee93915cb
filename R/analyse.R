# The core's steps after training, which run side by side: the domains, and the pSM.

# Gives, for each of `parts` (rows of the embedding), its `rows`, its `domains` if they are wanted, and its `psm` if
# there are `roots`. A part without one of the roots finds its own, and a part without rows gives `NULL`.
analyse <- function(fit, parts, settings, wants_domains, roots, context) {
  steps <- core_fields(settings, "n.pcs", "sample.size", "seed")
  if (length(roots) > 0) steps$psm <- core_fields(settings, "psm.neighbors", "psm.stretch")
  if (wants_domains) {
    steps$domains <- core_fields(settings, "n.domains", "resolution", "cluster.method", "n.starts", "domain.neighbors")
  }
  needs_positions <- wants_domains && settings$cluster.method == "consensus"
  positions <- if (needs_positions) require_positions(fit, context$call) else fit$positions
  lapply(parts, function(rows) {
    if (length(rows) == 0) {
      return(NULL)
    }
    is_whole <- length(rows) == length(fit$cells)
    cells <- take_rows(positions, rows)
    own_roots <- if (is_whole) roots else which(rows %in% roots)
    if (length(own_roots) == 0) own_roots <- seq_along(rows)
    surroundings <- if (needs_positions) {
      list(
        positions = core_positions(cbind(cells$x, cells$y, cells$z), cells$sample, fitted_batches(cells)),
        states = cells$states, graph = core_graph(settings)
      )
    }
    embedding <- if (is_whole) fit$embedding else fit$embedding[rows, , drop = FALSE]
    own_roots <- as.integer(prefer_grounded(own_roots, cells$grounded))
    job <- .Call(wrap__start_analysis, embedding, surroundings, own_roots, steps, context$threads)
    c(await(job, context), list(rows = rows, root.candidates = length(own_roots)))
  })
}

# A cell without counts or neighbours is remote in the embedding, but it is no end of the tissue.
prefer_grounded <- function(roots, grounded) if (any(grounded[roots])) roots[grounded[roots]] else roots

# Formats 1 and 2 kept no batches, which were the samples unless `batch.by` was given.
fitted_batches <- function(positions) positions[["batch"]] %||% positions[["sample"]]
