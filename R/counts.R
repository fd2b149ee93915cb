# The names that Xenium, MERSCOPE and CosMx give to probes and codewords that measure no gene.
control_probes <- paste0(
  "^(blank[-_. ]?[0-9]|neg[-_.]?(prb|probe|control)|negative[-_. ]?[0-9]|falsecode|systemcontrol|",
  "(unassigned|deprecated)[-_.]?codeword|intergenic[-_.]region|antisense[-_.])"
)

# A checked `dgCMatrix` of the kept cells. One that needs no change is not copied.
read_counts <- function(counts, kept, verbose, call) {
  counts <- as_sparse(counts, call)
  is_control <- grepl(control_probes, rownames(counts), ignore.case = TRUE)
  if (any(is_control)) {
    note(verbose, "Leaving out {sum(is_control)} control probe{?s} (first: {.val {rownames(counts)[is_control][1]}}).")
    counts <- counts[!is_control, , drop = FALSE]
  }
  if (length(kept) < ncol(counts)) counts <- counts[, kept, drop = FALSE]
  check_values(counts, call)
  counts
}

as_sparse <- function(counts, call) {
  if (is.data.frame(counts)) counts <- as.matrix(counts)
  if (is.matrix(counts)) {
    if (!is.numeric(counts)) {
      cli::cli_abort(c(
        "The counts must be numbers, not {typeof(counts)} values.",
        i = "Gene names belong in the row names, not in a column."
      ), call = call)
    }
    counts <- unclass(counts)
  }
  if (is.matrix(counts) || methods::is(counts, "Matrix")) {
    counts <- methods::as(methods::as(methods::as(counts, "CsparseMatrix"), "generalMatrix"), "dMatrix")
  }
  rlang::try_fetch(methods::as(counts, "dgCMatrix"), error = function(error) {
    cli::cli_abort("Cannot read {.obj_type_friendly {counts}} as a sparse matrix.", parent = error, call = call)
  })
}

check_values <- function(counts, call) {
  refuse <- function(is_bad, what, remedy) {
    first <- which(is_bad)[1]
    gene <- counts@i[first] + 1L
    cell <- findInterval(first - 1, counts@p)
    gene <- rownames(counts)[gene] %||% gene
    cell <- colnames(counts)[cell] %||% cell
    cli::cli_abort(c(
      "The counts hold {what} values (first: gene {.val {gene}}, cell {.val {cell}}).",
      i = remedy
    ), call = call)
  }
  values <- counts@x
  if (anyNA(values)) refuse(is.na(values), "missing (NA)", "Replace them, or remove those genes or cells.")
  if (min(values, 0) < 0) refuse(values < 0, "negative", "Use raw counts or logged values, not scaled ones.")
  largest <- max(values, 0)
  if (largest > 1e30) refuse(values > 1e30, "infinite", "Replace them, or remove those genes or cells.")
  if (largest == 0) {
    cli::cli_abort(c("The counts are all zero.", i = "Check {.arg assay} and {.arg layer}."), call = call)
  }
}

chosen_genes <- function(features, genes, call) {
  check(features, optional(rule("gene names", function(x) is.character(x) && length(x) > 0)), call = call)
  absent <- setdiff(features, genes)
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{length(absent)} of {.arg features} {?is/are} not among the genes (first: {.val {absent[1]}}).",
      i = "Use the object's row names, and leave out control probes."
    ), call = call)
  }
  if (!is.null(features)) which(genes %in% features)
}

# Joining sections with different panels fills the unmeasured genes with zeros, and the domains would then be the
# sections. A sample has another panel if it wholly lacks many genes that it should have shown in many cells.
shared_panel <- function(counts, sample, verbose) {
  if (nlevels(sample) < 2) {
    return(counts)
  }
  groups <- split(seq_along(sample), sample)
  detections <- function(cells) {
    entries <- sequence(counts@p[cells + 1L] - counts@p[cells], from = counts@p[cells] + 1L)
    tabulate(counts@i[entries[counts@x[entries] > 0]] + 1L, nrow(counts))
  }
  rates <- lapply(groups, function(cells) detections(cells) / length(cells))
  lowest_rate <- do.call(pmin, unname(lapply(rates, function(rate) replace(rate, rate == 0, Inf))))
  unmeasured <- Reduce(`|`, Map(function(rate, size) {
    expected <- is.finite(lowest_rate) & lowest_rate * size >= 20
    absent <- expected & rate == 0
    absent & sum(absent) >= max(3, 0.05 * sum(expected))
  }, rates, lengths(groups)))
  if (!any(unmeasured) || all(unmeasured | !is.finite(lowest_rate))) {
    return(counts)
  }
  note(verbose, "Leaving out {big(sum(unmeasured))} genes that some samples did not measure; see {.arg features}.")
  counts[!unmeasured, , drop = FALSE]
}
