#' Find the genes that mark each domain
#'
#' Tests each gene in each group against the other cells of the samples that the group lies in. The test allows for each
#' cell's sequencing depth, so neither a deeper group nor a batch effect makes a marker.
#'
#' `p_val` treats cells as independent. Neighbouring cells are not, so any gene with a smooth pattern can get a small
#' one. `p_val_spatial` is the stricter one: it cuts each sample into 16 pieces, and asks whether the marker holds
#' across them. The domains were found from the same counts, so both are optimistic; use them to rank genes.
#' To compare conditions, use [TestConditions()].
#'
#' @inheritParams RunSpaceFlow
#' @param object A Seurat, SpatialExperiment or SingleCellExperiment object, with or without a fit; a genes x cells
#'   matrix; or the list that fitting a matrix gives.
#' @param group.by Name of a column, or a vector with a value per cell. `NULL` takes the fit's domains. Cells whose
#'   label is missing or empty are left out.
#' @param ... Must be empty: the later arguments are given by name.
#' @param ident.1 Vector of groups to test as one, or `NULL` to test each group in turn.
#' @param ident.2 Vector of the groups to compare `ident.1` with, or `NULL` for all others.
#' @param test String. `"score"` is a score test of the counts, with depth as the offset. `"wilcox"` is the rank-sum
#'   test of Seurat and the SpaceFlow paper, on log-normalised values of all samples together. It finds markers
#'   wherever groups differ in depth or in their samples.
#' @param only.pos Logical: whether to keep only genes that are higher in the group.
#' @param min.pct Number from 0 to 1: the share of cells, in the group or outside it, that must have the gene.
#' @param logfc.threshold Number: the smallest absolute `avg_log2FC` to keep.
#' @param max.p.adj Number from 0 to 1: the largest adjusted p-value to keep. With 1, `only.pos = FALSE` and the two
#'   other limits at 0, every test is returned. No limit changes a p-value.
#' @param features Character vector of the genes to test. `NULL` takes every gene. Each is tested in the samples
#'   that measured it.
#' @param counts The genes x cells matrix, when `object` is the fit of a matrix, which holds no counts. Otherwise
#'   `NULL`.
#' @param coords The cells' positions, as for [RunSpaceFlow()]. `NULL` takes the fit's, or else any of the object's.
#' @param sample.by Name of a column, or a vector with a value per cell, that gives each cell's sample. `NULL` takes
#'   the fit's samples, or without a fit those that [RunSpaceFlow()] would assume.
#' @param assay String: the assay to use. `NULL` takes the one that was fitted. Without a fit, or after one of a logged
#'   or scaled Bioconductor assay, it takes the one that [RunSpaceFlow()] would.
#' @param layer String, as for [RunSpaceFlow()]. `NULL` takes the layer that was fitted, if it holds counts.
#' @param values String, as for [RunSpaceFlow()]. Scaled values cannot be tested.
#' @param reduction String: the `reduction.name` of the fit to use. `NULL` takes the latest.
#' @returns A data frame with a row for each marker, by group and then strongest first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `p_val`, `p_val_adj` | The p-value, and Benjamini and Hochberg's adjustment over the group's detected genes |
#' | `avg_log2FC` | The log2 ratio of mean normalised counts, as in Seurat 5; for the score test, within samples |
#' | `pct.1`, `pct.2` | The share of cells with the gene, inside and outside the group |
#' | `auc` | The chance that a cell inside has more of the gene than a cell outside, with ties as half |
#' | `cluster`, `gene` | The group and the row name. `symbol` is added if the feature metadata has other names |
#' | `p_val_spatial` | With positions: the score test's p-value, allowing for spatial correlation. It is not adjusted |
#' | `n.samples`, `n.holding` | Of several samples: those that were compared, and those that show it at p < 0.05 |
#'
#' Its attribute `background` lists the genes that were common enough to be called, for [EnrichGO()].
#' @seealso [PlotMarkers()], [EnrichGO()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' head(FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2))
#' @export
FindDomainMarkers <- function(object, group.by = NULL, ..., ident.1 = NULL, ident.2 = NULL, test = c("score", "wilcox"),
                              only.pos = TRUE, min.pct = 0.01, logfc.threshold = 0.1, max.p.adj = 0.05,
                              features = NULL, counts = NULL, coords = NULL, sample.by = NULL, assay = NULL,
                              layer = NULL, values = "auto", reduction = NULL, threads = NULL, verbose = TRUE) {
  test <- choose_one(test, c("score", "wilcox"))
  check(only.pos, flag())
  check(min.pct, number_between(0, 1))
  check(logfc.threshold, number_between(0, 100))
  check(max.p.adj, number_between(0, 1))
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples", if (test == "score") "any coords"), context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  groups <- compared_groups(dataset, group.by, context)
  if (is.null(ident.1) && is.null(ident.2)) {
    comparable <- comparable_cells(dataset, which(!is.na(groups)), fit_behind(object, group.by, call), call)
    parts <- marker_parts(groups, comparable)
  } else {
    groups <- two_sides(groups, ident.1, ident.2, call)
    parts <- list(list(cells = which(!is.na(groups)), tested = 1L))
  }
  limits <- list(only.pos = only.pos, min.pct = min.pct, logfc.threshold = logfc.threshold, max.p.adj = max.p.adj)
  markers <- find_markers(select_genes(dataset, features, context), groups, parts, test, limits, context)
  if (!is.null(ident.1)) markers$cluster <- new_factor(as.integer(markers$cluster), levels(groups)[1])
  grouping <- grouping_of(object, call, group.by = group.by)
  if (length(ident.1) > 1) grouping$pooled <- levels(markers$cluster)
  structure(markers, grouping = grouping)
}

