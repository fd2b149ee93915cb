#' Find domains again, without training
#'
#' Clusters the embedding of an earlier fit. The pSM is left as it is.
#'
#' @inheritParams RunSpaceFlow
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()]. If it has been subset, the cells that are left are
#'   clustered.
#' @param cluster.name String: the column to write, with the confidence in `<cluster.name>_confidence`. `NULL`
#'   replaces the fit's own domains.
#' @param ... Named [settings]: `cluster.method`, `domain.neighbors`, `n.pcs` or `n.starts`. They default to the
#'   fit's.
#' @param reduction String: the `reduction.name` of the fit to use. `NULL` takes the latest.
#' @param seed Whole number. `NULL` takes the fit's.
#' @returns The object, with the new domains.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, epochs = 100, threads = 2)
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
  settings <- ask_for_domains(settings, n.domains, resolution, list(...), length(fit$cells), call)
  found <- analyse(fit, settings, domains = TRUE, roots = NULL, threads, verbose, call)
  write_results(object, add_domains(fit, found$domains, settings, cluster.name), call)
}

max_domains <- 1000

named_columns <- function(cluster.name) paste0(cluster.name, c("", "_confidence"))

ask_for_domains <- function(settings, n.domains, resolution, given, cells, call) {
  check(n.domains, optional(whole_number(1, max_domains)), call = call)
  check(resolution, optional(positive_number()), call = call)
  if (!is.null(n.domains) && !is.null(resolution)) {
    cli::cli_abort("Give {.arg n.domains} or {.arg resolution}, not both.", call = call)
  }
  if (is.null(n.domains) && !identical(given$cluster.method %||% "leiden", "leiden")) {
    cli::cli_abort("{.code cluster.method = \"{given$cluster.method}\"} needs {.arg n.domains}.", call = call)
  }
  if (isTRUE(n.domains > cells)) {
    cli::cli_abort(c(
      "{.arg n.domains} is {big(n.domains)}, but there are only {big(cells)} cells.",
      i = "Ask for fewer domains."
    ), call = call)
  }
  override(settings, list(n.domains = n.domains, resolution = resolution %||% default_resolution))
}

add_domains <- function(fit, found, settings, cluster.name = NULL) {
  count <- max(found$labels)
  if (isTRUE(count < settings$n.domains)) {
    cli::cli_warn("Found {count} domain{?s}, not {settings$n.domains}: the embedding has no more distinct groups.")
  }
  columns <- list(domain = factor(found$labels, seq_len(count)), confidence = found$confidence)
  if (is.null(cluster.name)) {
    fit$columns <- override(fit$columns, columns)
    if (is.null(settings$n.domains)) settings$cluster.method <- "leiden"
    fit$record$domains <- c(settings[c("n.domains", domain_settings, "seed")], list(resolution = found$resolution))
  } else {
    fit$named_columns <- stats::setNames(columns, named_columns(cluster.name))
  }
  fit
}
