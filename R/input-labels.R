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
  if (!all(is_known)) say(context, "Leaving out {big(sum(!is_known))} of the cells, which have no value of {.arg psm}.")
  replace(as.numeric(values), !is_known, NA)
}

# What the argument `within` stands for: a column, a vector, or `NULL`.
regions_named <- function(within, fit, call) {
  if (isTRUE(within)) default_column(fit, "domain", "within", call) else if (!isFALSE(within)) within
}

# The sets of cells that are scored separately: a factor `of_cell`, and a `table` of each one's `split` and `within`.
read_strata <- function(dataset, grouping, context) {
  by <- Filter(Negate(is.null), as.list(grouping)[c("split", "within")])
  arguments <- c(split = "split.by", within = "within")[names(by)]
  by <- Map(function(by, name) cell_labels(dataset, by, name, context), by, arguments)
  add_digit <- function(key, labels) key * nlevels(labels) + as.integer(labels) - 1
  key <- Reduce(add_digit, by, numeric(length(dataset$cells)))
  keys <- sort(unique(key))
  if (length(keys) > max_domains) {
    cli::cli_abort(c(
      "{.arg within} and {.arg split.by} give {big(length(keys))} parts; the limit is {big(max_domains)}.",
      i = "Score some conditions at a time."
    ), call = context$call)
  }
  first <- match(keys, key)
  list(
    of_cell = new_factor(match(key, keys), seq_along(keys)),
    table = list2DF(lapply(by, `[`, first), length(keys))
  )
}
