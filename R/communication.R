#' Find ligand-receptor signalling between domains or cell types
#'
#' Scores each ligand-receptor pair from each group to each group with CellChat's model, and tests the score by
#' shuffling the labels within each sample. A signal counts only as far as it can reach the receiving cells.
#'
#' @section How far a signal reaches:
#' A pair that the database marks as `Cell-Cell Contact` needs cells that touch. All others are taken as secreted: they
#' cross up to `range`, and weaken on the way, to about a half at half of it. A signal's `reach` is the share of the
#' receiving group that it gets to, and its score is CellChat's times that share.
#'
#' Groups that barely meet are not scored. They need `min.contacts` cells on each side in some sample, and those must be
#' a tenth of the cells that one of the two has at any border. Stray cells, in patches of under 10, do not count, unless
#' such patches hold over a quarter of their group, as they do for a scattered cell type.
#'
#' @section The database:
#' CellChatDB is under the GPL and is not part of this package. `"human"` and `"mouse"` take it from an installed
#' CellChat. Without one, version 2 (1.5 MB) is downloaded once from CellChat's repository, checked against its SHA-256
#' and kept in `tools::R_user_dir("SpaceFlowR", "cache")`.
#'
#' A table of your own needs the columns `ligand` and `receptor`, with gene symbols; join the subunits of a complex with
#' `_` or `+`. It may have `interaction_name`, `pathway_name` and `annotation`, in which the word `contact` marks a pair
#' that needs it. A CSV file is in UTF-8, and separated by commas, semicolons or tabs.
#'
#' @inheritParams FindDomainMarkers
#' @param db The ligand-receptor pairs: `"human"`, `"mouse"`, a CellChatDB list or the path of its `.rda` file, or a
#'   data frame or the path of a CSV file.
#' @param adjacent.only Logical. `FALSE` allows signalling between any two groups, as CellChat does, and needs no
#'   coordinates.
#' @param average String: how a gene is averaged over a group. `"truncated"` leaves out the highest and the lowest tenth
#'   of the cells, so a gene must be seen in over 10% of a group. `"trimean"`, CellChat's default, needs 25%. `"mean"`
#'   sees every gene, however rare.
#' @param range Positive number: how far a secreted ligand goes, in the unit of the coordinates. `NULL` takes six times
#'   the distance between neighbouring cells: about 70 micrometres for single cells, and 600 for Visium spots.
#' @param orthologues For another species, a data frame with a column of its genes and a column of their human or mouse
#'   symbols, as BioMart exports it. Of several genes for one symbol, the most expressed is used. Or `NULL`.
#' @param within `TRUE` for the fit's domains, the name of a column, a vector with a value per cell, or `NULL`. The
#'   groups, usually cell types, are then scored within each of these regions in turn.
#' @param split.by Name of a column, a vector with a value per cell, or `NULL`: conditions to score side by side. A
#'   signal that is found in any of them gets a row in each, with scores on one scale and one `pval` for all. Whether
#'   the scores differ is a question for [TestConditions()].
#' @param test String. `"permutation"` is CellChat's test, which a difference in sequencing depth alone can pass.
#'   `"adjusted"` also tests that ligand and receptor are raised once depth is allowed for. The larger p-value counts.
#' @param n.permutations Whole number. The smallest p-value is `1 / (n.permutations + 1)`.
#' @param max.p Number from 0 to 1: the largest p-value to keep. 1 keeps every score above zero.
#' @param min.cells Whole number: groups with this many cells or fewer neither send nor receive.
#' @param min.contacts Whole number: the cells that two groups need on each side of their border.
#' @param overexpressed.only Logical: whether to score only pairs whose ligand and receptor are each higher in some
#'   group. `FALSE` scores every measured pair, which suits small panels.
#' @param protein.only Logical: whether to leave out the database's non-protein signalling.
#' @param coords The cells' positions, as for [RunSpaceFlow()]. `NULL` takes the fit's, or else the object's.
#' @param seed Whole number. The result is the same on any number of threads, and R's own random numbers are not used.
#' @returns A data frame, highest score first, with `source`, `target`, `interaction_name`, `pathway_name`, `ligand`,
#'   `receptor`, `prob` (the score), `pval` (not adjusted), the database's `annotation`, and `reach`. `split` and
#'   `within` come first if they were asked for. Its attributes are:
#'
#' | Attribute | Holds |
#' |---|---|
#' | `pathways` | The sum of `prob` over each pathway's returned pairs, for each source and target |
#' | `adjacency` | For each source and target: their `contacts`, `adjacent`, `in.range` and the reach |
#' | `tested` | The pairs that were scored |
#' | `coverage` | The number of pairs in the `database`, and of those that were `measured` |
#' | `reason` | Why the table is empty, if it is |
#' @references Jin et al. (2021). Inference and analysis of cell-cell communication using CellChat.
#' @seealso [PlotCommunication()]. [MapCommunication()] scores every cell, without groups.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' db <- data.frame(ligand = paste0("gene", 1:30), receptor = paste0("gene", 31:60))
#' signals <- FindCommunication(tissue$counts, db, tissue$truth, coords = tissue$coords, threads = 2)
#' head(signals)
#' attr(signals, "adjacency")
#' @export
FindCommunication <- function(object, db, group.by = NULL, adjacent.only = TRUE, ...,
                              average = c("truncated", "trimean", "mean"), range = NULL, orthologues = NULL,
                              within = NULL, split.by = NULL, test = c("adjusted", "permutation"),
                              n.permutations = 100, max.p = 0.05, min.cells = 10, min.contacts = 3,
                              overexpressed.only = TRUE, protein.only = TRUE, counts = NULL, coords = NULL,
                              sample.by = NULL, assay = NULL, layer = NULL, values = "auto", reduction = NULL,
                              seed = 42, threads = NULL, verbose = TRUE) {
  rlang::check_required(db)
  average <- choose_one(average, c("truncated", "trimean", "mean"))
  test <- choose_one(test, c("adjusted", "permutation"))
  check(adjacent.only, flag())
  check(range, if (adjacent.only) optional(positive_number()) else rule("NULL if `adjacent.only` is FALSE", is.null))
  check(n.permutations, whole_number(1, 1e6))
  check(max.p, number_between(0, 1))
  check(min.cells, whole_number(0))
  check(min.contacts, whole_number(1))
  check(overexpressed.only, flag())
  check(protein.only, flag())
  check(seed, any_seed())
  if (max.p < 1 / (n.permutations + 1)) {
    cli::cli_abort(c(
      "{n.permutations} permutation{?s} cannot give a p-value as low as {max.p}.",
      i = "Raise {.arg n.permutations} or {.arg max.p}."
    ))
  }
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  needs <- c("counts", "samples", if (adjacent.only) "coords")
  dataset <- read_dataset(
    object, needs, context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  grouping <- grouping_of(
    object, call,
    group.by = group.by %||% default_column(fit, "domain", "group.by", call), split = split.by,
    within = regions_named(within, fit, call)
  )
  groups <- compared_groups(dataset, grouping$group.by, context, most = max_signalling_groups)
  strata <- read_strata(dataset, grouping, context)
  dataset <- select_genes(dataset, NULL, context)
  database <- match_database(read_database(db, protein.only, context), dataset, orthologues, context)
  dataset <- only_genes(dataset, database$rows, call)
  limits <- list(min.cells = min.cells, min.contacts = if (adjacent.only) min.contacts, range = range)
  routes <- find_routes(dataset, groups, strata, limits, context)
  test <- list(
    average = average, allows_for_depth = test == "adjusted", n.permutations = n.permutations, seed = seed,
    max.p = max.p, overexpressed.only = overexpressed.only
  )
  signals <- find_communication(dataset, database, groups, strata, routes, test, context)
  structure(signals, grouping = grouping, range = range)
}

# Scores the database's pairs along the open `routes`. `test` holds the settings of the scores and of their test.
find_communication <- function(dataset, database, groups, strata, routes, test, context) {
  check_score_count(nrow(database$pairs), sum(routes$open), context)
  conditions <- max(1, length(unique(strata$table[["split"]])))
  if (conditions > 1) {
    # Bonferroni's bound, since a signal has a chance in each condition.
    test[c("n.permutations", "max.p")] <- list(
      (test$n.permutations + 1) * conditions - 1,
      if (test$max.p < 1) test$max.p / conditions else 1
    )
    test$scale <- common_scale(dataset, database)
  }
  cells <- split(which(!is.na(groups)), strata$of_cell[!is.na(groups)])
  score <- function(stratum, pairs, scorer = untested_scores) {
    open <- routes[routes$stratum == stratum & routes$open, ]
    scorer(dataset, database, pairs, cells[[stratum]], groups, open, test, context)
  }
  scored <- lapply(unique(routes$stratum), function(stratum) {
    tables <- score(stratum, seq_len(nrow(database$pairs)), score_stratum)
    lapply(tables, function(table) cbind(stratum = rep(stratum, nrow(table)), table))
  })
  stacked <- function(part) bind_rows(lapply(scored, `[[`, part))
  signals <- stacked("signals")
  if (conditions > 1) signals <- in_every_condition(signals, strata, routes, conditions, score)
  signals <- name_columns(signals[order(signals$stratum, -signals$prob), ], strata, groups, database)
  signals <- signals[union(setdiff(names(signals), c("annotation", "reach")), names(signals))]
  reason <- if (nrow(signals) == 0) why_no_signal(database, routes, stacked("tested"), test)
  if (!is.null(reason)) say(context, "Found no signal. {reason}")
  borders <- routes[setdiff(names(routes), c("open", "has_cells"))]
  structure(
    signals,
    pathways = pathway_sums(signals),
    adjacency = if (!is.null(routes$adjacent)) name_columns(borders, strata, groups, database),
    tested = name_columns(stacked("tested")[c("stratum", "pair")], strata, groups, database),
    coverage = database$coverage,
    pathway.names = database$pathways,
    reason = reason
  )
}

max_scores <- 1e8
max_signalling_groups <- 250

check_score_count <- function(pairs, routes, context) {
  if (as.numeric(pairs) * routes > max_scores) {
    cli::cli_abort(c(
      "{big(pairs)} pairs along {big(routes)} routes between groups are too many.",
      i = "The limit is {big(max_scores)} scores. Use fewer groups, conditions or pairs."
    ), call = context$call)
  }
  check_bytes(150 * pairs * routes, context, "Otherwise use fewer groups, conditions or pairs.")
}

# The first step that left nothing, and what to change.
why_no_signal <- function(database, routes, tested, test) {
  if (nrow(database$pairs) == 0) {
    "No pair of the database has all its genes measured."
  } else if (!any(routes$open)) {
    "Every group is too small; see `min.cells`."
  } else if (nrow(tested) == 0) {
    "No pair has both its ligand and its receptor raised in some group; `overexpressed.only = FALSE` scores them all."
  } else if (any(tested$is_scored)) {
    "Among groups that are in reach of each other, no score is higher than by chance; `max.p = 1` lists the scores."
  } else if (test$average == "mean") {
    "No ligand is expressed within reach of its receptor; see `range`."
  } else {
    sprintf(paste(
      "No ligand is seen in over %d%% of a group's cells while its receptor is in a group within reach;",
      '`average = "mean"` and MapCommunication() see rarer genes.'
    ), if (test$average == "trimean") 25L else 10L)
  }
}

# Replaces the numbers of strata, groups and pairs with their names.
name_columns <- function(table, strata, groups, database) {
  columns <- lapply(names(table), function(name) {
    switch(name,
      stratum = lapply(strata$table, `[`, table$stratum),
      pair = lapply(database$pairs, `[`, table$pair),
      source = ,
      target = lapply(table[name], as_level, groups),
      table[name]
    )
  })
  list2DF(unlist(columns, recursive = FALSE))
}

pathway_sums <- function(signals) {
  sums <- sum_rows(signals, intersect(c("split", "within", "source", "target", "pathway_name"), names(signals)))
  unname_rows(sums[order(-sums$prob), ])
}

# A row for each combination of the `keys`, with its total `prob` and its number of pairs.
sum_rows <- function(signals, keys) {
  key <- row_keys(signals, keys)
  totals <- rowsum(cbind(signals$prob, rep(1, nrow(signals))), key, reorder = FALSE)
  cbind(signals[!duplicated(key), keys, drop = FALSE], prob = unname(totals[, 1]), n.pairs = as.integer(totals[, 2]))
}
