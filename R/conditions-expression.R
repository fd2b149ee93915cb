# Expression between conditions: pseudobulks of each group in each patient, tested by edgeR or limma.

measure_expression <- function(dataset, groups, study, test, min.cells, call) {
  require_packages("edgeR", "Bioconductor", call)
  check_summable(dataset, call)
  # A gene that a sample's panel lacks would seem to be switched off there.
  is_measured <- if (is.null(dataset$panels)) TRUE else rowSums(dataset$panels$unmeasured) == 0
  genes <- seq_along(dataset$genes)[is_measured]
  tested <- which(genes %in% dataset$tested)
  is_filled <- cross_counts(study$unit, groups) >= min.cells
  bulk <- (as.integer(groups) - 1L) * nlevels(study$unit) + as.integer(study$unit)
  sums <- sum_cells(dataset, genes, match(bulk, which(is_filled)), sum(is_filled), call)
  columns <- replace(array(NA, dim(is_filled)), is_filled, seq_len(ncol(sums)))
  columns[is_filled][colSums(sums) == 0] <- NA

  tests_in <- function(group, units) {
    units <- units[!is.na(columns[units, group])]
    design <- design_matrix(study$units[units, ])
    found <- if (!is.null(design)) test_pseudobulks(sums[, columns[units, group], drop = FALSE], design, test)
    rows <- match(found$gene, tested)
    is_kept <- !is.na(rows)
    if (any(is_kept)) {
      tests_of((group - 1L) * length(tested) + rows[is_kept], found$effect[is_kept], found$p[is_kept], design)
    }
  }
  per_million <- sweep(sums[tested, , drop = FALSE], 2, colSums(sums) / 1e6, "/")
  each_group <- seq_len(nlevels(groups))
  rows <- data.frame(group = as_level(rep(each_group, each = length(tested)), groups))
  rows <- name_genes(rows, rep(genes[tested], nlevels(groups)), dataset)
  list(
    rows = stats::setNames(rows, sub("^gene$", "feature", names(rows))), groups = levels(groups),
    values = do.call(rbind, lapply(each_group, function(group) unname(per_million[, columns[, group], drop = FALSE]))),
    title = "Counts per million", tests = function(units) bind_rows(lapply(each_group, tests_in, units), no_tests())
  )
}

# Gives the `gene` (a row of `sums`), `effect` and `p` of the genes with enough counts.
test_pseudobulks <- function(sums, design, test) {
  treated <- ncol(design)
  genes <- which(edgeR::filterByExpr(sums, group = design[, treated]))
  # The dispersions are learnt across genes.
  if (length(genes) < 2) {
    return(NULL)
  }
  bulks <- edgeR::calcNormFactors(edgeR::DGEList(unname(sums[genes, , drop = FALSE])))
  if (test == "limma") {
    fitted <- limma::eBayes(limma::lmFit(limma::voom(bulks, design), design), robust = TRUE)
    return(list(gene = genes, effect = unname(fitted$coefficients[, treated]), p = unname(fitted$p.value[, treated])))
  }
  fitted <- edgeR::glmQLFit(edgeR::estimateDisp(bulks, design, tagwise = FALSE), design, robust = TRUE)
  table <- edgeR::glmQLFTest(fitted, coef = treated)$table
  list(gene = genes, effect = table$logFC, p = table$PValue)
}