# The cells of `ident.1` and of `ident.2` as two groups. Any others are `NA`.
two_sides <- function(groups, ident.1, ident.2, call) {
  among <- function(choices) {
    quoted <- toString(encodeString(utils::head(choices, 20), quote = '"'))
    rule(paste("one or more of", quoted), function(x) is.atomic(x) && length(x) > 0 && all(x %in% choices))
  }
  first <- unique(as.character(check(ident.1, among(levels(groups)), call = call)))
  others <- setdiff(levels(groups), first)
  if (length(others) == 0) {
    cli::cli_abort(c("{.arg ident.1} leaves no group to compare with.", i = "Name fewer groups."), call = call)
  }
  second <- as.character(check(ident.2, optional(among(others)), call = call) %||% others)
  side <- ifelse(levels(groups) %in% first, 1L, ifelse(levels(groups) %in% second, 2L, NA))
  new_factor(side[groups], make.unique(c(paste(first, collapse = " + "), "others")))
}

# The score is at most the root of the cells that have a gene, so with fewer it cannot pass an adjustment.
min_callable_cells <- 10

# Tests the dataset's `tested` genes. Each of `parts` has some `cells`, and the groups that are `tested` among them.
find_markers <- function(dataset, groups, parts, test, limits, context) {
  genes <- dataset$tested
  tests <- do.call(Map, c(cbind, lapply(parts, function(part) {
    present <- drop_unused(groups[part$cells])
    tests_of <- function(dataset, genes) {
      marker_tests(core_selection(dataset, part$cells, genes), present, test, context)
    }
    own <- over_genes(dataset, genes, tests_of, context$call)
    columns <- match(levels(groups)[part$tested], levels(present))
    if (identical(columns, seq_len(nlevels(present)))) own else lapply(own, function(all) all[, columns, drop = FALSE])
  })))
  tested <- unlist(lapply(parts, `[[`, "tested"))
  if (test == "score") doubt_lone_groups(groups, tested, dataset$sample, context)

  detections <- tests$pct.1 * tests$n.1 + tests$pct.2 * tests$n.2
  is_detected <- rowSums(detections) > 0
  adjusted <- array(1, dim(tests$p))
  adjusted[is_detected, ] <- apply(tests$p[is_detected, , drop = FALSE], 2, stats::p.adjust, "BH")
  change <- log2(tests$mean.1 + 1 / tests$n.1) - log2(tests$mean.2 + 1 / tests$n.2)
  is_common <- is_detected & pmax(tests$pct.1, tests$pct.2) >= limits$min.pct
  kept <- which(
    is_common & adjusted <= limits$max.p.adj & abs(change) >= limits$logfc.threshold &
      (!limits$only.pos | (tests$z > 0 & change > 0))
  )
  cluster <- tested[col(change)]
  # By the statistic, since the strongest p-values are all rounded to zero.
  kept <- kept[order(cluster[kept], -abs(tests$z[kept]))]
  markers <- data.frame(
    p_val = tests$p[kept], avg_log2FC = change[kept], pct.1 = tests$pct.1[kept], pct.2 = tests$pct.2[kept],
    p_val_adj = adjusted[kept], auc = tests$auc[kept], cluster = as_level(cluster[kept], groups)
  )
  markers <- name_genes(markers, genes[row(change)[kept]], dataset)
  if (test == "score" && !is.null(dataset$coords)) {
    markers$p_val_spatial <- spatial_p(tests$spatial_t[kept], tests$spatial_freedom[kept], markers$p_val)
  }
  if (test == "score" && nlevels(dataset$sample) > 1) {
    markers[c("n.samples", "n.holding")] <- list(as.integer(tests$compared_in[kept]), as.integer(tests$holds_in[kept]))
  }
  is_callable <- rowSums(is_common & (test == "wilcox" | round(detections) >= min_callable_cells)) > 0
  is_callable[row(change)[kept]] <- TRUE
  structure(markers, background = stats::setNames(dataset$symbols, dataset$genes)[genes[is_callable]])
}

