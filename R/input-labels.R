# Labels and numbers that the user names for the cells of a dataset.

# A factor without unused levels. A cell whose label is missing or empty is `NA`.
cell_labels <- function(dataset, by, name, context, most = max_domains) {
  groups <- groups_of(cell_values(by, dataset$lookup, name, context$call))
  is_label <- !is.na(levels(groups)) & levels(groups) != ""
  if (!any(is_label) || sum(is_label) > most) {
    cli::cli_abort(c(
      "{.arg {name}} has {big(sum(is_label))} different values among the cells; it needs 1 to {big(most)}.",
      i = "Name a column of labels, and check {.arg assay}."
    ), call = context$call)
  }
  codes <- match(seq_along(is_label), which(is_label))[groups]
  if (anyNA(codes)) say(context, "Leaving out {big(sum(is.na(codes)))} of the cells, which have no {.arg {name}}.")
  new_factor(codes, levels(groups)[is_label])
}

# The groups that a step compares.
compared_groups <- function(dataset, group.by, context, most = max_domains) {
  groups <- cell_labels(dataset, group.by, "group.by", context, most)
  if (nlevels(groups) < 2) {
    cli::cli_abort(c(
      "{.arg group.by} has only one group, {.val {levels(groups)}}, and so nothing to compare it with.",
      i = "Choose another column, or find more domains with {.fn FindDomains}."
    ), call = context$call)
  }
  groups
}

# `NA` where a cell has no finite value.
cell_psm <- function(dataset, psm, context) {
  values <- cell_values(psm, dataset$lookup, "psm", context$call)
  is_known <- if (is.numeric(values)) is.finite(values)
  if (sum(is_known) < 3 || diff(range(values[is_known])) == 0) {
    cli::cli_abort(c(
      "{.arg psm} must give numbers for at least 3 cells, and not all the same.",
      i = "Name a numeric column, or run {.fn RunPSM}. Tissue without spatial structure has a flat pSM."
    ), call = context$call)
  }
  if (!all(is_known)) say(context, "Leaving out {big(sum(!is_known))} of the cells, which have no pSM.")
  replace(as.numeric(values), !is_known, NA)
}
