#' Compute the pseudo-spatiotemporal map again, without training
#'
#' Orders the cells of an earlier fit by diffusion pseudotime from a root. Use it to start the map where biology does,
#' as in the crypts of a gut or the germinal zone of a cortex. The domains are left as they are. After a fit
#' with `joint = FALSE`, a root orders its own sample, and the other samples keep their pSM.
#'
#' @inheritParams FindDomains
#' @inheritParams RunSpaceFlow
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()]. If it has been subset, the cells that are left are
#'   ordered.
#' @param root.domain String or number: the domain where the map starts, at its cell that is farthest from all
#'   others in the embedding. Give this or `root.cell`, not both.
#' @param group.by String: the column that `root.domain` is in, such as a `cluster.name` or your own annotation. `NULL`
#'   takes the fit's domains.
#' @param ... Named [settings]: `psm.neighbors`, `psm.dims`, `psm.stretch`, `n.pcs`, `needs.structure` or
#'   `sample.size`. They default to the fit's.
#' @returns The object, with the new pSM: 0 at the root and 1 at the far end.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' fit <- RunPSM(fit, root.cell = which.min(tissue$gradient), threads = 2)
#' cor(fit$psm, tissue$gradient)
#' @export
RunPSM <- function(object, root.cell = NULL, root.domain = NULL, ..., group.by = NULL,
                   reduction = NULL, threads = NULL, verbose = TRUE) {
  context <- new_context(threads, verbose)
  call <- context$call
  check(group.by, optional(string()))
  if (!is.null(root.cell) && !is.null(root.domain)) {
    cli::cli_abort("Give {.arg root.cell} or {.arg root.domain}, not both.")
  }
  if (!is.null(group.by) && is.null(root.domain)) cli::cli_abort("{.arg group.by} needs a {.arg root.domain}.")
  fit <- read_fit(object, reduction, call, group.by)
  settings <- apply_settings(fit$record$model$settings, list(...), psm_settings, call)
  roots <- if (is.null(root.domain)) {
    root_candidates(root.cell, fit$cells, cell_names(object), call)
  } else {
    domains <- factor(read_column(object, fit, group.by %||% fit$columns[["domain"]], call))
    if (is.atomic(root.domain)) root.domain <- as.character(root.domain)
    which(domains == check(root.domain, one_of(levels(domains))))
  }
  fit <- find_psm(fit, settings, roots, cell_table(object)[[fit$columns[["psm"]]]][fit$cells], context)
  root.cells <- unlist(lapply(fit$record$parts, function(part) part$trajectory$root.cell))
  write_fit(object, fit, "RunPSM", c(pick_settings(settings, psm_settings), list(root.cell = root.cells)), call)
}

# Gives the fit with a new pSM in each part that has one of the `roots`. The other parts keep the `earlier` one.
find_psm <- function(fit, settings, roots, earlier, context) {
  if (!is.numeric(earlier)) earlier <- rep(NA_real_, length(fit$cells))
  is_root <- replace(logical(length(fit$cells)), roots, TRUE)
  parts <- lapply(part_rows(fit, context$call), function(rows) if (any(is_root[rows]) || anyNA(earlier[rows])) rows)
  for (index in which(lengths(parts) > 0 & vapply(fit$record$parts, lacks_structure, NA))) {
    doubt_structure(about(context, "psm", names(parts)[index]), "No pSM is real.")
  }
  add_psm(fit, analyse(fit, parts, settings, wants_domains = FALSE, roots, context), settings, earlier, context)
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

# `analyses` is from `analyse()`, and replaces parts of `psm`.
add_psm <- function(fit, analyses, settings, psm, context) {
  for (index in which(lengths(analyses) > 0)) {
    analysis <- analyses[[index]]
    psm[analysis$rows] <- analysis$psm$values
    root.cell <- (rownames(fit$embedding) %||% fit$cells)[analysis$rows[analysis$psm$root]]
    # The diagnostics stay with their part, which a later call may leave as it is.
    own_log <- about(new_context(call = context$call), "psm", names(analyses)[index])
    record_finding(own_log, "root", paste0(
      "The pSM starts at cell ", root.cell,
      if (analysis$root.candidates > 1) {
        paste0(", the most remote in the embedding of ", big(analysis$root.candidates), " candidates")
      }, "."
    ))
    fit$record$parts[[index]]$trajectory <- list(
      settings = pick_settings(settings, psm_settings), root.cell = root.cell,
      diagnostics = logged_diagnostics(own_log, "psm")
    )
  }
  fit$results[[fit$columns[["psm"]]]] <- psm
  fit
}
