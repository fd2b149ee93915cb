# The names of genes, and finding genes by them.

# Each row's unique name (`genes`) and symbol (`symbols`). `table` is the feature metadata, or `NULL`.
gene_names <- function(names, table) {
  names <- as.character(names)
  column <- grep("^((gene|feature|hgnc|mgi)[._]?(symbols?|names?)|symbols?)$", names(table), ignore.case = TRUE)[1]
  symbols <- if (is.na(column)) names else as.character(table[[column]])[match(names, rownames(table))]
  list(genes = make.unique(names), symbols = ifelse(is.na(symbols) | symbols == "", names, symbols))
}

# Seurat turns `_` and `|` into `-`, and `make.names()` turns all three into dots and puts an X before a digit.
gene_spelling <- function(names) sub("^X([0-9.])", "\\1", gsub("[^[:alnum:]]", ".", names))

# `match()` that also finds a name that was altered so, if it can only have been one of the `known`.
match_genes <- function(names, known) {
  rows <- match(names, known)
  is_open <- is.na(rows)
  if (any(is_open)) {
    spellings <- gene_spelling(known)
    is_ambiguous <- spellings %in% spellings[duplicated(spellings) & !duplicated(known)]
    rows[is_open] <- match(gene_spelling(names[is_open]), replace(spellings, is_ambiguous, NA), incomparables = NA)
  }
  rows
}

# The rows that `features` names, by row name or else by symbol.
find_genes <- function(features, dataset, name, call) {
  check(features, rule("gene names", function(x) is.character(x) && length(x) > 0), name, call)
  rows <- match(features, dataset$genes)
  rows[is.na(rows)] <- match(features[is.na(rows)], dataset$symbols)
  rows[is.na(rows)] <- match_genes(features[is.na(rows)], dataset$genes)
  if (anyNA(rows)) {
    cli::cli_abort(c(
      "{sum(is.na(rows))} of {.arg {name}} {?is/are} not among the genes (first: {.val {features[is.na(rows)][1]}}).",
      i = "Use the object's row names or symbols, and leave out control probes."
    ), call = call)
  }
  unique(rows)
}

# The dataset with its counts loaded, its `panels`, and the rows that a step is to work on as `tested`.
select_genes <- function(dataset, features, context) {
  dataset <- add_panels(load_counts(dataset, context), context)
  dataset$tested <- tested_rows(dataset, features, context$call)
  dataset
}

tested_rows <- function(dataset, features, call) {
  if (is.null(features)) seq_along(dataset$genes) else find_genes(features, dataset, "features", call)
}

# Adds the `gene` of each row, and its `symbol` where the object has other names.
name_genes <- function(table, rows, dataset) {
  table$gene <- dataset$genes[rows]
  if (!identical(dataset$symbols, rownames(dataset$counts) %||% dataset$genes)) table$symbol <- dataset$symbols[rows]
  table
}

# The genes' symbols or their row names, whichever are more often `known`, and spelt as those are. Ensembl IDs lose
# their version.
best_keys <- function(symbols, known) {
  options <- list(unname(symbols), names(symbols), sub("^(ENS[A-Z]*[0-9]+)\\.[0-9]+$", "\\1", names(symbols)))
  rows <- lapply(unique(options), match_genes, known)
  best <- which.max(vapply(rows, function(found) sum(!is.na(found)), 0L))
  ifelse(is.na(rows[[best]]), unique(options)[[best]], known[rows[[best]]])
}

# Human and mouse symbols differ mostly in case, and a few, such as C3, not at all.
check_species <- function(symbols, is_known, known, what, call) {
  in_any_case <- sum(toupper(symbols) %in% toupper(known))
  if (sum(is_known) <= in_any_case / 2) {
    cli::cli_abort(c(
      "{big(sum(is_known))} of the {big(length(symbols))} measured genes are in {what}.",
      i = "They are named like {.val {unname(utils::head(symbols, 3))}}, not like {.val {utils::head(known, 3)}}.",
      i = if (in_any_case > 0) "{big(in_any_case)} match in another letter case, which suggests the wrong species.",
      i = "Use the genes' own species. Symbols belong in the row names, or in a feature column {.field symbol}."
    ), call = call)
  }
}
