#' Find the GO terms or gene sets that markers, or any other genes, are enriched in
#'
#' Runs a one-sided Fisher test of each group's genes against each gene set. The background is the genes that could
#' have been found, not the genome. For GO, a gene belongs to its terms and to all their ancestors, and genes without
#' any term in the ontology are left out of both the list and the background.
#'
#' @inheritParams FindDomainMarkers
#' @param markers The genes, as one of:
#'   * a data frame from [FindDomainMarkers()] or Seurat's `FindAllMarkers()`, whose raised genes are used;
#'   * another table of genes, as from [TestConditions()], [FindPSMGenes()], edgeR, limma or DESeq2. Genes that go up
#'     and genes that go down are tested apart;
#'   * a character vector, or a named list of them.
#' @param org.db A Bioconductor annotation package, such as `"org.Hs.eg.db"`, by name or as an object; GO.db must be
#'   installed too. Or a named list of character vectors, each a gene set.
#' @param ontology String: `"BP"` for biological process, `"MF"` for molecular function or `"CC"` for cellular
#'   component.
#' @param marker.p.adj Number from 0 to 1: a gene counts if its adjusted p-value is below this. `NULL` takes 0.01 for
#'   markers, and 0.05 for other tables.
#' @param top.n Whole number: use each group's strongest markers, up to this many, in place of `marker.p.adj`. Or
#'   `NULL`.
#' @param min.size,max.size Whole numbers: the fewest and the most background genes of a set that is tested.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep. 1 keeps every set with a marker.
#' @param collapse Logical: whether to fold a set into a stronger one that was found through mostly the same genes, as
#'   near-synonymous GO terms are.
#' @param background Character vector of the measured genes, named as in `markers`. `NULL` takes those that were tested,
#'   if `markers` is a result of this package or the whole table of a test.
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
#' | `similar` | The sets that were folded into this one |
#' @seealso [PlotEnrichment()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' markers <- FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2)
#' sets <- list(planted = head(markers$gene, 12), arbitrary = paste0("gene", 101:130))
#' EnrichGO(markers, sets)
#' @export
EnrichGO <- function(markers, org.db, ..., ontology = c("BP", "MF", "CC"), marker.p.adj = NULL, top.n = NULL,
                     min.size = 5, max.size = 500, max.p.adj = 0.05, collapse = TRUE, background = NULL,
                     key.type = NULL, verbose = TRUE) {
  call <- environment()
  rlang::check_required(markers)
  rlang::check_required(org.db)
  rlang::check_dots_empty()
  ontology <- choose_one(ontology, c("BP", "MF", "CC"))
  check(marker.p.adj, optional(number_between(0, 1)))
  check(collapse, flag())
  check(top.n, optional(whole_number(1)))
  check(min.size, whole_number(1))
  check(max.size, whole_number(min.size))
  check(max.p.adj, number_between(0, 1))
  check(key.type, optional(string()))
  context <- new_context(verbose = verbose)
  lists <- read_gene_lists(markers, call)
  if (isTRUE(attr(lists, "is_unfiltered"))) {
    say(context, "Taking every row of {.arg markers}: no column is named like {.field p_val_adj}.")
  }
  symbols <- read_background(background, lists, markers, call)
  limit <- marker.p.adj %||% if (isTRUE(attr(lists, "is_markers"))) 0.01 else 0.05
  chosen <- if (is.null(top.n)) lists[which(lists$p_val_adj < limit), ] else top_rows(lists, lists$cluster, top.n)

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
  backgrounds <- if (is.null(background)) attr(lists, "tested")
  tables <- lapply(seq_len(nlevels(chosen$cluster)), function(cluster) {
    own <- backgrounds[[cluster]]
    own <- if (is.null(own)) members else members[rownames(members) %in% own, , drop = FALSE]
    fisher_tests(chosen$gene[as.integer(chosen$cluster) == cluster], own, symbols, max.p.adj, collapse)
  })
  # The last table gives the columns when there is no group.
  table <- do.call(rbind, c(tables, list(fisher_tests(character(), members, symbols, 0, collapse))))
  cbind(
    cluster = as_level(rep(seq_along(tables), vapply(tables, nrow, 0L)), chosen$cluster), table["term"],
    description = sets$describe(table$term), table[-1]
  )
}

# `members` is background x sets.
fisher_tests <- function(genes, members, symbols, max.p.adj, collapse) {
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
  leader <- if (collapse) kept[leading_sets(hits[, kept, drop = FALSE])] else kept
  is_folded <- leader != kept
  similar <- split(table$term[kept[is_folded]], factor(leader[is_folded], kept[!is_folded]))
  kept <- kept[!is_folded]
  names <- unname(symbols[genes])
  in_set <- function(set) toString(names[hits@i[(hits@p[set] + 1):hits@p[set + 1]] + 1])
  cbind(unname_rows(table[kept, ]), genes = vapply(kept, in_set, ""), similar = unname(vapply(similar, toString, "")))
}

# Two sets are alike if this share of their hits is common to both (Jaccard's index).
min_shared_hits <- 0.5

# `hits` is genes x sets, the strongest first. Gives for each set the first that it is alike to, and that leads.
leading_sets <- function(hits) {
  hits <- hits * 1
  sizes <- Matrix::colSums(hits)
  leader <- rep(NA_integer_, ncol(hits))
  for (set in seq_along(leader)) {
    if (!is.na(leader[set])) next
    shared <- as.vector(Matrix::crossprod(hits, hits[, set]))
    leader[is.na(leader) & shared >= min_shared_hits * (sizes + sizes[set] - shared)] <- set
  }
  leader
}
