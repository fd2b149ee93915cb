# A result remembers its groups, so that its plot needs no `group.by`, follows renamed domains, and cannot be drawn on
# other domains.

# The named arguments. For those that are columns of domains, also the `stamps` (ids) and `names` of their clusterings.
grouping_of <- function(object, call, ...) {
  clusterings <- all_clusterings(object, call)
  used <- clusterings[intersect(unlist(Filter(rlang::is_string, list(...))), names(clusterings))]
  list(..., stamps = lapply(used, `[[`, "id"), names = lapply(used, `[[`, "names"))
}

# `result`, the argument `name`, with its domains under their current names. `columns` says which of its columns hold
# the groups of each argument that it was found with. A `group.by` of the user's replaces the remembered one.
with_current_names <- function(result, name, columns, object, group.by, call) {
  grouping <- attr(result, "grouping")
  clusterings <- all_clusterings(object, call)
  for (argument in names(columns)) {
    column <- grouping[[argument]]
    is_replaced <- argument == "group.by" && !is.null(group.by) && !identical(group.by, column)
    is_clustering <- rlang::is_string(column) && column %in% intersect(names(grouping$stamps), names(clusterings))
    if (is_replaced || !is_clustering) next
    if (grouping$stamps[[column]] != clusterings[[column]]$id) {
      cli::cli_abort(c(
        "{.arg {name}} was found with other domains than those now in {.field {column}}.",
        i = "Find it again, or pass the earlier domains as {.arg group.by}."
      ), class = "spaceflow_outdated_result", call = call)
    }
    for (field in intersect(columns[[argument]], names(result))) {
      then <- grouping[["names"]][[column]]
      result[[field]] <- follow_renaming(as.factor(result[[field]]), then, clusterings[[column]]$names, name, call)
    }
  }
  result
}

# `then` and `now` are the `names` of one clustering. Groups that the user has renamed in the result stay as they are.
follow_renaming <- function(groups, then, now, name, call) {
  now <- now[names(then)]
  if (!all(levels(groups) %in% then) || anyNA(now)) {
    return(groups)
  }
  renamed <- unname(now[match(levels(groups), then)])
  is_intact <- mapply(function(old, new) identical(which(then == old), which(now == new)), levels(groups), renamed)
  merged <- intersect(levels(groups)[!is_intact], groups)
  if (length(merged) > 0) {
    cli::cli_abort(c(
      "{.arg {name}} has the domain {.val {merged[1]}}, which has since been merged with another.",
      i = "Find it again, or pass the earlier domains as {.arg group.by}."
    ), class = "spaceflow_outdated_result", call = call)
  }
  `levels<-`(groups, renamed)
}

# The cells' groups for a plot of `result`, the argument `name`, which mentions the groups `named`.
result_groups <- function(object, dataset, fit, result, name, named, group.by, context) {
  call <- context$call
  group.by <- group.by %||% attr(result, "grouping")$group.by %||% default_column(fit, "domain", "group.by", call)
  groups <- coloured_labels(object, dataset, group.by, "group.by", NULL, context)
  absent <- setdiff(as.character(named), c(levels(groups), attr(result, "grouping")$pooled))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {name}} has the group {.val {absent[1]}}, which the cells do not have.",
      i = "Pass the same {.arg group.by}, or find the result again after subsetting."
    ), call = call)
  }
  groups
}
