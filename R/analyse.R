# The core's steps after training, which run side by side: the domains, and the pSM.

# Gives, for each of `parts` (rows of the embedding), its `rows`, its `domains` if they are wanted, and its `psm` if
# there are `roots`. A part without one of the roots finds its own, and a part without rows gives `NULL`.
analyse <- function(fit, parts, settings, wants_domains, roots, context, handover = NULL) {
  bytes <- analysis_bytes(max(lengths(parts)), if (wants_domains) settings else override(settings, list(n.domains = 0)))
  check_bytes(bytes, context, "Otherwise ask for fewer domains, or subset the cells.")
  steps <- core_fields(settings, "n.pcs", "sample.size", "seed")
  if (length(roots) > 0) steps$psm <- core_fields(settings, "psm.neighbors", "psm.dims", "psm.stretch")
  if (wants_domains) {
    steps$domains <- core_fields(settings, "n.domains", "resolution", "cluster.method", "n.starts", "domain.neighbors")
  }
  needs_positions <- (wants_domains && settings$cluster.method == "consensus") || isTRUE(fit$record[["is.pooled"]])
  positions <- if (needs_positions) require_positions(fit, context$call) else fit$positions
  Map(function(rows, part) {
    if (length(rows) == 0) {
      return(NULL)
    }
    is_flat <- lacks_structure(part) && isTRUE(settings$needs.structure)
    if (is_flat && wants_domains && is.null(settings$n.domains) && !settings$by.resolution) {
      steps$domains[c("n_domains", "cluster_method", "n_starts")] <- list(1, "kmeans", 1)
    }
    is_whole <- length(rows) == length(fit$cells)
    cells <- take_rows(positions, rows)
    own_roots <- if (is_whole) roots else which(rows %in% roots)
    if (length(own_roots) == 0) own_roots <- seq_along(rows)
    surroundings <- if (needs_positions) {
      list(
        positions = core_positions(cbind(cells$x, cells$y, cells$z), cells$sample, fitted_batches(cells)),
        states = cells[["states"]], graph = core_graph(settings), pooling = core_pooling(cells)
      )
    }
    embedding <- if (is_whole) handover %||% fit$embedding else fit$embedding[rows, , drop = FALSE]
    own_roots <- as.integer(prefer_grounded(own_roots, cells$grounded))
    # R does not see what the core needs, and would keep its own garbage beside that.
    if (length(rows) > 2e6) gc()
    job <- .Call(wrap__start_analysis, embedding, surroundings, own_roots, steps, context$threads)
    analysis <- c(await(job, context), list(rows = rows, root.candidates = length(own_roots)))
    if (is_flat) without_findings(analysis) else analysis
  }, parts, fit$record$parts)
}

# The pools that are left among the `cells` of a part, numbered anew. Pools of different sections may share a number.
core_pooling <- function(cells) {
  if (any(cells[["pool"]] > 0)) {
    key <- as.numeric(cells$pool) * nlevels(cells$sample) + as.integer(cells$sample)
    key[cells$pool == 0] <- -which(cells$pool == 0)
    list(pool = match(key, unique(key)), states = cells$pool.states)
  }
}

# Smoothed noise has patches and gradients too, and they must not look real.
without_findings <- function(analysis) {
  if (!is.null(analysis$psm)) analysis$psm$values[] <- 0
  if (max(analysis$domains$labels, 0) > 1) analysis$domains$confidence[] <- 0
  analysis
}

# `outcome` says what the step made of it.
doubt_structure <- function(context, outcome) {
  doubt(context, "no_structure", paste(
    "Found no spatial structure: near cells are no more alike than distant ones.", outcome,
    "Check that {.arg coords} belong to these cells."
  ))
}

# A cell without counts or neighbours is remote in the embedding, but it is no end of the tissue.
prefer_grounded <- function(roots, grounded) if (any(grounded[roots])) roots[grounded[roots]] else roots

# Formats 1 and 2 kept no batches, which were the samples unless `batch.by` was given.
fitted_batches <- function(positions) positions[["batch"]] %||% positions[["sample"]]
