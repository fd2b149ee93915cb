# Which groups may signal to which, and how much of the receiving group a signal reaches.

# Among mixed cell types, a few cells of any two touch. So a contact must make up this share of the
# cells that one of the two groups has at any border.
min_border_share <- 0.1

# A row for each source and target in each stratum that has groups to compare, all by number. `open` says whether the
# route is scored. `limits` has `min.cells`, and where space counts, `min.contacts` and any `range`.
find_routes <- function(dataset, groups, strata, limits, context) {
  sizes <- cross_counts(groups, strata$of_cell)
  compared <- which(colSums(sizes > 0) > 1)
  if (length(compared) == 0) {
    cli::cli_abort(c(
      "Each region, condition or patient holds only one group.",
      i = "Pass another grouping, such as cell types, as {.arg group.by}."
    ), call = context$call)
  }
  skipped <- ncol(sizes) - length(compared)
  if (skipped > 0) say(context, "Leaving out {skipped} region{?s} or condition{?s} with under two groups.")
  small <- levels(groups)[rowSums(sizes > 0 & sizes <= limits$min.cells) > 0]
  if (length(small) > 0) {
    say(context, "Not scoring {.val {small}} where {?it has/they have} {limits$min.cells} cell{?s} or fewer.")
  }

  routes <- bind_rows(lapply(compared, function(stratum) {
    present <- unname(which(sizes[, stratum] > 0))
    data.frame(stratum = stratum, source = rep(present, each = length(present)), target = present)
  }))
  receivers <- sizes[cbind(routes$target, routes$stratum)]
  routes$has_cells <- pmin(sizes[cbind(routes$source, routes$stratum)], receivers) > limits$min.cells
  routes$open <- routes$has_cells
  if (!is.null(limits$min.contacts)) {
    doubt_range(dataset, limits$range, context)
    meetings <- find_meetings(dataset, groups, strata$of_cell, limits$range, context)
    routes <- add_reach(routes, meetings, receivers, limits$min.contacts)
    routes$open <- routes$open & routes$in.range
  }
  routes
}

# A row for each `source` and `target` that are within reach in a `sample`; see `Meeting` in the core.
find_meetings <- function(dataset, groups, strata, range, context) {
  check_graph_memory(dataset, context)
  job <- .Call(
    wrap__start_meetings,
    core_places(dataset),
    as.integer(strata),
    as.integer(groups),
    range,
    context$threads
  )
  meetings <- list2DF(await(job, context))
  # The last digits depend on which way round the axes are.
  meetings$reached <- signif(meetings$reached, 10)
  meetings$sample <- as.integer(dataset$sample)[meetings$receiver]
  meetings
}

# Micrometres are easily typed where the coordinates are pixels.
doubt_range <- function(dataset, range, context) {
  cells <- if (!is.null(range)) which(as.integer(dataset$sample) == which.max(tabulate(dataset$sample)))
  spacing <- if (ncol(dataset$coords) == 2 && length(cells) > 100) {
    cell_spacing(dataset$coords[cells, 1], dataset$coords[cells, 2])
  }
  if (isTRUE(range < spacing)) {
    doubt(
      context,
      "range_too_short",
      paste(
        "{.arg range} is {range}, and neighbouring cells lie about {signif(spacing, 2)} apart,",
        "so little is within reach. Give it in the unit of the coordinates."
      )
    )
  }
}

route_columns <- c("stratum", "source", "target")

add_reach <- function(routes, meetings, receivers, min.contacts) {
  reversed <- function(table, also = NULL) {
    match(row_keys(table, c("stratum", "target", "source", also)), row_keys(table, c(route_columns, also)))
  }
  route <- new_factor(match(row_keys(meetings, route_columns), row_keys(routes, route_columns)), seq_len(nrow(routes)))
  over_samples <- function(values, summary = sum) as.vector(tapply(values, route, summary, default = 0))
  # The shorter side of a border, in the sample where that is longest.
  shorter_side <- function(cells) {
    sides <- pmin(cells, cells[reversed(meetings, "sample")])
    over_samples(replace(sides, is.na(sides), 0), max)
  }
  surface <- pmax(over_samples(meetings$surface), 1)
  is_own <- routes$source == routes$target
  are_close <- function(cells) {
    share <- over_samples(cells) / surface
    is_own | (shorter_side(cells) >= min.contacts & pmax(share, share[reversed(routes)]) >= min_border_share)
  }
  routes$contacts <- replace(as.integer(shorter_side(meetings$touching)), is_own, NA)
  routes$adjacent <- are_close(meetings$touching)
  routes$in.range <- routes$adjacent | are_close(meetings$reached)
  routes$contact.reach <- over_samples(meetings$touching) / receivers
  routes$secreted.reach <- pmax(over_samples(meetings$reached) / receivers, routes$contact.reach)
  routes
}

# Weighs each signal's score by its `reach`, and drops those that do not arrive.
weigh_by_reach <- function(signals, routes, database) {
  signals$reach <- rep(1, nrow(signals))
  if (!is.null(routes$adjacent)) {
    groups <- max(routes$source, routes$target, 0)
    route <- match(signals$source * groups + signals$target, routes$source * groups + routes$target)
    by_contact <- (routes$contact.reach * routes$adjacent)[route]
    signals$reach <- ifelse(needs_contact(database)[signals$pair], by_contact, routes$secreted.reach[route])
    signals$prob <- signals$prob * signals$reach
  }
  take_rows(signals, which(signals$reach > 0))
}
