#' Name or merge domains
#'
#' Gives the fit's domains new names, which every later step and plot then uses. Domains that get the same name are
#' merged. The confidence and the pSM are left as they are, and [FindDomains()] starts again from numbers. Results
#' that were found earlier are plotted under the new names, unless their domains have been merged.
#'
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()].
#' @param names Character vector of new names. Name it by the current names to change only those, as in
#'   `c("3" = "Tumour")`; without names, it needs one for each domain, in order.
#' @param ... Must be empty.
#' @param group.by String: the `cluster.name` of the domains to use. `NULL` takes the fit's own.
#' @returns The object, with its domains renamed.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' fit <- RenameDomains(fit, c("1" = "Cortex", "2" = "Cortex", "3" = "White matter"))
#' table(fit$domain)
#' @export
RenameDomains <- function(object, names, ..., group.by = NULL, reduction = NULL) {
  call <- environment()
  rlang::check_required(names)
  rlang::check_dots_empty()
  check(names, rule("a character vector without missing or empty names", function(x) {
    is.character(x) && length(x) > 0 && !anyNA(x) && all(nzchar(trimws(x)))
  }))
  fit <- read_fit(object, reduction, call, group.by)
  column <- clustering_column(fit, group.by, call)
  fit <- rename_domains(fit, column, as.factor(read_column(object, fit, column, call)), names, call)
  params <- list(names = unname(fit$record$clusterings[[column]]$names), group.by = column)
  write_fit(object, fit, "RenameDomains", params, call)
}

# `domains` are the labels in `column`. In a subset object, they may lack some of the clustering's names.
rename_domains <- function(fit, column, domains, names, call) {
  current <- fit$record$clusterings[[column]]$names
  if (!all(levels(domains) %in% current)) {
    cli::cli_abort(c(
      "The column of domains was edited: the fit has no domain {.val {setdiff(levels(domains), current)[1]}}.",
      i = "Restore it with {.fn FindDomains}, and then rename."
    ), call = call)
  }
  old <- names(names) %||% levels(domains)
  if (length(old) != length(names)) {
    cli::cli_abort(c(
      "{.arg names} has {length(names)} name{?s} for {length(old)} domain{?s}.",
      i = "Give one for each, or say which to change, as in {.code c(\"3\" = \"Tumour\")}."
    ), call = call)
  }
  is_wrong <- !old %in% current | duplicated(old)
  if (any(is_wrong)) {
    cli::cli_abort(c(
      "{.arg names} renames {.val {old[is_wrong]}}, which {?is/are} not among the domains or given twice.",
      i = "Write {.code c(old = \"new\")}. The domains are {.val {unique(current)}}."
    ), call = call)
  }
  renamed <- function(labels) replace(labels, labels %in% old, names[match(labels[labels %in% old], old)])
  levels(domains) <- renamed(levels(domains))
  fit$results[[column]] <- domains
  fit$record$clusterings[[column]]$names <- renamed(current)
  fit
}
