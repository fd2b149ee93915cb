# Runs the core's steps after training: the domains if asked, and the pSM if there are `roots`. Gives a list with the
# `rows`, `domains` and `psm` of each part that was fitted on its own.
analyse <- function(fit, positions, settings, domains, roots, threads, verbose, call) {
  steps <- core_fields(settings, "n.pcs", "sample.size", "seed")
  if (length(roots) > 0) steps$psm <- core_fields(settings, "psm.neighbors", "psm.stretch")
  if (domains) {
    settings$cluster.method <- domain_method(settings)
    steps$domains <- core_fields(settings, "n.domains", "resolution", "cluster.method", "n.starts", "domain.neighbors")
  }
  lapply(fitted_parts(fit, positions), function(rows) {
    is_whole <- length(rows) == length(fit$cells)
    cells <- if (is_whole) positions else lapply(positions, `[`, rows)
    # A root that was asked for lies in one part; the others find their own.
    own <- if (is_whole) roots else which(rows %in% roots)
    if (length(own) == 0) own <- seq_along(rows)
    place <- if (domains && settings$cluster.method == "consensus") {
      require_positions(positions, call)
      list(
        coords = cbind(cells$x, cells$y, cells$z), sample = as.integer(cells$sample), states = cells$states,
        graph = core_graph(settings)
      )
    }
    embedding <- if (is_whole) fit$embedding else fit$embedding[rows, , drop = FALSE]
    own <- as.integer(prefer_grounded(own, cells$grounded))
    job <- .Call(wrap__start_analysis, embedding, place, own, steps, threads)
    c(await(job, verbose, call), list(rows = rows))
  })
}

# The rows of each part that was fitted on its own, named by sample if there are several fits.
fitted_parts <- function(fit, positions) {
  rows <- seq_along(fit$cells)
  if (is.null(fit$record[["sections"]])) list(rows) else split(rows, positions$sample, drop = TRUE)
}
