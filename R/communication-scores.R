# The scores and p-values of ligand-receptor pairs among one set of cells.

# Gives the `tested` ones of the `pairs`, with whether each `is_scored` above zero, and the `signals` along `routes`,
# all by number.
score_stratum <- function(dataset, database, pairs, cells, groups, routes, test, context) {
  scored <- lapply(pairs_by_panel(dataset, database, pairs, cells), function(part) {
    score_pairs(dataset, database, part$pairs, part$cells, groups, routes, test, context)
  })
  none <- data.frame(source = integer(), target = integer(), pair = integer(), prob = numeric(), pval = numeric())
  signals <- weigh_by_reach(bind_rows(lapply(scored, `[[`, "signals"), like = none), routes, database)
  tested <- sort(as.integer(unlist(lapply(scored, `[[`, "tested"))))
  list(
    tested = data.frame(pair = tested, is_scored = tested %in% signals$pair),
    signals = take_rows(signals, which(signals$pval <= test$max.p))
  )
}

# Sets of the `pairs`, each with the `cells` in which all their subunits were measured.
pairs_by_panel <- function(dataset, database, pairs, cells) {
  panels <- dataset$panels
  if (is.null(panels)) {
    return(list(list(pairs = pairs, cells = cells)))
  }
  lacking <- Map(function(ligand, receptor) {
    which(colSums(panels$unmeasured[database$rows[c(ligand, receptor)], , drop = FALSE]) > 0)
  }, database$genes$ligand[pairs], database$genes$receptor[pairs])
  parts <- lapply(split(seq_along(pairs), match(lacking, unique(lacking))), function(own) {
    list(pairs = pairs[own], cells = cells[!as.integer(panels$stratum)[cells] %in% lacking[[own[1]]]])
  })
  Filter(function(part) length(part$cells) > 0, unname(parts))
}

score_pairs <- function(dataset, database, pairs, cells, groups, routes, test, context) {
  present <- which(tabulate(groups[cells]) > 0)
  labels <- match(as.integer(groups)[cells], present)
  routes <- routes[routes$source %in% present & routes$target %in% present, ]
  selection <- core_selection(override(dataset, list(coords = NULL)), cells, database$rows)
  tests <- if (test$overexpressed.only || test$allows_for_depth) {
    test_groups(selection, labels, test$allows_for_depth, context)
  }
  if (test$overexpressed.only) {
    ranked <- wilcoxon_columns(tests$ranks)
    is_raised <- rowSums(ranked$p < 0.05 & ranked$mean.1 > ranked$mean.2) > 0
    has_raised <- function(role) vapply(database$genes[[role]][pairs], function(genes) any(is_raised[genes]), NA)
    pairs <- pairs[has_raised("ligand") & has_raised("receptor")]
  }
  design <- list(
    labels = labels, samples = selection$samples,
    source = match(routes$source, present), target = match(routes$target, present)
  )
  genes <- lapply(database$genes, `[`, pairs)
  settings <- core_fields(test, "average", "scale", "n.permutations", "seed")
  scored <- await(.Call(wrap__start_communication, selection, design, genes, settings, context$threads), context)
  if (test$allows_for_depth) scored$pval <- pmax(scored$pval, depth_neutral_p(scored, genes, tests$scores))
  signals <- data.frame(
    source = present[scored$source], target = present[scored$target], pair = pairs[scored$pair],
    scored[c("prob", "pval")]
  )
  list(tested = pairs, signals = signals)
}

# One-sided: is the ligand in the source, times the receptor in the target, above what the cells' depths predict? The
# log of that product is, to first order, the sum of the genes' relative excesses in the markers' score test.
depth_neutral_p <- function(signals, genes, scores) {
  expected <- pmax(scores$expected, 1e-100)
  side <- function(subunits, groups) {
    pair <- rep(seq_along(subunits), lengths(subunits))
    shares <- Matrix::sparseMatrix(
      pair, as.integer(unlist(subunits)),
      x = 1 / lengths(subunits)[pair], dims = c(length(subunits), nrow(expected))
    )
    of_signals <- function(values) as.matrix(values)[cbind(signals$pair, groups)]
    list(
      excess = of_signals(shares %*% (scores$excess / expected)),
      variance = of_signals(shares^2 %*% (scores$variance / expected^2))
    )
  }
  sums <- Map(`+`, side(genes$ligand, signals$source), side(genes$receptor, signals$target))
  # A gene that binds itself within one group is the same evidence twice.
  binds_itself <- as.logical(Map(setequal, genes$ligand, genes$receptor))
  is_doubled <- signals$source == signals$target & binds_itself[signals$pair]
  sums$variance <- sums$variance * (1 + is_doubled)
  stats::pnorm(-score_z(sums))
}
