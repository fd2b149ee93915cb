# A result remembers its groups, so that its plot needs no `group.by` and cannot be drawn on other domains.

# The named arguments, and the stamps of those that are columns of domains.
grouping_of <- function(study, ...) {
  stamps <- column_stamps(study$object)
  list(..., stamps = stamps[intersect(unlist(Filter(rlang::is_string, list(...))), names(stamps))])
}

# Each column of domains gets a new stamp when they are found again, since their numbers are then reused.
fit_stamps <- function(object, name) {
  unstamped <- stats::setNames(list(""), column_name(object, name, "domain"))
  override(unstamped, stored_records(object)[[name]][["stamps"]])
}

column_stamps <- function(object) do.call(c, lapply(names(stored_records(object)), fit_stamps, object = object))

# The cells' groups for a plot of `result`, the argument `name`, which mentions the groups `named`.
result_groups <- function(study, result, named, name) {
  by <- or_fit_column(study$args$group.by %||% attr(result, "grouping")$group.by, study, "domain", "group.by")
  groups <- cell_labels(study, by, "group.by")
  absent <- setdiff(as.character(named), levels(groups))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {name}} has the group {.val {absent[1]}}, which the cells do not have.",
      i = "Pass the same {.arg group.by}, or find the result again after renaming or subsetting."
    ), call = study$call)
  }
  groups
}

check_current <- function(study, result, name) {
  then <- attr(result, "grouping")$stamps
  now <- column_stamps(study$object)
  changed <- Filter(function(column) now[[column]] != then[[column]], intersect(names(then), names(now)))
  is_replaced <- !is.null(study$args$group.by) && !identical(study$args$group.by, changed)
  if (length(changed) > 0 && !is_replaced) {
    cli::cli_abort(c(
      "{.arg {name}} was found with other domains than those now in {.field {changed}}.",
      i = "Find it again, or pass the earlier domains as {.arg group.by}."
    ), call = study$call)
  }
}
