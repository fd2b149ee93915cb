# Gene sets for `EnrichGO()`: a list of `members`, a sparse background x sets matrix, and `describe()`, which gives
# the sets' names. `symbols` holds each measured gene's symbol, named by gene.

listed_sets <- function(sets, symbols, call) {
  check(sets, rule("an annotation package, or a list of character vectors with unique names", function(x) {
    !is.data.frame(x) && length(x) > 0 && rlang::is_dictionaryish(x) && all(vapply(x, is.character, NA))
  }), "org.db", call)
  listed <- unlist(sets, use.names = FALSE)
  keys <- best_keys(symbols, unique(listed))
  check_species(symbols, keys %in% listed, listed, "the gene sets", call)
  list(members = set_members(symbols, keys, listed, rep(names(sets), lengths(sets))), describe = identity)
}

go_sets <- function(org.db, ontology, key.type, symbols, call) {
  check(org.db, rule('an annotation package such as "org.Hs.eg.db", or a named list of gene sets', function(x) {
    inherits(x, "OrgDb") || (rlang::is_string(x) && grepl("^org\\.[[:alnum:].]+\\.db$", x))
  }), call = call)
  require_packages(c(if (is.character(org.db)) org.db, "GO.db", "AnnotationDbi"), "Bioconductor", call)
  if (is.character(org.db)) org.db <- getExportedValue(org.db, org.db)
  offered <- AnnotationDbi::keytypes(org.db)
  if (!is.null(key.type)) check(key.type, one_of(offered), call = call)
  # Arabidopsis and yeast go by the IDs of their own databases.
  types <- key.type %||% intersect(c("SYMBOL", "ENSEMBL", "TAIR", "ORF", "COMMON"), offered)
  known <- lapply(types, function(type) AnnotationDbi::keys(org.db, type))
  keys <- lapply(known, best_keys, symbols = symbols)
  is_known <- Map(`%in%`, keys, known)
  best <- which.max(vapply(is_known, sum, 0L))
  check_species(symbols, is_known[[best]], known[[1]], paste("the annotation of", AnnotationDbi::species(org.db)), call)

  wanted <- unique(keys[[best]][is_known[[best]]])
  # Asking for GOALL, which has the ancestors too, takes several times as long.
  terms <- suppressMessages(AnnotationDbi::select(org.db, wanted, c("GO", "ONTOLOGY"), types[best]))
  terms <- terms[terms$ONTOLOGY %in% ontology, ]
  members <- with_ancestors(set_members(symbols, keys[[best]], terms[[types[best]]], terms$GO), ontology)
  describe <- function(ids) unname(AnnotationDbi::Term(GO.db::GOTERM)[ids])
  list(members = members[Matrix::rowSums(members) > 0, , drop = FALSE], describe = describe)
}

# A gene of a term also belongs to all of that term's ancestors.
with_ancestors <- function(members, ontology) {
  terms <- as.character(colnames(members))
  map <- getExportedValue("GO.db", paste0("GO", ontology, "ANCESTOR"))
  links <- AnnotationDbi::toTable(map[intersect(terms, AnnotationDbi::keys(map))])
  links <- links[links[[2]] != "all", ]
  Matrix::`%&%`(members, set_members(stats::setNames(nm = terms), terms, c(terms, links[[1]]), c(terms, links[[2]])))
}

# `listed` and `terms` pair a key with a set. Several genes may share a key.
set_members <- function(symbols, keys, listed, terms) {
  distinct <- unique(keys)
  sets <- unique(terms)
  rows <- match(listed, distinct)
  by_key <- Matrix::sparseMatrix(
    rows[!is.na(rows)], match(terms, sets)[!is.na(rows)],
    dims = c(length(distinct), length(sets))
  )
  `dimnames<-`(by_key[match(keys, distinct), , drop = FALSE], list(names(symbols), sets))
}
