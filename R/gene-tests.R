# The core's tests of genes, as markers, pSM genes and communication use them.

# What the core reads: `cells` and `genes` index the loaded counts.
core_selection <- function(dataset, cells, genes) {
  panels <- dataset$panels
  unmeasured <- if (is.null(panels)) {
    rep(list(integer()), length(genes))
  } else {
    apply(panels$unmeasured[genes, , drop = FALSE], 1, which, simplify = FALSE)
  }
  list(
    counts = dataset$counts, depths = dataset$depths, cells = cells, genes = genes, unmeasured = unmeasured,
    samples = as.integer(panels$stratum %||% dataset$sample)[cells], coords = dataset$coords[cells, , drop = FALSE]
  )
}

# The core's `ranks`, and its `scores` if they are wanted: lists of genes x groups matrices.
test_groups <- function(selection, groups, wants_scores, context) {
  check_test_memory(selection, max(as.integer(groups)), context)
  await(.Call(wrap__start_group_tests, selection, as.integer(groups), wants_scores, context$threads), context)
}

# Wilcoxon's test, with Seurat's summaries. The suffix `.1` is for the group, and `.2` for all other cells.
wilcoxon_columns <- function(ranks) {
  outside <- function(values) rowSums(values) - values
  inside <- pmax(ranks$measured, 1)
  others <- pmax(outside(ranks$measured), 1)
  list(
    z = ranks$z, p = 2 * stats::pnorm(-abs(ranks$z)), auc = ranks$auc, n.1 = inside, n.2 = others,
    pct.1 = ranks$detected / inside, pct.2 = outside(ranks$detected) / others,
    mean.1 = ranks$sum / inside, mean.2 = outside(ranks$sum) / others
  )
}

score_z <- function(scores) scores$excess / sqrt(pmax(scores$variance, .Machine$double.xmin))

# With tiles of tissue as the independent units. Allowing for correlation must never add evidence to `p`.
spatial_p <- function(t, freedom, p) pmax(p, 2 * stats::pt(-abs(t), pmax(freedom, 1e-6)))
