#' Find domains again, without training
#'
#' Clusters the embedding of an earlier fit. The pSM is left as it is.
#'
#' @inheritParams RunSpaceFlow
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()]. If it has been subset, the cells that are left are
#'   clustered.
#' @param cluster.name String: the column to write, with the confidence in `<cluster.name>_confidence`. `NULL`
#'   replaces the fit's own domains.
#' @param ... Named [settings]: `cluster.method`, `domain.neighbors`, `n.pcs`, `n.starts`, `numbering` or
#'   `sample.size`. They default to the fit's.
#' @param reduction String: the `reduction.name` of the fit to use. `NULL` takes the latest.
#' @param seed Whole number. `NULL` takes the fit's.
#' @returns The object, with the new domains.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2)
#' fit <- FindDomains(fit, n.domains = 5, threads = 2)
#' table(fit$domain)
#' @export
FindDomains <- function(object, n.domains = NULL, resolution = NULL, cluster.name = NULL, ...,
                        reduction = NULL, seed = NULL, threads = NULL, verbose = TRUE) {
  call <- environment()
  check(cluster.name, optional(string()))
  check(seed, optional(any_seed()))
  check_running(threads, verbose, call)
  fit <- read_fit(object, reduction, call)
  if (!is.null(cluster.name) && any(named_columns(cluster.name) %in% reserved_columns(object, fit))) {
    cli::cli_abort(c("{.val {cluster.name}} would overwrite part of the fit.", i = "Change {.arg cluster.name}."))
  }
  settings <- apply_settings(fit$record$model$settings, list(...), domain_settings, call)
  settings$seed <- seed %||% settings$seed
  positions <- stored_positions(object, fit)
  settings <- ask_for_domains(settings, n.domains, resolution, list(...), fitted_parts(fit, positions), call)
  found <- analyse(fit, positions, settings, domains = TRUE, roots = NULL, threads, verbose, call)
  psm <- cell_table(object)[[column_name(object, fit$name, "psm")]][fit$cells]
  write_results(object, add_domains(fit, found, settings, cluster.name, psm, verbose), call)
}

max_domains <- 1000

named_columns <- function(cluster.name) paste0(cluster.name, c("", "_confidence"))

# `parts` lists the cells of each part that is clustered on its own.
ask_for_domains <- function(settings, n.domains, resolution, given, parts, call) {
  check(n.domains, optional(whole_number(1, max_domains)), call = call)
  check(resolution, optional(positive_number()), call = call)
  if (!is.null(n.domains) && !is.null(resolution)) {
    cli::cli_abort("Give {.arg n.domains} or {.arg resolution}, not both.", call = call)
  }
  if (is.null(n.domains) && isTRUE(given$cluster.method %in% c("kmeans", "mixture"))) {
    cli::cli_abort("{.code cluster.method = \"{given$cluster.method}\"} needs {.arg n.domains}.", call = call)
  }
  if (!is.null(resolution) && identical(given$cluster.method, "consensus")) {
    cli::cli_abort(c("The consensus has no {.arg resolution}.", i = "Give {.arg n.domains} instead."), call = call)
  }
  cells <- min(lengths(parts))
  if (cells < max(n.domains, 2)) {
    where <- if (length(parts) > 1) " in the sample {.val {names(parts)[which.min(lengths(parts))]}}"
    cli::cli_abort(c(
      paste0("Cannot find {big(max(n.domains, 2))} domains in only {cells} cell{?s}", where, "."),
      i = "Lower {.arg n.domains}, or fit more cells together."
    ), call = call)
  }
  override(settings, list(
    n.domains = n.domains, resolution = resolution %||% default_resolution, by.resolution = !is.null(resolution)
  ))
}

# The method that will find the domains that were asked for.
domain_method <- function(settings) {
  can_choose <- settings$cluster.method == "consensus" && !settings$by.resolution
  if (is.null(settings$n.domains) && !can_choose) "leiden" else settings$cluster.method
}

# `found` is from `analyse()`. The domains of separate fits are named after their sample.
add_domains <- function(fit, found, settings, cluster.name = NULL, psm = fit$columns$psm, verbose) {
  labels <- integer(length(fit$cells))
  confidence <- numeric(length(fit$cells))
  names <- character()
  for (index in seq_along(found)) {
    part <- found[[index]]
    count <- max(part$domains$labels)
    if (isTRUE(count < settings$n.domains)) {
      cli::cli_warn("Found {count} domain{?s}, not {settings$n.domains}: the embedding has no more distinct groups.")
    }
    own <- part$domains$labels
    if (settings$numbering == "psm" && is.numeric(psm)) own <- along_psm(own, psm[part$rows])
    labels[part$rows] <- own + length(names)
    confidence[part$rows] <- part$domains$confidence
    names <- c(names, paste0(sprintf("%s_", names(found)[index]), seq_len(count)))
  }
  evidence <- evidence_table(found)
  if (!is.null(evidence)) {
    note(verbose, "Chose {length(names)} domain{?s} from the data; see {.fn PlotDomainNumber} and {.arg n.domains}.")
  }
  columns <- list(domain = new_factor(labels, names), confidence = confidence)
  fit$has_new_domains <- TRUE
  if (is.null(cluster.name)) {
    fit$columns <- override(fit$columns, columns)
    settings$cluster.method <- domain_method(settings)
    resolution <- unlist(lapply(found, function(part) part$domains$resolution))
    fit$record$domains <- c(
      settings[c("n.domains", domain_settings, "seed")],
      list(resolution = resolution, names = names, evidence = evidence)
    )
  } else {
    fit$named_columns <- stats::setNames(columns, named_columns(cluster.name))
  }
  fit
}

along_psm <- function(labels, psm) {
  rank(as.vector(rowsum(psm, labels)) / tabulate(labels), ties.method = "first")[labels]
}

# The score of each number of domains, in each part whose number was chosen.
evidence_table <- function(found) {
  tables <- lapply(seq_along(found), function(index) {
    scores <- found[[index]]$domains$evidence
    if (!is.null(scores)) {
      numbers <- seq_along(scores)
      chosen <- numbers == max(found[[index]]$domains$labels)
      data.frame(sample = names(found)[index] %||% "all", n.domains = numbers, score = scores, chosen = chosen)
    }
  })
  do.call(rbind, tables)
}

# Batches can differ by more than a shift, as the tumours of different patients do.
note_unshared <- function(domains, batches, verbose) {
  cells <- as.matrix(Matrix::crossprod(membership(domains, nlevels(domains)), membership(batches, nlevels(batches))))
  # From other batches than its main one, a private domain has under a fifth of the cells expected by chance.
  main <- max.col(cells, "first")
  others <- rowSums(cells) - cells[cbind(seq_along(main), main)]
  is_private <- others < 0.2 * rowSums(cells) * (1 - colSums(cells)[main] / sum(cells))
  if (sum(cells[is_private, ]) > 0.7 * sum(cells)) {
    note(verbose, paste(
      "Most domains lie in one batch each, so they and their markers may only tell the batches apart.",
      "{.code joint = FALSE} finds the structure within each sample."
    ))
  }
}
