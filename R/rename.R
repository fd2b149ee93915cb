#' Name or merge domains
#'
#' Gives the fit's domains new names, which every later step and plot then uses. Domains that get the same name are
#' merged. The confidence and the pSM are left as they are, and [FindDomains()] starts again from numbers.
#'
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()].
#' @param names Character vector of new names. Name it by the current names to change only those, as in
#'   `c("3" = "Tumour")`; without names, it needs one for each domain, in order.
#' @param ... Must be empty.
#' @returns The object, with its domains renamed.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' fit <- RenameDomains(fit, c("1" = "Cortex", "2" = "Cortex", "3" = "White matter"))
#' table(fit$domain)
#' @export
RenameDomains <- function(object, names, ..., reduction = NULL) {
  call <- environment()
  rlang::check_required(names)
  rlang::check_dots_empty()
  check(names, rule("a character vector without missing or empty names", function(x) {
    is.character(x) && length(x) > 0 && !anyNA(x) && all(nzchar(trimws(x)))
  }))
  fit <- read_fit(object, reduction, call)
  domains <- as.factor(read_column(object, fit, column_name(object, fit$name, "domain"), call))
  by_number <- original_names(fit, levels(domains), call)
  old <- names(names) %||% levels(domains)
  if (length(old) != length(names)) {
    cli::cli_abort(c(
      "{.arg names} has {length(names)} name{?s} for {length(old)} domain{?s}.",
      i = "Give one for each, or say which to change, as in {.code c(\"3\" = \"Tumour\")}."
    ))
  }
  is_wrong <- !old %in% by_number | duplicated(old)
  if (any(is_wrong)) {
    cli::cli_abort(c(
      "{.arg names} renames {.val {old[is_wrong]}}, which {?is/are} not among the domains or given twice.",
      i = "Write {.code c(old = \"new\")}. The domains are {.val {unique(by_number)}}."
    ))
  }
  renamed <- function(current) ifelse(current %in% old, unname(names)[match(current, old)], current)
  levels(domains) <- renamed(levels(domains))
  fit$columns$domain <- domains
  fit$record$domains$names <- renamed(by_number)
  write_results(object, fit, call)
}

# The current name of each domain, by its original number. A subset object may have lost some `levels`.
original_names <- function(fit, levels, call) {
  recorded <- fit$record$domains[["names"]]
  numbers <- match(levels, seq_len(max_domains))
  known <- recorded %||% as.character(seq_len(max(numbers, fit$record$domains[["n.domains"]], 0, na.rm = TRUE)))
  if (!all(levels %in% known)) {
    cli::cli_abort(c(
      "The column of domains was edited: the fit has no domain {.val {setdiff(levels, known)[1]}}.",
      i = "Restore it with {.fn FindDomains}, and then rename."
    ), call = call)
  }
  known
}
