markers <- markers_of()
genes <- rownames(tissue$counts)
enrich <- function(..., collapse = FALSE, verbose = FALSE) EnrichGO(..., collapse = collapse, verbose = verbose)

fisher_p <- function(chosen, set, background) {
  sides <- function(members) factor(background %in% members, c(TRUE, FALSE))
  fisher.test(table(sides(chosen), sides(set)), alternative = "greater")$p.value
}

test_that("p-values match fisher.test(), against the measured genes", {
  sets <- withr::with_seed(1, lapply(setNames(5:16 * 3, letters[1:12]), function(n) c(sample(genes, n), "unmeasured")))
  sets$planted <- rep(markers$gene[1:8], 2)
  found <- enrich(markers, sets, max.p.adj = 1)
  for (group in levels(markers$cluster)) {
    chosen <- subset(markers, cluster == group & p_val_adj < 0.01)$gene
    expected <- vapply(sets, fisher_p, 0, chosen = chosen, background = genes)
    rows <- found[found$cluster == group, ]
    expect_equal(log(rows$p_val), log(unname(expected[rows$term])))
    expect_equal(rows$p_val_adj, unname(p.adjust(expected, "BH")[rows$term]))
  }
  expect_identical(found$genes[1], toString(markers$gene[1:8]))
  top <- enrich(markers, sets, top.n = 4, max.p.adj = 1)
  expect_equal(top$p_val[top$term == "planted"][1], fisher_p(markers$gene[1:4], sets$planted, genes))
})

test_that("nothing significant is an empty table, and bad input an error", {
  sets <- list(every = genes)
  expect_identical(dim(enrich(markers, sets)), c(0L, 12L))
  expect_identical(dim(enrich(markers[0, ], sets)), c(0L, 12L))
  bare <- data.frame(columns_of(markers))
  expect_error(enrich(bare, sets), "background")
  expect_identical(enrich(bare, sets, background = genes, max.p.adj = 1), enrich(markers, sets, max.p.adj = 1))
  expect_error(enrich(markers, sets, background = genes[1:5]), "not in `background`")
  expect_error(enrich(markers, list(upper = toupper(genes))), "wrong species")
  expect_error(enrich(markers, list(genes)), "unique names")
  expect_error(enrich(markers, list(small = genes[1:2])), "min.size")
  expect_error(enrich(markers, "org.None.eg.db"), "BiocManager::install")
  expect_error(enrich(genes, sets), "rownames")
  expect_error(enrich(1:3, sets), "gene names")
})

test_that("vectors, lists and the tables of other tools give the same test", {
  sets <- list(planted = genes[1:10], other = genes[51:70])
  expected <- fisher_p(genes[3:14], sets$planted, genes)
  expect_equal(enrich(genes[3:14], sets, background = genes)$p_val, expected)
  expect_equal(enrich(list(a = genes[3:14], b = genes[90:95]), sets, background = genes)$p_val, expected)
  is_found <- seq_along(genes) %in% c(3:14, 51:62)
  table <- data.frame(logFC = rep(c(1, -1), each = 50), PValue = 1 - is_found, FDR = 1 - is_found, row.names = genes)
  found <- enrich(table, sets)
  expect_identical(paste(found$cluster, found$term), c("up planted", "down other"))
  expect_equal(found$p_val[1], expected)
  expect_error(enrich(transform(table, FDR = 0.5)[is_found, ], sets), "which genes were measured")
  expect_identical(
    enrich(data.frame(gene = genes, logFC = 100:1)[100:1, ], sets, top.n = 10, background = genes)$overlap,
    10L
  )
  expect_gt(nrow(enrich(trends_of(psm = tissue$gradient), sets, max.p.adj = 1)), 0)
})

test_that("sets that were found through the same genes are folded into the strongest", {
  sets <- list(wide = genes[1:14], exact = genes[1:10], apart = genes[21:28])
  found <- EnrichGO(genes[c(1:10, 21:28)], sets, background = genes, verbose = FALSE)
  expect_identical(paste(found$term, found$similar), c("exact wide", "apart "))
})

test_that("GO terms are carried up the ontology, by symbol or Ensembl ID", {
  skip_if_not_installed("org.Hs.eg.db")
  skip_if_not_installed("GO.db")
  human <- org.Hs.eg.db::org.Hs.eg.db
  look_up <- function(...) suppressMessages(AnnotationDbi::select(human, ...))
  myelin <- c("MBP", "PLP1", "MAG", "MYRF", "UGT8", "FA2H", "ASPA", "CLDN11")
  others <- c("ALB", "INS", "ACTB", "CD4", "CD19", "COL1A1", "KRT5", "TP53", "EGFR", "MYH7", "GCG", "CFTR", "LYZ")
  table <- function(genes) data.frame(cluster = "WM", gene = genes, p_val = 0, p_val_adj = 0, avg_log2FC = 1)
  found <- enrich(table(myelin), "org.Hs.eg.db", background = c(myelin, others, "no such gene"))

  # From the annotation package's own list of each gene's terms and their ancestors.
  inherited <- look_up(c(myelin, others), "GOALL", "SYMBOL")
  for (ontology in c("BP", "MF", "CC")) {
    pairs <- unique(inherited[inherited$ONTOLOGYALL %in% ontology, c("GOALL", "SYMBOL")])
    every <- enrich(table(c(myelin, others)), human, ontology = ontology, background = c(myelin, others),
      min.size = 1, max.p.adj = 1
    )
    expect_setequal(every$term, pairs$GOALL)
    expect_equal(every$n.term, unname(lengths(split(pairs$SYMBOL, pairs$GOALL))[every$term]))
  }
  members <- inherited$SYMBOL[inherited$GOALL %in% "GO:0007272"]
  row <- found[found$term == "GO:0007272", ]
  expect_identical(row$description, "ensheathment of neurons")
  expect_equal(row$p_val, fisher_p(myelin, members, c(myelin, others)))

  ids <- look_up(c(myelin, others), "ENSEMBL", "SYMBOL")
  ids <- paste0(ids$ENSEMBL[!duplicated(ids$SYMBOL)], ".5")
  by_id <- enrich(table(ids[1:8]), human, background = ids)
  expect_identical(by_id$p_val[match(found$term, by_id$term)], found$p_val)
  with_symbols <- structure(table(ids[1:8]), background = setNames(c(myelin, others), ids))
  expect_identical(enrich(with_symbols, human)[c("term", "p_val", "genes")], found[c("term", "p_val", "genes")])
  mouse <- tools::toTitleCase(tolower(c(myelin, others)))
  expect_error(enrich(table(mouse[1:8]), human, background = mouse), "wrong species")
})
