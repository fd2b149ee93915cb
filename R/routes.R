# Which groups may signal to which.

# A row for each source and target in each stratum that has groups to compare, all by number. `open` says whether the
# route is scored. Without `min.contacts`, groups need not touch.
find_routes <- function(dataset, groups, strata, min.cells, min.contacts, context) {
  count <- nlevels(groups)
  # A unit is one group in one stratum.
  unit_of <- function(stratum, group) (as.integer(stratum) - 1L) * count + as.integer(group)
  units <- unit_of(strata$of_cell, groups)
  sizes <- matrix(tabulate(units, count * nlevels(strata$of_cell)), count)
  compared <- which(colSums(sizes > 0) > 1)
  if (length(compared) == 0) {
    cli::cli_abort(c(
      "Each part of {.arg within} or {.arg split.by} holds only one group.",
      i = "Pass another grouping, such as cell types, as {.arg group.by}."
    ), call = context$call)
  }
  skipped <- ncol(sizes) - length(compared)
  if (skipped > 0) say(context, "Leaving out {skipped} region{?s} or condition{?s} with under two groups.")
  small <- levels(groups)[rowSums(sizes > 0 & sizes <= min.cells) > 0]
  if (length(small) > 0) {
    say(context, "Not scoring {.val {small}} where {?it has/they have} {min.cells} cell{?s} or fewer.")
  }

  routes <- do.call(rbind, lapply(compared, function(stratum) {
    present <- which(sizes[, stratum] > 0)
    data.frame(stratum = stratum, source = rep(present, each = length(present)), target = present)
  }))
  source <- unit_of(routes$stratum, routes$source)
  target <- unit_of(routes$stratum, routes$target)
  routes$open <- pmin(sizes[source], sizes[target]) > min.cells
  if (!is.null(min.contacts)) {
    # Cells without a group stay in the graph, so that no edge jumps over them.
    units[is.na(units)] <- length(sizes) + 1L
    job <- .Call(wrap__start_contacts, dataset$coords, as.integer(dataset$sample), units, context$threads)
    touching <- await(job, context)
    border <- function(a, b) pmin(a, b) + pmax(a, b) * (length(sizes) + 2)
    contacts <- touching$cells[match(border(source, target), border(touching$first, touching$second))]
    routes$contacts <- replace(as.integer(contacts), is.na(contacts) & source != target, 0L)
    routes$adjacent <- source == target | routes$contacts >= min.contacts
    routes$open <- routes$open & routes$adjacent
  }
  routes
}
