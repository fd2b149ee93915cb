#' Compute the pseudo-spatiotemporal map again, without training
#'
#' Orders the cells of an earlier fit by diffusion pseudotime from a root. The domains are left as they are.
#'
#' @inheritParams FindDomains
#' @inheritParams RunSpaceFlow
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()]. If it has been subset, the cells that are left are
#'   ordered.
#' @param root.domain String or number: the domain where the map starts, at its cell that is farthest from all
#'   others in the embedding. Give this or `root.cell`, not both.
#' @param ... Named [settings]: `psm.neighbors`, `psm.stretch`, `n.pcs` or `sample.size`. They default to the fit's.
#' @returns The object, with the new pSM: 0 at the root and 1 at the far end.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' fit <- RunPSM(fit, root.cell = which.min(tissue$gradient), threads = 2)
#' cor(fit$psm, tissue$gradient)
#' @export
RunPSM <- function(object, root.cell = NULL, root.domain = NULL, ...,
                   reduction = NULL, threads = NULL, verbose = TRUE) {
  call <- environment()
  check_running(threads, verbose, call)
  if (!is.null(root.cell) && !is.null(root.domain)) {
    cli::cli_abort("Give {.arg root.cell} or {.arg root.domain}, not both.")
  }
  fit <- read_fit(object, reduction, call)
  settings <- apply_settings(fit$record$model$settings, list(...), psm_settings, call)
  roots <- if (is.null(root.domain)) {
    root_candidates(root.cell, fit$cells, cell_names(object), call)
  } else {
    domains <- factor(read_column(object, fit, column_name(object, fit$name, "domain"), call))
    if (is.atomic(root.domain)) root.domain <- as.character(root.domain)
    which(domains == check(root.domain, one_of(levels(domains))))
  }
  found <- analyse(fit, stored_positions(object, fit), settings, domains = FALSE, roots, threads, verbose, call)
  write_results(object, add_psm(fit, found, settings), call)
}

# The rows of the embedding that may be the root. `cells` gives each row's index in the object.
root_candidates <- function(root.cell, cells, names, call) {
  check(root.cell, optional(either(string(), whole_number(1))), call = call)
  if (is.null(root.cell)) {
    return(seq_along(cells))
  }
  rows <- which(cells %in% if (is.character(root.cell)) which(names == root.cell) else root.cell)
  if (length(rows) != 1) {
    cli::cli_abort(c(
      "{.arg root.cell} is {.val {root.cell}}, which matches {cli::no(length(rows))} cell{?s} of the fit.",
      i = "Give the name or the column index of one cell on the tissue."
    ), call = call)
  }
  rows
}

# A cell without counts or neighbours is remote in the embedding, but it is no end of the tissue.
prefer_grounded <- function(roots, grounded) if (any(grounded[roots])) roots[grounded[roots]] else roots

# `found` is from `analyse()`.
add_psm <- function(fit, found, settings) {
  fit$columns$psm <- numeric(length(fit$cells))
  for (part in found) fit$columns$psm[part$rows] <- part$psm$values
  roots <- vapply(found, function(part) part$rows[part$psm$root], 0L, USE.NAMES = FALSE)
  root.cell <- (rownames(fit$embedding) %||% fit$cells)[roots]
  fit$record$trajectory <- c(pick_settings(settings, psm_settings), list(root.cell = root.cell))
  fit
}
