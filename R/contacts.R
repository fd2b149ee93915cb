#' Find which groups of cells are neighbours
#'
#' Counts how often cells of one group lie next to cells of another, and compares that with the same labels shuffled
#' within each sample. This is neighbourhood enrichment, as in squidpy. The mean and variance of all possible shuffles
#' are worked out exactly, so the result needs no seed.
#'
#' Two cell types that live in the same domain are neighbours for that reason alone. `within = TRUE` asks whether they
#' also seek each other out inside each domain. The p-values are about these sections; to compare patients, use
#' [TestConditions()].
#'
#' @inheritParams FindCommunication
#' @param within `TRUE` for the fit's domains, the name of a column, a vector with a value per cell, or `NULL`. Each of
#'   these regions then gets its own rows, from the cells within it.
#' @param graph String: which cells are neighbours. `"touching"` takes Delaunay neighbours that are not far apart,
#'   `"knn"` the `k` nearest in either direction, and `"radius"` all within `radius`.
#' @param k Whole number of neighbours. In the other graphs, it sets how far neighbours may be apart.
#' @param radius Positive number, in the unit of the coordinates, or `NULL`. Giving it takes the radius graph.
#' @returns A data frame with a row for each two groups, in both orders:
#'
#' | Column | Meaning |
#' |---|---|
#' | `from`, `to` | The groups. `within` comes first if it was asked for |
#' | `observed`, `expected` | The neighbours in `to` of all cells in `from`, and that number by chance |
#' | `effect` | log2 of their ratio, with a half added to each. It is negative where groups avoid each other |
#' | `p_val`, `p_val_adj` | The two-sided p-value, and Benjamini and Hochberg's adjustment |
#' | `z` | The difference in standard deviations: squidpy's z-score |
#' @seealso [PlotContacts()], [PlotComposition()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 20, n.domains = 4, as = "list")
#' contacts <- FindContacts(tissue$counts, tissue$truth, coords = tissue$coords, threads = 2)
#' head(contacts)
#' PlotContacts(contacts)
#' @export
FindContacts <- function(object, group.by = NULL, ..., within = NULL, graph = c("touching", "knn", "radius"), k = 6,
                         radius = NULL, coords = NULL, sample.by = NULL, assay = NULL, reduction = NULL,
                         threads = NULL, verbose = TRUE) {
  rlang::check_dots_empty()
  check(k, whole_number(1, 1000))
  check(radius, optional(positive_number()))
  graph <- if (missing(graph) && !is.null(radius)) "radius" else choose_one(graph, c("touching", "knn", "radius"))
  if (graph != "radius") check(radius, rule('NULL unless `graph` is "radius"', is.null))
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_places(object, fit, coords, sample.by, assay, context)
  grouping <- grouping_of(
    object, call,
    group.by = group.by %||% default_column(fit, "domain", "group.by", call), within = regions_named(within, fit, call)
  )
  groups <- compared_groups(dataset, grouping$group.by, context)
  strata <- read_strata(dataset, grouping, context)
  counts <- count_contacts(dataset, groups, strata$of_cell, list(graph = graph, k = k, radius = radius), context)
  counts <- take_rows(counts, which(counts$fewest > 0))
  result <- list2DF(c(
    take_rows(strata$table, counts$part), lapply(counts[c("from", "to")], as_level, groups),
    counts[c("observed", "expected", "effect")], contact_tests(counts)
  ))
  structure(result, grouping = grouping)
}

max_contact_rows <- 1e7

# A row for each `from` and `to` in each `part`, by number. `fewest` is the size of the smaller group there.
count_contacts <- function(dataset, groups, parts, graph, context) {
  shape <- c(nlevels(parts), nlevels(groups))
  if (shape[1] * shape[2]^2 > max_contact_rows) {
    cli::cli_abort(c(
      "{big(shape[2])} groups in {big(shape[1])} regions or patients give over {big(max_contact_rows)} pairs.",
      i = "Merge some groups, or take fewer regions."
    ), call = context$call)
  }
  check_graph_memory(dataset, context, graph$k)
  job <- .Call(
    wrap__start_contacts, core_places(dataset), as.integer(parts), as.integer(groups), shape, graph, context$threads
  )
  rows <- expand.grid(to = seq_len(shape[2]), from = seq_len(shape[2]), part = seq_len(shape[1]))
  counts <- list2DF(c(rows, await(job, context)))
  sizes <- cross_counts(groups, parts)
  counts$fewest <- pmin(sizes[cbind(counts$from, counts$part)], sizes[cbind(counts$to, counts$part)])
  counts$effect <- log2((counts$observed + 0.5) / (counts$expected + 0.5))
  counts
}

# The count is taken as a multiple of a Poisson variable with its mean and variance. That is the normal distribution
# for common groups, and allows for the skew of rare ones.
contact_tests <- function(counts) {
  can_vary <- counts$variance > 1e-9 * counts$expected^1.5
  unit <- ifelse(can_vary, counts$variance / counts$expected, 1)
  at_least <- stats::pgamma(counts$expected / unit, counts$observed / unit)
  at_most <- stats::pgamma(counts$expected / unit, counts$observed / unit + 1, lower.tail = FALSE)
  p <- ifelse(can_vary, pmin(1, 2 * at_least, 2 * at_most), 1)
  # The two orders of a pair are one test.
  pair <- paste(counts$part, pmin(counts$from, counts$to), pmax(counts$from, counts$to))
  first <- which(!duplicated(pair))
  list(
    p_val = p, p_val_adj = stats::p.adjust(p[first], "BH")[match(pair, pair[first])],
    z = ifelse(can_vary, (counts$observed - counts$expected) / sqrt(counts$variance), 0)
  )
}

# The measure of `TestConditions()`. A scattered type that grows common has more contacts, and as many as by chance. A
# region that grows has fewer than by chance along the same border. So a finding needs both measures to move one way.
measure_contacts <- function(dataset, groups, study, min.cells, context) {
  counts <- count_contacts(dataset, groups, study$unit, list(graph = "touching", k = 6), context)
  counts$share <- log2((counts$observed + 0.5) / (rowsum(counts$observed, counts$part)[counts$part] + 1))
  counts <- take_rows(counts, which(counts$from <= counts$to))
  is_known <- counts$fewest >= min.cells & counts$expected >= 1
  by_unit <- function(values) matrix(replace(values, !is_known, NA), ncol = nlevels(study$unit))
  tests <- function(units) {
    over_chance <- linear_tests(by_unit(counts$effect), study$units, units)
    shares <- linear_tests(by_unit(counts$share), study$units, units)
    over_chance$p_val <- ifelse(over_chance$effect * shares$effect > 0, pmax(over_chance$p_val, shares$p_val), 1)
    over_chance
  }
  rows <- take_rows(counts, which(counts$part == 1))
  list(
    rows = data.frame(group = as_level(rows$from, groups), feature = levels(groups)[rows$to]),
    values = by_unit(counts$effect), title = "log2 contacts over chance", tests = tests
  )
}