# Genes x groups matrices.
marker_tests <- function(selection, groups, test, context) {
  found <- test_groups(selection, groups, wants_scores = test == "score", context)
  columns <- wilcoxon_columns(found$ranks)
  if (test == "wilcox") {
    return(columns)
  }
  scores <- found$scores
  z <- score_z(scores)
  override(columns, c(scores[c("spatial_t", "spatial_freedom", "compared_in")], list(
    z = z, p = 2 * stats::pnorm(-abs(z)), mean.1 = scores$mean_inside, mean.2 = scores$mean_outside,
    holds_in = scores$higher_in * (z > 0) + scores$lower_in * (z < 0)
  )))
}

# What marks a group that fills its samples cannot be told from what marks those samples.
doubt_lone_groups <- function(groups, tested, sample, context) {
  cells <- cross_counts(groups, sample)
  is_shared <- colSums(cells > 0) > 1
  lone <- levels(groups)[intersect(tested, which(rowSums(cells[, is_shared, drop = FALSE]) == 0))]
  if (length(lone) > 0) {
    doubt(context, "groups_are_samples", paste(
      "Found no markers for {.val {lone}}, which share{?s/} no sample with another group.",
      "Compare samples with {.fn TestConditions}, or ignore them with {.code test = \"wilcox\"}."
    ))
  }
}

# Sets of `cells`, each with the groups that are `tested` in it. A domain of a separate fit is compared within its own
# sample, unless it shares its name with another sample's or is alone in its own.
marker_parts <- function(groups, comparable) {
  cells <- which(!is.na(groups))
  samples <- unname(comparable)
  present <- lapply(samples, function(cells) which(tabulate(groups[cells]) > 0))
  is_private <- tabulate(unlist(present)) == 1
  tested <- lapply(present, function(own) if (length(own) > 1) own[is_private[own]])
  pooled <- setdiff(seq_len(nlevels(groups)), unlist(tested))
  parts <- Map(list, cells = c(samples, list(cells)), tested = c(tested, list(pooled)))
  Filter(function(part) length(part$tested) > 0, parts)
}

# The markers that are higher in their group, the strongest first. Equal p-values keep their order.
raised_markers <- function(markers, call) {
  check(markers, result_of("FindDomainMarkers", "cluster", "gene", "p_val", "p_val_adj", "avg_log2FC"), call = call)
  markers <- as.data.frame(markers)[which(markers$avg_log2FC > 0), ]
  markers$cluster <- as.factor(markers$cluster)
  markers$gene <- as.character(markers$gene)
  markers[order(markers$p_val), ]
}

# The markers that `FindDomainMarkers()` finds by default. `fit` is the one that wrote the `groups`, if any did.
usual_markers <- function(dataset, groups, fit, context) {
  limits <- lapply(formals(FindDomainMarkers)[c("only.pos", "min.pct", "logfc.threshold", "max.p.adj")], eval)
  parts <- marker_parts(groups, comparable_cells(dataset, which(!is.na(groups)), fit, context$call))
  find_markers(dataset, groups, parts, "score", limits, context)
}
