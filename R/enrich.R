#' Find the GO terms or gene sets that each domain's markers are enriched in
#'
#' Runs a one-sided Fisher test of each group's markers against each gene set. The background is the genes that
#' could have been markers, not the genome. For GO, a gene belongs to its terms and to all their ancestors, and genes
#' without any term in the ontology are left out of both markers and background.
#'
#' @inheritParams FindDomainMarkers
#' @param markers Data frame from [FindDomainMarkers()]. Only markers that are higher in their group are used.
#' @param org.db A Bioconductor annotation package, such as `"org.Hs.eg.db"`, by name or as an object; GO.db must be
#'   installed too. Or a named list of character vectors, each a gene set.
#' @param ontology String: `"BP"` for biological process, `"MF"` for molecular function or `"CC"` for cellular
#'   component.
#' @param marker.p.adj Number from 0 to 1: a marker counts if its adjusted p-value is below this.
#' @param top.n Whole number: use each group's strongest markers, up to this many, in place of `marker.p.adj`. Or
#'   `NULL`.
#' @param min.size,max.size Whole numbers: the fewest and the most background genes of a set that is tested.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep. 1 keeps every set with a marker.
#' @param background Character vector of the measured genes, named as in `markers$gene`. `NULL` takes those that
#'   [FindDomainMarkers()] could have called.
#' @param key.type String: the kind of gene name, one of `AnnotationDbi::keytypes(org.db)`. `NULL` takes symbols or
#'   Ensembl IDs, whichever match more genes; for Arabidopsis and yeast, also TAIR and ORF names.
#' @returns A data frame with a row for each enriched set, by group and then strongest first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `cluster`, `term`, `description` | The group, and the set's ID and name |
#' | `overlap`, `n.markers`, `n.term`, `n.background` | The genes in both, the markers, the set and the background |
#' | `fold.enrichment` | The overlap, over that expected by chance |
#' | `p_val`, `p_val_adj` | The p-value, and Benjamini and Hochberg's adjustment over the group's tests |
#' | `genes` | The markers in the set, strongest first |
#' @seealso [PlotEnrichment()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' markers <- FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2)
#' sets <- list(planted = head(markers$gene, 12), arbitrary = paste0("gene", 101:130))
#' EnrichGO(markers, sets)
#' @export
EnrichGO <- function(markers, org.db, ..., ontology = c("BP", "MF", "CC"), marker.p.adj = 0.01, top.n = NULL,
                     min.size = 5, max.size = 500, max.p.adj = 0.05, background = NULL, key.type = NULL,
                     verbose = TRUE) {
  call <- environment()
  rlang::check_required(markers)
  rlang::check_required(org.db)
  rlang::check_dots_empty()
  ontology <- choose_one(ontology, c("BP", "MF", "CC"))
  check(marker.p.adj, number_between(0, 1))
  check(top.n, optional(whole_number(1)))
  check(min.size, whole_number(1))
  check(max.size, whole_number(min.size))
  check(max.p.adj, number_between(0, 1))
  check(key.type, optional(string()))
  context <- new_context(verbose = verbose)
  raised <- raised_markers(markers, call)
  symbols <- read_background(background, markers, call)
  chosen <- if (is.null(top.n)) {
    raised[which(raised$p_val_adj < marker.p.adj), ]
  } else {
    top_rows(raised, raised$cluster, top.n)
  }

  sets <- if (is.list(org.db)) {
    listed_sets(org.db, symbols, call)
  } else {
    go_sets(org.db, ontology, key.type, symbols, call)
  }
  sizes <- Matrix::colSums(sets$members)
  tested <- which(sizes >= min.size & sizes <= max.size)
  if (length(tested) == 0) {
    cli::cli_abort(c(
      "No gene set has from {min.size} to {max.size} of the measured genes.",
      i = "Change {.arg min.size} or {.arg max.size}."
    ))
  }
  say(context, "Testing {big(length(tested))} of {big(length(sizes))} sets, against {big(nrow(sets$members))} genes.")
  members <- sets$members[, tested, drop = FALSE]
  tables <- lapply(split(chosen$gene, chosen$cluster), fisher_tests, members, symbols, max.p.adj)
  # The last table gives the columns when there is no group.
  table <- do.call(rbind, c(unname(tables), list(fisher_tests(character(), members, symbols, 0))))
  cbind(
    cluster = as_level(rep(seq_along(tables), vapply(tables, nrow, 0L)), chosen$cluster), table["term"],
    description = sets$describe(table$term), table[-1]
  )
}

# The symbol of each measured gene, named by gene.
read_background <- function(background, markers, call) {
  check(background, optional(rule("gene names", function(x) is.character(x) && !anyNA(x))), call = call)
  recorded <- attr(markers, "background")
  if (is.null(background) && is.null(recorded)) {
    cli::cli_abort(c(
      "{.arg markers} does not say which genes were measured.",
      i = "Pass them as {.arg background}, such as {.code rownames(object)}."
    ), call = call)
  }
  symbols <- if (is.null(background)) recorded else stats::setNames(nm = unique(background))
  known <- intersect(names(symbols), names(recorded))
  symbols[known] <- recorded[known]
  absent <- setdiff(markers$gene, names(symbols))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{length(absent)} marker{?s} {?is/are} not in {.arg background} (first: {.val {absent[1]}}).",
      i = "Pass every measured gene as {.arg background}, named as in {.arg markers}."
    ), call = call)
  }
  symbols
}

# `members` is background x sets.
fisher_tests <- function(genes, members, symbols, max.p.adj) {
  genes <- intersect(genes, rownames(members))
  hits <- members[genes, , drop = FALSE]
  overlap <- unname(Matrix::colSums(hits))
  size <- unname(Matrix::colSums(members))
  p <- stats::phyper(overlap - 1, size, nrow(members) - size, length(genes), lower.tail = FALSE)
  table <- data.frame(
    term = colnames(members), overlap = overlap, n.markers = length(genes), n.term = size,
    n.background = nrow(members), fold.enrichment = (overlap / length(genes)) / (size / nrow(members)),
    p_val = p, p_val_adj = stats::p.adjust(p, "BH")
  )
  kept <- which(overlap > 0 & table$p_val_adj <= max.p.adj)
  kept <- kept[order(p[kept])]
  names <- unname(symbols[genes])
  in_set <- function(set) toString(names[hits@i[(hits@p[set] + 1):hits@p[set + 1]] + 1])
  cbind(unname_rows(table[kept, ]), genes = vapply(kept, in_set, ""))
}
