#' Find the genes that mark each domain
#'
#' Tests each gene in each group against all other cells, with Wilcoxon's rank-sum test. Counts are scaled to 10,000
#' a cell and logged first. After a fit with `joint = FALSE`, a domain is tested against the rest of its own sample,
#' unless it is alone there or has been merged with another sample's.
#'
#' The p-values are two-sided and corrected for ties and continuity, as by `wilcox.test(exact = FALSE)`. They treat
#' cells as independent, and the domains came from the same counts, so use them to rank genes. To compare conditions,
#' use [SummariseDomains()].
#'
#' @inheritParams RunSpaceFlow
#' @param object A Seurat, SpatialExperiment or SingleCellExperiment object, with or without a fit; a genes x cells
#'   matrix; or the list that fitting a matrix gives.
#' @param group.by Name of a column, or a vector with a value per cell. `NULL` takes the fit's domains. Cells whose
#'   label is missing or empty are left out.
#' @param ... Must be empty: the later arguments are given by name.
#' @param only.pos Logical: whether to keep only genes that are higher in the group.
#' @param min.pct Number from 0 to 1: the share of cells, in the group or outside it, that must have the gene.
#' @param logfc.threshold Number: the smallest absolute `avg_log2FC` to keep.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep. With 1, `only.pos = FALSE` and the two
#'   other limits at 0, every test is returned. No limit changes a p-value.
#' @param features Character vector of the genes to test. `NULL` takes every gene that all samples measured.
#' @param counts The genes x cells matrix, when `object` is the fit of a matrix, which holds no counts. Otherwise
#'   `NULL`.
#' @param coords Not used, since positions play no part here. It lets one set of arguments serve every step.
#' @param sample.by Name of a column, or a vector with a value per cell, that gives each cell's sample. `NULL` takes
#'   the fit's samples, or without a fit those that [RunSpaceFlow()] would assume.
#' @param assay String: the assay to use. `NULL` takes the one that was fitted. Without a fit, or after one of a logged
#'   Bioconductor assay, it takes the one that [RunSpaceFlow()] would.
#' @param layer String, as for [RunSpaceFlow()]. `NULL` takes the layer that was fitted, unless it was logged. After a
#'   fit of a logged matrix, `counts` are taken as logged if they have fractions and stay under 20.
#' @param reduction String: the `reduction.name` of the fit to use. `NULL` takes the latest.
#' @returns A data frame with a row for each marker, by group and then strongest first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `p_val`, `p_val_adj` | The p-value, and Benjamini and Hochberg's adjustment over the group's detected genes |
#' | `avg_log2FC` | The log2 ratio of mean normalised counts, as in Seurat 5 |
#' | `pct.1`, `pct.2` | The share of cells with the gene, inside and outside the group |
#' | `auc` | The chance that a cell inside has more of the gene than a cell outside, with ties as half |
#' | `cluster`, `gene` | The group and the row name. `symbol` is added if the feature metadata has other names |
#'
#' Its attribute `background` lists the detected genes, for [EnrichGO()].
#' @seealso [PlotMarkers()], [EnrichGO()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' head(FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2))
#' @export
FindDomainMarkers <- function(object, group.by = NULL, ..., only.pos = TRUE, min.pct = 0.01, logfc.threshold = 0.1,
                              max.p.adj = 0.05, features = NULL, counts = NULL, coords = NULL, sample.by = NULL,
                              assay = NULL, layer = NULL, reduction = NULL, threads = NULL, verbose = TRUE) {
  check(only.pos, flag())
  check(min.pct, number_between(0, 1))
  check(logfc.threshold, number_between(0, 100))
  check(max.p.adj, number_between(0, 1))
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples"), context, fit,
    counts = counts, sample.by = sample.by, assay = assay, layer = layer
  )
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  groups <- compared_groups(dataset, group.by, context)
  comparable <- comparable_cells(dataset, which(!is.na(groups)), fit_behind(object, group.by, call), call)
  limits <- list(only.pos = only.pos, min.pct = min.pct, logfc.threshold = logfc.threshold, max.p.adj = max.p.adj)
  markers <- find_markers(select_genes(dataset, features, context), groups, comparable, limits, context)
  structure(markers, grouping = grouping_of(object, call, group.by = group.by))
}

