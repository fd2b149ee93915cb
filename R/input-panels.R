# Samples that measured different genes. Joining them fills the unmeasured genes with zeros.

# A layer with more genes than the largest targeted panels lacks only those that it did not detect.
max_panel_genes <- 7000
# A gene is expected in a sample if it should have shown in this many cells.
expected_cells <- 20

# At most `limit` of `cells`, from all over them.
thin_out <- function(cells, limit) cells[unique(round(seq(1, length(cells), length.out = min(limit, length(cells)))))]

# In how many of `cells` each gene is seen.
detections <- function(counts, cells, call) {
  if (!is_in_memory(counts)) {
    return(detections(read_columns(counts, cells, call), seq_along(cells), call))
  }
  entries <- sequence(counts@p[cells + 1L] - counts@p[cells], from = counts@p[cells] + 1L)
  tabulate(counts@i[entries[counts@x[entries] != 0]] + 1L, nrow(counts))
}

# A sample has another panel if it wholly lacks many genes that it should have shown in many cells.
is_other_panel <- function(absent, expected) sum(absent) >= max(3, 0.05 * sum(expected))

# `NULL` if all cells have one panel. Otherwise each cell's `stratum` (its sample, cut by any layers), and two genes x
# strata matrices: where a gene is `unmeasured`, and where that `is_certain` because a layer of a panel lacks it.
read_panels <- function(dataset, call) {
  layers <- dataset$layers
  stratum <- dataset$sample
  if (!is.null(layers)) stratum <- groups_of(as.integer(stratum) * (ncol(layers$lacks) + 1) + layers$of_cell)
  if (nlevels(stratum) < 2 || dataset$scale$kind == "scaled") {
    return(NULL)
  }
  cells <- lapply(split(seq_along(stratum), stratum), thin_out, 5000)
  seen <- do.call(cbind, lapply(cells, detections, counts = dataset$counts, call = call))
  expected <- expected_genes(seen)
  absent <- expected & seen == 0
  is_other <- vapply(seq_along(cells), function(own) is_other_panel(absent[, own], expected[, own]), NA)
  is_certain <- array(FALSE, dim(seen))
  if (!is.null(layers)) {
    lacks <- layers$lacks[, layers$of_cell[vapply(cells, `[`, 0L, 1)], drop = FALSE]
    is_targeted <- colSums(!lacks) <= max_panel_genes & colSums(lacks & expected) > 0
    is_certain[, is_targeted] <- lacks[, is_targeted]
  }
  unmeasured <- is_certain | (absent & rep(is_other, each = nrow(seen)))
  if (any(unmeasured)) list(stratum = stratum, unmeasured = unmeasured, is_certain = is_certain)
}

# Where a gene is expected, going by the sample that has it most rarely. `seen` is genes x samples.
expected_genes <- function(seen) {
  # The genes that most samples share show each one's size and depth together.
  sizes <- pmax(colSums(seen[rowSums(seen > 0) == max(rowSums(seen > 0)), , drop = FALSE]), 1)
  rates <- lapply(seq_along(sizes), function(sample) replace(seen[, sample] / sizes[sample], seen[, sample] == 0, Inf))
  lowest <- do.call(pmin, rates)
  outer(replace(lowest, is.infinite(lowest), 0), sizes) >= expected_cells
}

# For a fit, whose domains would otherwise be the sections.
keep_shared_panel <- function(dataset, context) {
  panels <- read_panels(dataset, context$call)
  if (is.null(panels)) {
    return(dataset)
  }
  is_shared <- rowSums(panels$unmeasured) == 0
  if (!any(is_shared)) {
    cli::cli_abort(c(
      "The samples share no gene.",
      i = "Give every section the same kind of gene names, or set {.code joint = FALSE}."
    ), call = context$call)
  }
  note(context, "unshared_genes", paste(
    "Fitting the {big(sum(is_shared))} of {big(length(is_shared))} genes that all samples seem to have measured;",
    "see {.arg features}."
  ))
  dataset$counts <- dataset$counts[is_shared, , drop = FALSE]
  dataset[c("genes", "symbols")] <- lapply(dataset[c("genes", "symbols")], `[`, is_shared)
  dataset
}

# For the later steps, on loaded counts: the dataset with its `panels`.
add_panels <- function(dataset, context) {
  panels <- read_panels(dataset, context$call)
  if (!is.null(panels)) {
    # They were found from some of the cells.
    rows <- which(rowSums(panels$unmeasured) > 0)
    sums <- sum_cells(dataset, rows, panels$stratum, nlevels(panels$stratum), context$call)
    panels$unmeasured[rows, ] <- panels$unmeasured[rows, ] & sums == 0
    panels$unmeasured <- unname(panels$unmeasured)
    say(context, "Some samples seem not to have measured {big(sum(rowSums(panels$unmeasured) > 0))} of the genes.")
  }
  override(dataset, list(panels = panels))
}
