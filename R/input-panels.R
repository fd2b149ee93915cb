# Samples that measured different genes.

# At most `limit` of `cells`, from all over them.
thin_out <- function(cells, limit) cells[unique(round(seq(1, length(cells), length.out = min(limit, length(cells)))))]

# In how many of `cells` each gene is seen.
detections <- function(counts, cells, call) {
  if (!is_in_memory(counts)) {
    return(detections(read_columns(counts, cells, call), seq_along(cells), call))
  }
  entries <- sequence(counts@p[cells + 1L] - counts@p[cells], from = counts@p[cells] + 1L)
  tabulate(counts@i[entries[counts@x[entries] > 0]] + 1L, nrow(counts))
}

# A sample has another panel if it wholly lacks many genes that it should have shown in many cells.
is_other_panel <- function(absent, expected) sum(absent) >= max(3, 0.05 * sum(expected))

# Joining sections with different panels fills the unmeasured genes with zeros, and the domains would then be the
# sections.
keep_shared_panel <- function(dataset, context) {
  sample <- dataset$sample
  if (nlevels(sample) < 2) {
    return(dataset)
  }
  groups <- lapply(split(seq_along(sample), sample), thin_out, 5000)
  rates <- lapply(groups, function(cells) detections(dataset$counts, cells, context$call) / length(cells))
  lowest_rate <- do.call(pmin, unname(lapply(rates, function(rate) replace(rate, rate == 0, Inf))))
  unmeasured <- Reduce(`|`, Map(function(rate, size) {
    expected <- is.finite(lowest_rate) & lowest_rate * size >= 20
    absent <- expected & rate == 0
    absent & is_other_panel(absent, expected)
  }, rates, lengths(groups)))
  if (!any(unmeasured) || all(unmeasured | !is.finite(lowest_rate))) {
    return(dataset)
  }
  note(context, "unshared_genes", "Leaving out {big(sum(unmeasured))} genes that some samples did not measure.")
  dataset$counts <- dataset$counts[!unmeasured, , drop = FALSE]
  dataset[c("genes", "symbols")] <- lapply(dataset[c("genes", "symbols")], `[`, !unmeasured)
  dataset
}