# Tests the dataset's `tested` genes. `comparable` lists the sets of cells within which groups can be compared.
find_markers <- function(dataset, groups, comparable, limits, context) {
  genes <- dataset$tested
  parts <- marker_parts(groups, comparable, context)
  tests <- do.call(Map, c(cbind, lapply(parts, function(part) {
    present <- drop_unused(groups[part$cells])
    own <- rank_sum_tests(core_selection(dataset, part$cells, genes), present, context)
    lapply(own, function(values) values[, match(levels(groups)[part$tested], levels(present)), drop = FALSE])
  })))
  tested <- unlist(lapply(parts, `[[`, "tested"))

  is_detected <- rowSums(tests$pct.1) > 0
  adjusted <- array(1, dim(tests$p))
  adjusted[is_detected, ] <- apply(tests$p[is_detected, , drop = FALSE], 2, stats::p.adjust, "BH")
  change <- log2((tests$sum.1 + 1) / tests$n.1) - log2((tests$sum.2 + 1) / tests$n.2)
  kept <- which(
    is_detected & adjusted <= limits$max.p.adj & abs(change) >= limits$logfc.threshold &
      pmax(tests$pct.1, tests$pct.2) >= limits$min.pct & (!limits$only.pos | (tests$z > 0 & change > 0))
  )
  cluster <- tested[col(change)]
  # By the statistic, since the strongest p-values are all rounded to zero.
  kept <- kept[order(cluster[kept], -abs(tests$z[kept]))]
  markers <- data.frame(
    p_val = tests$p[kept], avg_log2FC = change[kept], pct.1 = tests$pct.1[kept], pct.2 = tests$pct.2[kept],
    p_val_adj = adjusted[kept], auc = tests$auc[kept], cluster = as_level(cluster[kept], groups)
  )
  structure(
    name_genes(markers, genes[row(change)[kept]], dataset),
    background = stats::setNames(dataset$symbols, dataset$genes)[genes[is_detected]]
  )
}

# Sets of `cells`, each with the groups that are `tested` in it. A domain of a separate fit is compared within its own
# sample, unless it shares its name with another sample's or is alone in its own.
marker_parts <- function(groups, comparable, context) {
  cells <- which(!is.na(groups))
  samples <- unname(comparable)
  present <- lapply(samples, function(cells) which(tabulate(groups[cells]) > 0))
  is_private <- tabulate(unlist(present)) == 1
  tested <- lapply(present, function(own) if (length(own) > 1) own[is_private[own]])
  pooled <- setdiff(seq_len(nlevels(groups)), unlist(tested))
  if (length(pooled) > 0) say(context, "Testing {.val {levels(groups)[pooled]}} against all samples.")
  parts <- Map(list, cells = c(samples, list(cells)), tested = c(tested, list(pooled)))
  Filter(function(part) length(part$tested) > 0, parts)
}

# Genes x groups matrices. The suffix `.1` is for the group, and `.2` for all other cells.
rank_sum_tests <- function(selection, groups, context) {
  job <- .Call(wrap__start_rank_sums, selection, as.integer(groups), context$threads)
  sums <- await(job, context)
  inside <- array(rep(tabulate(groups), each = nrow(sums$z)), dim(sums$z))
  outside <- length(groups) - inside
  list(
    z = sums$z, p = 2 * stats::pnorm(-abs(sums$z)), auc = sums$auc, n.1 = inside, n.2 = outside,
    pct.1 = sums$detected / inside, pct.2 = (rowSums(sums$detected) - sums$detected) / outside,
    sum.1 = sums$sum, sum.2 = rowSums(sums$sum) - sums$sum
  )
}

# The markers that are higher in their group, the strongest first. Equal p-values keep their order.
raised_markers <- function(markers, call) {
  check(markers, result_of("FindDomainMarkers", "cluster", "gene", "p_val", "p_val_adj", "avg_log2FC"), call = call)
  markers <- as.data.frame(markers)[which(markers$avg_log2FC > 0), ]
  markers$cluster <- as.factor(markers$cluster)
  markers$gene <- as.character(markers$gene)
  markers[order(markers$p_val), ]
}
