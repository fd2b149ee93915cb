# The genes that `EnrichGO()` is given, as a table of `cluster`, `gene` and `p_val_adj`, the strongest first. Its
# attribute `tested` has the genes that each cluster could have held, where the input shows them.

# What Seurat, edgeR, limma, DESeq2, scanpy and this package call each column, in lower case.
gene_table_columns <- list(
  gene = c("gene", "feature", "genes", "symbol", "gene_symbol", "gene_name", "gene_id", "names"),
  group = c("cluster", "group", "domain"),
  p = c("p_val", "pvalue", "p.value", "pvals", "pval", "p_value", "p"),
  adjusted = c(
    "p_val_adj",
    "fdr",
    "padj",
    "adj.p.val",
    "pvals_adj",
    "qvalue",
    "q_value",
    "qval",
    "q",
    "p.adjust",
    "p_adj"
  ),
  effect = c(
    "avg_log2fc",
    "effect",
    "logfc",
    "log2foldchange",
    "logfoldchanges",
    "avg_logfc",
    "log2fc",
    "lfc",
    "correlation"
  )
)

read_gene_lists <- function(genes, call) {
  if (methods::is(genes, "DataFrame") || methods::is(genes, "TopTags")) genes <- as.data.frame(genes)
  if (is.data.frame(genes)) {
    return(read_gene_table(genes, call))
  }
  is_names <- function(x) is.character(x) || is.factor(x)
  check(genes, rule("a table of genes, a vector of gene names, or a named list of such vectors", function(x) {
    is_names(x) || (is.list(x) && rlang::is_dictionaryish(x) && all(vapply(x, is_names, NA)))
  }), "markers", call)
  lists <- lapply(if (is.list(genes)) genes else list(genes = genes), as.character)
  cluster <- new_factor(rep(seq_along(lists), lengths(lists)), names(lists))
  table <- data.frame(cluster, gene = as.character(unlist(lists)), p_val_adj = rep(-Inf, length(cluster)))
  table[!is.na(table$gene), ]
}

read_gene_table <- function(table, call) {
  columns <- lapply(gene_table_columns, function(known) {
    found <- stats::na.omit(match(known, tolower(names(table))))
    if (length(found) > 0) table[[found[1]]]
  })
  if (is.null(columns$gene) && !is.character(attr(table, "row.names"))) {
    cli::cli_abort(c(
      "Found no genes in {.arg markers}, whose columns are {.val {names(table)}}.",
      i = "Name their column {.field gene}, or make them the row names."
    ), call = call)
  }
  rows <- nrow(table)
  gene <- as.character(columns$gene %||% rownames(table))
  group <- groups_of(columns$group %||% rep("genes", rows))
  is_markers <- "cluster" %in% names(table) && "avg_log2FC" %in% names(table)
  if (is_markers) group <- as.factor(table$cluster)
  if (!is.null(table[["condition"]])) group <- comparison_names(group, table$condition)
  adjusted <- columns$adjusted %||% if (is.null(columns[["p"]])) rep(-Inf, rows) else columns[["p"]]
  tested <- tested_genes(table, gene, group, columns[["p"]] %||% adjusted)

  cluster <- group
  if (!is.null(columns$effect) && !is_markers) {
    sides <- paste(rep(levels(group), each = 2), c("up", "down"))
    cluster <- new_factor(2L * as.integer(group) - (columns$effect > 0), sub("^genes ", "", sides))
    tested <- rep(tested, each = 2)
  }
  kept <- which(!is.na(gene) & !is.na(cluster) & (!is_markers | (columns$effect %||% 1) > 0))
  kept <- kept[order(
    (columns[["p"]] %||% adjusted)[kept],
    if (is_markers) kept else -abs(columns$effect %||% numeric(rows))[kept]
  )]
  lists <- data.frame(cluster = cluster[kept], gene = gene[kept], p_val_adj = adjusted[kept])
  structure(
    lists,
    tested = unname(tested),
    is_markers = is_markers,
    is_unfiltered = all(adjusted %in% -Inf) && rows > 0
  )
}

# The genes of each group, if the table is the whole of a test and so its own background. Otherwise `NULL`.
tested_genes <- function(table, gene, group, p) {
  # A result of `TestConditions()` remembers them, so that its rows can be filtered.
  remembered <- attr(table, "tested")
  if (!is.null(remembered)) {
    return(unname(remembered[levels(group)]))
  }
  is_whole <- isTRUE(mean(p > 0.05, na.rm = TRUE) > 0.2)
  if (is_whole && is.null(attr(table, "background"))) split(gene[!is.na(p)], group[!is.na(p)])
}

# The symbol of each measured gene, named by gene. `given` is what the `lists` were read from.
read_background <- function(background, lists, given, call) {
  check(background, optional(rule("gene names", function(x) is.character(x) && !anyNA(x))), call = call)
  recorded <- attr(given, "background")
  if (is.null(recorded) && !is.null(attr(lists, "tested"))) {
    recorded <- stats::setNames(nm = unique(c(unlist(attr(lists, "tested")), lists$gene)))
    if (all(c("feature", "symbol") %in% names(given))) recorded[given$feature] <- given$symbol
  }
  if (is.null(background) && is.null(recorded)) {
    cli::cli_abort(c(
      "{.arg markers} does not say which genes were measured. Against all genes, any list from a tissue is enriched.",
      i = "Pass them as {.arg background}, such as {.code rownames(object)}."
    ), call = call)
  }
  symbols <- if (is.null(background)) recorded else stats::setNames(nm = unique(background))
  known <- intersect(names(symbols), names(recorded))
  symbols[known] <- recorded[known]
  absent <- setdiff(lists$gene, names(symbols))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{length(absent)} marker{?s} {?is/are} not in {.arg background} (first: {.val {absent[1]}}).",
      i = "Pass every measured gene as {.arg background}, named as in {.arg markers}."
    ), call = call)
  }
  symbols
}
