#' Find ligand-receptor signalling within and between neighbouring domains
#'
#' Scores each ligand-receptor pair from each group to each group with CellChat's model, and tests the score by
#' shuffling the labels within each sample. Signalling is allowed only within a group, or between groups that touch.
#'
#' Two groups touch if, in some sample, `min.contacts` cells of each are neighbours of the other in the spatial graph.
#' That needs no unit or scale factor. Stray cells, in patches of under 10, do not count, unless such patches hold over
#' a quarter of their group, as they do for a scattered cell type.
#'
#' @section The database:
#' CellChatDB is under the GPL and is not part of this package. `"human"` and `"mouse"` take it from an installed
#' CellChat. Without one, version 2 (1.5 MB) is downloaded once from CellChat's repository, checked against its SHA-256
#' and kept in `tools::R_user_dir("SpaceFlowR", "cache")`.
#'
#' A table of your own needs the columns `ligand` and `receptor`, with gene symbols; join the subunits of a complex with
#' `_` or `+`. It may have `interaction_name`, `pathway_name` and `annotation`. A CSV file is in UTF-8, and separated by
#' commas, semicolons or tabs.
#'
#' @inheritParams FindDomainMarkers
#' @param db The ligand-receptor pairs: `"human"`, `"mouse"`, a CellChatDB list or the path of its `.rda` file, or a
#'   data frame or the path of a CSV file.
#' @param adjacent.only Logical. `FALSE` allows signalling between any two groups, as CellChat does, and needs no
#'   coordinates.
#' @param within `TRUE` for the fit's domains, the name of a column, a vector with a value per cell, or `NULL`. The
#'   groups, usually cell types, are then scored within each of these regions in turn.
#' @param split.by Name of a column, a vector with a value per cell, or `NULL`: conditions to score separately.
#' @param test String. `"permutation"` is CellChat's test, which a difference in sequencing depth alone can pass.
#'   `"adjusted"` also tests that ligand and receptor are raised once depth is allowed for. The larger p-value counts.
#' @param n.permutations Whole number. The smallest p-value is `1 / (n.permutations + 1)`.
#' @param max.p Number from 0 to 1: the largest p-value to keep. 1 keeps every score above zero.
#' @param min.cells Whole number: groups with this many cells or fewer neither send nor receive.
#' @param min.contacts Whole number: the cells on each side that make two groups touch.
#' @param overexpressed.only Logical: whether to score only pairs whose ligand and receptor are each higher in some
#'   group. `FALSE` scores every measured pair, which suits small panels.
#' @param protein.only Logical: whether to leave out the database's non-protein signalling.
#' @param coords The cells' positions, as for [RunSpaceFlow()]. `NULL` takes the fit's, or else the object's.
#' @param seed Whole number. The result is the same on any number of threads, and R's own random numbers are not used.
#' @returns A data frame, highest score first, with `source`, `target`, `interaction_name`, `pathway_name`, `ligand`,
#'   `receptor`, `prob` (the score) and `pval`, which is not adjusted. `split` and `within` come first if they were
#'   asked for. Its attributes are:
#'
#' | Attribute | Holds |
#' |---|---|
#' | `pathways` | The sum of `prob` over each pathway's returned pairs, for each source and target |
#' | `adjacency` | For each source and target, the cells in `contacts` and whether they are `adjacent` |
#' | `tested` | The pairs that were scored |
#' | `coverage` | The number of pairs in the `database`, and of those that were `measured` |
#' @references Jin et al. (2021). Inference and analysis of cell-cell communication using CellChat.
#' @seealso [PlotCommunication()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' db <- data.frame(ligand = paste0("gene", 1:30), receptor = paste0("gene", 31:60))
#' signals <- FindCommunication(tissue$counts, db, tissue$truth, coords = tissue$coords, threads = 2)
#' head(signals)
#' attr(signals, "adjacency")
#' @export
FindCommunication <- function(object, db, group.by = NULL, adjacent.only = TRUE, ..., within = NULL, split.by = NULL,
                              test = c("adjusted", "permutation"), n.permutations = 100, max.p = 0.05, min.cells = 10,
                              min.contacts = 3, overexpressed.only = TRUE, protein.only = TRUE, counts = NULL,
                              coords = NULL, sample.by = NULL, assay = NULL, layer = NULL, values = "auto",
                              reduction = NULL, seed = 42, threads = NULL, verbose = TRUE) {
  rlang::check_required(db)
  test <- choose_one(test, c("adjusted", "permutation"))
  check(adjacent.only, flag())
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
    within = if (isTRUE(within)) default_column(fit, "domain", "within", call) else if (!isFALSE(within)) within
  )
  groups <- compared_groups(dataset, grouping$group.by, context, most = 250)
  strata <- read_strata(dataset, grouping, context)
  dataset <- select_genes(dataset, NULL, context)
  database <- match_database(read_database(db, protein.only, context), dataset, context)
  routes <- find_routes(dataset, groups, strata, min.cells, if (adjacent.only) min.contacts, context)
  test <- list(
    allows_for_depth = test == "adjusted", n.permutations = n.permutations, seed = seed, max.p = max.p,
    overexpressed.only = overexpressed.only
  )
  structure(find_communication(dataset, database, groups, strata, routes, test, context), grouping = grouping)
}

# Scores the database's pairs along the open `routes`. `test` holds the settings of the permutation test.
find_communication <- function(dataset, database, groups, strata, routes, test, context) {
  if (as.numeric(sum(routes$open)) * nrow(database$pairs) > max_scores) {
    cli::cli_abort(c(
      "{big(nrow(database$pairs))} pairs along {big(sum(routes$open))} routes between groups are too many.",
      i = "The limit is {big(max_scores)} scores. Use fewer groups, conditions or pairs."
    ), call = context$call)
  }

  cells <- split(which(!is.na(groups)), strata$of_cell[!is.na(groups)])
  scored <- lapply(unique(routes$stratum), function(stratum) {
    open <- routes[routes$stratum == stratum & routes$open, ]
    tables <- score_stratum(dataset, database, cells[[stratum]], groups, open, test, context)
    lapply(tables, function(table) cbind(stratum = rep(stratum, nrow(table)), table))
  })
  stacked <- function(part) do.call(rbind, lapply(scored, `[[`, part))
  signals <- stacked("signals")
  signals <- name_columns(signals[order(signals$stratum, -signals$prob), ], strata, groups, database)
  structure(
    signals,
    pathways = pathway_sums(signals),
    adjacency = if (!is.null(routes$adjacent)) name_columns(routes[names(routes) != "open"], strata, groups, database),
    tested = name_columns(stacked("tested"), strata, groups, database),
    coverage = database$coverage, pathway.names = database$pathways
  )
}

max_scores <- 1e8

# The sets of cells that are scored separately: a factor `of_cell`, and a `table` of each one's `split` and `within`.
read_strata <- function(dataset, grouping, context) {
  by <- Filter(Negate(is.null), grouping[c("split", "within")])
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
