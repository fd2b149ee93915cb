# The ligand-receptor database: a table of `pairs`, and `genes`, which for each role lists the symbols of every pair.

cofactor_roles <- c("agonist", "antagonist", "co_A_receptor", "co_I_receptor")

read_database <- function(db, protein.only, context) {
  call <- context$call
  check(db, rule('"human", "mouse", a CellChatDB list, a data frame or the path of a file', function(x) {
    is.list(x) || (rlang::is_string(x) && (tolower(x) %in% names(cellchat_hashes) || utils::file_test("-f", x)))
  }), call = call)
  if (is.character(db)) {
    db <- if (tolower(db) %in% names(cellchat_hashes)) {
      fetch_cellchat(tolower(db), context)
    } else if (grepl("\\.(rda|rdata)$", db, ignore.case = TRUE)) {
      load_cellchat(db, call)
    } else {
      read_pair_file(db, call)
    }
  }
  database <- if (is.data.frame(db)) table_database(db, call) else cellchat_database(db, call)
  is_used <- !(protein.only & grepl("^non.?protein", database$annotation, ignore.case = TRUE))
  if (!any(is_used)) {
    cli::cli_abort(c(
      "{.arg db} holds no pairs to use.",
      i = "Add pairs, or keep non-protein ones with {.code protein.only = FALSE}."
    ), call = call)
  }
  database$pairs$annotation <- as.character(database$annotation)
  list(pairs = database$pairs[is_used, ], genes = lapply(database$genes, `[`, is_used))
}

needs_contact <- function(database) grepl("contact|juxtacrine", database$pairs$annotation, ignore.case = TRUE)

cellchat_database <- function(db, call) {
  columns <- c("interaction_name", "pathway_name", "ligand", "receptor")
  if (!is.data.frame(db[["interaction"]]) || !all(columns %in% names(db$interaction))) {
    cli::cli_abort(c(
      "{.arg db} is no CellChatDB list, whose table {.field interaction} has the columns {.field {columns}}.",
      i = "Pass your own pairs as a data frame with the columns {.field ligand} and {.field receptor}."
    ), call = call)
  }
  pairs <- list2DF(lapply(db$interaction[columns], as.character))
  # For each name, the genes in that row of the table, or else `otherwise`.
  look_up <- function(names, table, otherwise) {
    table <- as.matrix(table %||% matrix("", 0, 0))
    is_gene <- !is.na(table) & table != ""
    genes <- split(table[is_gene], factor(row(table)[is_gene], seq_len(nrow(table))))
    rows <- match(names, rownames(table))
    replace(otherwise, !is.na(rows), genes[rows[!is.na(rows)]])
  }
  none <- rep(list(character()), nrow(pairs))
  genes <- c(
    lapply(pairs[c("ligand", "receptor")], function(names) look_up(names, db[["complex"]], as.list(names))),
    lapply(stats::setNames(nm = cofactor_roles), function(role) look_up(db$interaction[[role]], db[["cofactor"]], none))
  )
  list(pairs = pairs, genes = genes, annotation = db$interaction[["annotation"]] %||% character(nrow(pairs)))
}

# Keeps the pairs whose subunits were all measured. `rows` are the rows of the counts with any gene of the database,
# and `genes` become places among them.
match_database <- function(database, dataset, orthologues, context) {
  call <- context$call
  if (!is.null(orthologues)) database$genes <- in_other_species(database$genes, orthologues, dataset, call)
  # An underscore joins the subunits of a complex, unless it is part of a measured gene's own name.
  for (role in c("ligand", "receptor")) {
    names <- database$pairs[[role]]
    is_gene <- lengths(database$genes[[role]]) > 1 & !is.na(match_genes(names, c(dataset$symbols, dataset$genes)))
    is_gene <- is_gene & !vapply(database$genes[[role]], function(genes) genes[1], "") %in% dataset$symbols
    database$genes[[role]][is_gene] <- as.list(names[is_gene])
  }
  known <- unique(unlist(database$genes, use.names = FALSE))
  symbols <- stats::setNames(dataset$symbols, dataset$genes)
  keys <- best_keys(symbols, known)
  check_species(symbols, keys %in% known, known, "the database", call)
  rows <- which(keys %in% known)
  # Of several rows with one symbol, the most expressed stands for it.
  if (anyDuplicated(keys[rows])) rows <- rows[order(-gene_totals(dataset)[rows])]
  rows <- rows[!duplicated(keys[rows])]

  total <- nrow(database$pairs)
  places <- lapply(database$genes, function(role) {
    pair <- rep(seq_len(total), lengths(role))
    place <- match(unlist(role, use.names = FALSE), keys[rows])
    unname(split(place[!is.na(place)], factor(pair[!is.na(place)], seq_len(total))))
  })
  is_whole <- function(role) lengths(places[[role]]) == pmax(lengths(database$genes[[role]]), 1)
  measured <- which(is_whole("ligand") & is_whole("receptor"))
  say(context, paste(
    "The measured genes cover {big(length(measured))} of the database's {big(total)} pairs",
    "({signif(100 * length(measured) / total, 2)}%)."
  ))
  list(
    pairs = database$pairs[measured, ], genes = lapply(places, `[`, measured), rows = rows,
    coverage = c(database = total, measured = length(measured)), pathways = unique(database$pairs$pathway_name)
  )
}

# The database's `genes` under the names of their measured orthologues. A gene without one counts as unmeasured.
in_other_species <- function(genes, orthologues, dataset, call) {
  check(
    orthologues,
    rule("a data frame with two or more columns", function(x) is.data.frame(x) && ncol(x) > 1),
    call = call
  )
  columns <- lapply(orthologues, function(names) trimws(as.character(names)))
  known <- unique(unlist(genes, use.names = FALSE))
  symbols <- stats::setNames(dataset$symbols, dataset$genes)
  in_database <- vapply(columns, function(names) sum(known %in% names), 0)
  rows <- lapply(columns, function(names) match(names, best_keys(symbols, unique(names))))
  measured <- vapply(rows, function(own) length(unique(stats::na.omit(own))), 0)
  # Where the species share symbols, either column may match either side.
  fit <- outer(in_database, measured) * (1 - diag(length(columns)))
  if (max(fit) == 0) {
    cli::cli_abort(c(
      "{.arg orthologues} does not link the measured genes to the database's.",
      i = "One column needs names like {.val {unname(symbols[1])}}, and another symbols like {.val {known[1]}}."
    ), call = call)
  }
  best <- arrayInd(which.max(fit), dim(fit))
  own <- rows[[best[2]]]
  ranked <- order(-gene_totals(dataset)[own], na.last = NA)
  translated <- dataset$symbols[own[ranked][match(known, columns[[best[1]]][ranked])]]
  translated[is.na(translated)] <- paste("no orthologue of", known[is.na(translated)])
  lapply(genes, function(role) {
    pair <- factor(rep(seq_along(role), lengths(role)), seq_along(role))
    unname(split(translated[match(unlist(role, use.names = FALSE), known)], pair))
  })
}
