#' Compare two sets of domains
#'
#' @param a,b Vectors or factors of labels for the same cells. If both have names, they are matched by name. A cell
#'   with `NA` in either is left out.
#' @returns A data frame with one row: `ARI`, the adjusted Rand index (1 for the same grouping, near 0 by chance),
#'   and `NMI`, the mutual information over the mean of the two entropies (from 0 to 1).
#' @examples
#' CompareDomains(c(1, 1, 2, 2, 3), c("a", "a", "b", "b", "b"))
#' @export
CompareDomains <- function(a, b) {
  labels <- rule("a vector of labels", function(x) is.atomic(x) && length(x) > 0 && is.null(dim(x)))
  check(a, labels)
  check(b, labels)
  if (length(a) != length(b)) {
    cli::cli_abort("{.arg a} has {big(length(a))} labels and {.arg b} has {big(length(b))}; they must have as many.")
  }
  if (!is.null(names(a)) && !is.null(names(b)) && !identical(names(a), names(b))) {
    if (anyDuplicated(names(a)) || !setequal(names(a), names(b))) {
      cli::cli_abort(c("{.arg a} and {.arg b} name different cells.", i = "Remove the names to compare by position."))
    }
    b <- b[match(names(a), names(b))]
  }
  labelled <- !is.na(a) & !is.na(b)
  n <- sum(labelled)
  if (n == 0) cli::cli_abort("No cell has a label in both {.arg a} and {.arg b}.")

  codes <- function(x) match(x, unique(x))
  a <- codes(a[labelled])
  b <- codes(b[labelled])
  sizes <- lapply(list(a = a, b = b, joint = codes(a + (b - 1) * max(a))), tabulate)
  if (all(lengths(sizes) == length(sizes$joint))) {
    # The same grouping; the formulas give 0 / 0 if it is a trivial one.
    return(data.frame(ARI = 1, NMI = 1))
  }
  pairs <- lapply(sizes, function(size) sum(choose(size, 2)))
  entropy <- lapply(sizes, function(size) -sum(size / n * log(size / n)))
  expected <- pairs$a * pairs$b / choose(n, 2)
  data.frame(
    ARI = (pairs$joint - expected) / ((pairs$a + pairs$b) / 2 - expected),
    NMI = max(0, 2 - 2 * entropy$joint / (entropy$a + entropy$b))
  )
}
