#' What a fit assumed, and what it found
#'
#' Every fit keeps its diagnostics, whether or not they were shown. Those of the domains and the pSM are replaced when
#' [FindDomains()] or [RunPSM()] finds them again.
#'
#' A finding that puts the result in doubt is also an R warning, which `verbose = FALSE` does not hide. Its classes are
#' `spaceflow_warning` and `spaceflow_` followed by its code, so that
#' `suppressWarnings(..., classes = "spaceflow_domains_mirror_batches")` silences one kind.
#'
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()], [RunStDGCC()] or [PredictDomains()].
#' @param ... Must be empty.
#' @returns A data frame of text, in the order of the steps:
#'
#' | Column | Meaning |
#' |---|---|
#' | `step` | `input`, `features`, `integration`, `training`, `prediction`, `psm` or `domains` |
#' | `sample` | The sample or batch that it is about, or `NA` for the whole fit |
#' | `level` | `note`, or `warning` if it puts the result in doubt |
#' | `code` | A short name for its kind, to filter on |
#' | `message` | The diagnostic in words |
#'
#' The `step` of a clustering with a `cluster.name` ends in that name, as in `domains (fine)`.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2, verbose = FALSE)
#' GetDiagnostics(fit)
#' @export
GetDiagnostics <- function(object, ..., reduction = NULL) {
  rlang::check_dots_empty()
  record <- read_fit(object, reduction, environment())$record
  owners <- c(list(record), lapply(record$parts, `[[`, "trajectory"), record$clusterings)
  bind_rows(lapply(owners, `[[`, "diagnostics"), like = no_diagnostics())
}
