#' Map ligand-receptor signalling cell by cell
#'
#' Shows where in the tissue a signal is received, and tests whether its ligand and its receptor lie close together.
#' It needs no domains or cell types, and it sees genes that only a few cells express.
#'
#' A cell's score is its own log-normalised receptor, times the mean log-normalised ligand of the cells around it. For
#' a contact pair those are the cells that touch it. For a secreted pair they are all within `range`, and nearer ones
#' count more. A pathway's score is the sum over its pairs.
#'
#' Any two genes with broad patterns overlap somewhere. The test therefore asks whether the receptor follows the ligand
#' more closely than an unrelated gene with such a pattern would. It compares cells of like sequencing depth within
#' each sample. A pair that fills one large region counts as little evidence; one that meets in many places, as much.
#'
#' @inheritParams FindCommunication
#' @param pairs Character vector of pairs to map, by their `interaction_name`, such as `"CCL19_CCR7"`. Or `NULL`.
#' @param pathways Character vector of pathways to map, such as `"CXCL"`. Or `NULL`.
#' @param top.n Whole number. Without `pairs` or `pathways`, every measured pair is tested, and this many of the
#'   strongest are mapped.
#' @returns A list:
#'
#' | Element | Holds |
#' |---|---|
#' | `pairs` | A data frame, strongest first, with a row for each tested pair |
#' | `pathways` | The same for pathways, whose p-value joins those of their `n.pairs` by Simes's rule |
#' | `scores` | A matrix with a row for each cell of `object`, and a column for each mapped pair or pathway |
#'
#' In `pairs`, `correlation` is that of the receptor with the surrounding ligand, and `statistic` is its z-score.
#' `p_val` is one-sided, and `p_val_adj` is Benjamini and Hochberg's. A pair that is never detected has no statistic.
#' @references Clifford et al. (1989). Assessing the significance of the correlation between two spatial processes.
#' @seealso [PlotCommunication()] draws the maps. [FindCommunication()] scores signals between groups.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' db <- data.frame(ligand = paste0("gene", 1:30), receptor = paste0("gene", 31:60))
#' maps <- MapCommunication(tissue$counts, db, top.n = 2, coords = tissue$coords, threads = 2)
#' head(maps$pairs)
#' PlotCommunication(tissue$counts, maps, coords = tissue$coords)
#' @export
MapCommunication <- function(object, db, ..., pairs = NULL, pathways = NULL, top.n = 20, range = NULL,
                             orthologues = NULL, protein.only = TRUE, counts = NULL, coords = NULL, sample.by = NULL,
                             assay = NULL, layer = NULL, values = "auto", reduction = NULL, threads = NULL,
                             verbose = TRUE) {
  rlang::check_required(db)
  rlang::check_dots_empty()
  check(top.n, whole_number(0))
  check(range, optional(positive_number()))
  check(protein.only, flag())
  context <- new_context(threads, verbose)
  call <- context$call
  dataset <- read_dataset(
    object, c("counts", "coords", "samples"), context, optional_fit(object, reduction, call),
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  dataset <- select_genes(dataset, NULL, context)
  doubt_range(dataset, range, context)
  whole <- read_database(db, protein.only, context)
  database <- match_database(whole, dataset, orthologues, context)
  if (nrow(database$pairs) == 0) {
    cli::cli_abort(c("No pair of {.arg db} has all its genes measured.", i = "Pass pairs among the object's genes."))
  }
  columns <- c(
    wanted_columns(pairs, "interaction_name", "pair", database, whole, call),
    wanted_columns(setdiff(pathways, pairs), "pathway_name", "pathway", database, whole, call)
  )
  mapped <- if (is.null(columns)) min(top.n, nrow(database$pairs)) else length(columns)
  if (as.numeric(mapped) * length(dataset$cells) > max_map_scores) {
    cli::cli_abort(c(
      "{big(mapped)} maps of {big(length(dataset$cells))} cells are over the limit of {big(max_map_scores)} scores.",
      i = "Ask for fewer {.arg pairs}, or lower {.arg top.n}."
    ))
  }
  values <- min(
    as.numeric(length(dataset$cells)) * length(database$rows),
    if (is.null(dataset$shelves)) length(dataset$counts@x)
  )
  check_bytes(
    24 * values + length(dataset$cells) * (1400 + 32 * mapped),
    context,
    "Otherwise map fewer pairs, or fewer cells."
  )
  map_communication(dataset, database, columns, list(range = range, strongest = top.n), context)
}

max_map_scores <- 2.5e8

# For each of the `wanted` names in a `column` of the database, its measured pairs.
wanted_columns <- function(wanted, column, what, database, whole, call) {
  if (length(wanted) == 0) {
    return(NULL)
  }
  is_chosen(wanted, NULL, unique(whole$pairs[[column]]), what, call)
  columns <- lapply(stats::setNames(nm = unique(wanted)), function(name) which(database$pairs[[column]] == name))
  if (any(lengths(columns) == 0)) {
    cli::cli_abort(c(
      "The genes of the {what} {.val {names(columns)[lengths(columns) == 0]}} were not all measured.",
      i = "Leave it out. Without {.arg pairs} and {.arg pathways}, the result lists what was measured."
    ), call = call)
  }
  columns
}

# `columns` lists the pairs of each map, or is `NULL` for the strongest.
map_communication <- function(dataset, database, columns, wanted, context) {
  tested <- if (is.null(columns)) seq_len(nrow(database$pairs)) else sort(unique(unlist(columns)))
  genes <- lapply(database$genes, `[`, tested)
  genes[cofactor_roles] <- list(rep(list(integer()), length(tested)))
  used <- sort(unique(unlist(genes)))
  genes <- lapply(genes, lapply, match, used)
  selection <- core_selection(
    only_genes(dataset, database$rows[used], context$call),
    seq_along(dataset$cells),
    database$rows[used]
  )
  selection$samples <- as.integer(dataset$sample)
  wanted$contact_pairs <- which(needs_contact(database)[tested])
  wanted["columns"] <- list(if (!is.null(columns)) unname(lapply(columns, match, tested)))
  found <- await(.Call(wrap__start_maps, selection, genes, wanted, context$threads), context)

  pairs <- cbind(take_rows(database$pairs, tested), lapply(found[c("correlation", "statistic")], nan_to_na))
  pairs$p_val <- replace(stats::pnorm(-pairs$statistic), is.na(pairs$statistic), 1)
  pairs$p_val_adj <- stats::p.adjust(pairs$p_val, "BH")
  columns <- columns %||% stats::setNames(as.list(found$first_pairs), pairs$interaction_name[found$first_pairs])
  scores <- matrix(found$scores, length(dataset$cells))
  for (column in seq_along(columns)) {
    measured <- lapply(pairs_by_panel(dataset, database, columns[[column]], seq_len(nrow(scores))), `[[`, "cells")
    if (!is.null(dataset$panels)) scores[!seq_len(nrow(scores)) %in% unlist(measured), column] <- NA
  }
  scores <- spread(scores, dataset$cells, dataset$lookup$n_cells)
  dimnames(scores) <- list(dataset$lookup$names, names(columns))
  list(pairs = take_rows(pairs, order(-pairs$statistic)), pathways = pathway_tests(pairs), scores = scores)
}

nan_to_na <- function(values) replace(values, is.nan(values), NA)

pathway_tests <- function(pairs) {
  p <- split(pairs$p_val, factor(pairs$pathway_name, unique(pairs$pathway_name)))
  simes <- vapply(p, function(own) min(stats::p.adjust(own, "BH")), 0, USE.NAMES = FALSE)
  table <- data.frame(
    pathway_name = names(p), n.pairs = unname(lengths(p)), p_val = simes, p_val_adj = stats::p.adjust(simes, "BH")
  )
  take_rows(table, order(simes))
}
