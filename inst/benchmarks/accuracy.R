# How well the domains, their confidence and the pSM agree with published labels.

target_sets <- c("dlpfc", "her2st", "merfish_hypothalamus", "osmfish", "starmap_mpfc", "starmap_v1")
all_sets <- c(target_sets, "mob_st")
other_sets <- c(
  "breast_visium_pcs", "dlpfc_pcs", "heart_st", "islet_imc", "lymph_node_adt", "spleen_codex_types", "synovium_st"
)

samples_of <- function(sets) unlist(lapply(sets, function(set) file.path(set, dir(folder(set)))))

# Several tables use the same sections and fits.
remembered <- function(compute) {
  known <- list()
  function(...) {
    key <- rlang::hash(list(...))
    if (is.null(known[[key]])) known[[key]] <<- compute(...)
    known[[key]]
  }
}

section_of <- remembered(function(sample) read_section(folder(sample)))

side_by_side <- function(x, step) {
  results <- parallel::mclapply(x, step, mc.cores = parallel::detectCores(), mc.preschedule = FALSE)
  for (result in results) if (inherits(result, "try-error")) stop(result)
  results
}

# A list by sample of lists by seed.
fit_all <- function(..., run = "RunSpaceFlow", seeds = 1:5, sets = all_sets) {
  unlist(lapply(sets, fit_set, run = run, seeds = seeds, ...), recursive = FALSE)
}

fit_set <- remembered(function(set, run, seeds, ...) {
  sections <- lapply(stats::setNames(nm = samples_of(set)), section_of)
  cases <- expand.grid(seed = seeds, sample = names(sections))
  fits <- side_by_side(seq_len(nrow(cases)), function(case) {
    section <- sections[[cases$sample[case]]]
    fit_section(section, match.fun(run), seed = cases$seed[case], threads = 1, device = "cpu", ...)
  })
  split(fits, cases$sample)
})

# The default fits' domains, found again.
redo_all <- function(..., is.told = TRUE) {
  fits <- fit_all()
  side_by_side(stats::setNames(nm = names(fits)), function(sample) {
    n.domains <- if (is.told) section_of(sample)$n.domains
    lapply(fits[[sample]], FindDomains, n.domains = n.domains, ..., threads = 1, verbose = FALSE)
  })
}

# A row for each fit, from `value(fit, section, sample)`.
scores <- function(fits, value = function(fit, section, sample) CompareDomains(fit$domain, section$label)) {
  do.call(rbind, lapply(names(fits), function(sample) {
    rows <- lapply(fits[[sample]], function(fit) as.data.frame(value(fit, section_of(sample), sample)))
    cbind(set = dirname(sample), sample = sample, do.call(rbind, rows))
  }))
}

by_set <- function(table, column = "ARI") tapply(table[[column]], factor(table$set, all_sets), mean)

# `rows` are named vectors by set.
set_table <- function(rows, title, digits = 3) {
  values <- do.call(rbind, rows)
  values <- cbind(values[, target_sets], Mean = rowMeans(values[, target_sets]), mob_st = values[, "mob_st"])
  table <- data.frame(names(rows), matrix(decimals(values, digits), nrow(values)))
  stats::setNames(table, c(title, sub("_hypothalamus", "", colnames(values))))
}

method_scores <- remembered(function() {
  samples <- samples_of(all_sets)
  banksy <- python(here("peer_labels.py"), file.path(paths$shared, "peers"), "banksy", folder(samples))
  list(
    `SpaceFlow, default` = scores(fit_all()), BANKSY = cbind(set = dirname(samples), sample = samples, banksy),
    `SpaceFlow, paper` = scores(fit_all(recipe = "paper")), `stDGCC, default` = scores(fit_all(run = "RunStDGCC"))
  )
})

# The labels' order from the surface inwards.
layer_order <- function(label) match(label, c(paste0("Layer", 1:6), "WM", "L1", "L2/3", "L4", "L5", "L6", "cc", "HPC"))

accuracy_tables <- list(
  accuracy = function() set_table(lapply(method_scores(), by_set), "Mean ARI"),
  tissues = function() {
    sets <- c(target_sets, other_sets)
    fits <- fit_all(sets = sets)
    chosen <- side_by_side(fits, function(own) lapply(own[1:2], FindDomains, threads = 1, verbose = FALSE))
    between_seeds <- function(fit, section, sample) {
      others <- Filter(function(other) other$model$settings$seed != fit$model$settings$seed, fits[[sample]])
      list(ARI = mean(vapply(others, function(other) CompareDomains(other$domain, fit$domain)$ARI, 0)))
    }
    columns <- list(
      ARI = scores(fits), `Without the network` = scores(fit_all(network.share = 0, epochs = 1, sets = sets)),
      `Without n.domains, seeds 1 and 2` = scores(chosen), `Between seeds` = scores(fits, between_seeds)
    )
    values <- vapply(columns, function(table) tapply(table$ARI, factor(table$set, sets), mean), numeric(length(sets)))
    values <- rbind(values, `First six` = colMeans(values[1:6, ]), `Other seven` = colMeans(values[-(1:6), ]))
    data.frame(Set = rownames(values), apply(values, 2, decimals, 3), check.names = FALSE)
  },
  samples = function() {
    samples <- samples_of(all_sets)
    cell <- function(values) {
      paste0(decimals(mean(values), 2), if (length(values) > 1) paste0(" \u00b1 ", decimals(stats::sd(values), 2)))
    }
    column <- function(table) {
      of <- function(measure) tapply(table[[measure]], table$sample, cell)[samples]
      paste(of("ARI"), "/", of("NMI"))
    }
    data.frame(Sample = sub("_hypothalamus", "", samples), lapply(method_scores(), column), check.names = FALSE)
  },
  ablation = function() {
    fits <- list(
      `The default` = fit_all(), `No network: network.share = 0` = fit_all(network.share = 0, epochs = 1),
      `No spatial penalty: spatial.weight = 0` = fit_all(spatial.weight = 0),
      `No consensus: n.starts = 1` = redo_all(n.starts = 1),
      `A plain mixture: cluster.method = "mixture", n.pcs = 15` = redo_all(cluster.method = "mixture", n.pcs = 15),
      `One range for all: smoothing = 4` = fit_all(smoothing = 4)
    )
    set_table(stats::setNames(lapply(lapply(fits, scores), by_set), sub(": (.*)", ": `\\1`", names(fits))), "Mean ARI")
  },
  holdout = function() {
    candidates <- list(
      list(), list(network.share = 0, epochs = 1), list(graph = "near"), list(smoothing = 4), list(input.pcs = 20),
      list(correct.depth = FALSE)
    )
    sets <- c(target_sets, other_sets)
    ari <- vapply(candidates, function(changes) {
      table <- scores(do.call(fit_all, c(changes, list(seeds = 1:2, sets = sets))))
      tapply(table$ARI, factor(table$set, sets), mean)
    }, numeric(length(sets)))
    tissues <- sub("her2st", "breast", sub("osmfish", "starmap", sub("_.*", "", sets)))
    best <- vapply(tissues, function(tissue) which.max(colMeans(ari[tissues != tissue, ])), 0L)
    left_out <- ari[cbind(seq_along(sets), best)]
    describe <- function(changes) {
      if (length(changes) == 0) "The default" else paste0("`", names(changes)[1], " = ", deparse(changes[[1]]), "`")
    }
    data.frame(
      `Left out` = c(sets, "Mean"), `Best on the other tissues` = c(vapply(candidates[best], describe, ""), ""),
      `Its ARI here` = decimals(c(left_out, mean(left_out))), `The default's` = decimals(c(ari[, 1], mean(ari[, 1]))),
      check.names = FALSE
    )
  },
  qualities = function() {
    fits <- fit_all()
    chosen <- scores(redo_all(is.told = FALSE), function(fit, section, sample) {
      list(ARI = score(section, fit), chosen = nlevels(fit$domain), labels = section$n.domains)
    })
    told <- scores(fits, function(fit, section, sample) {
      others <- Filter(function(other) other$model$settings$seed != fit$model$settings$seed, fits[[sample]])
      is_sure <- rank(fit$confidence, ties.method = "first") > length(fit$confidence) / 2
      half <- function(cells) CompareDomains(fit$domain[cells], section$label[cells])$ARI
      list(
        seeds = mean(vapply(others, function(other) CompareDomains(other$domain, fit$domain)$ARI, 0)),
        sure = half(is_sure), unsure = half(!is_sure), steps = fit$model$smoothing
      )
    })
    set_table(digits = 2, title = "Mean", list(
      `Steps of smoothing` = by_set(told, "steps"), `Number of labels` = by_set(chosen, "labels"),
      `Number chosen without n.domains` = by_set(chosen, "chosen"), `ARI with the chosen number` = by_set(chosen),
      `ARI between two seeds` = by_set(told, "seeds"),
      `ARI of the more confident half` = by_set(told, "sure"), `ARI of the other half` = by_set(told, "unsure")
    ))
  },
  psm = function() {
    sets <- c("dlpfc", "starmap_mpfc", "starmap_v1")
    found <- scores(fit_all()[samples_of(sets)], function(fit, section, sample) {
      layer <- layer_order(section$label)
      spearman <- function(values) abs(stats::cor(values, layer, method = "spearman", use = "complete.obs"))
      list(ours = spearman(fit$psm), perfect = spearman(rank(layer, "keep", "first")))
    })
    ours <- by_set(found, "ours")[sets]
    perfect <- by_set(found, "perfect")[sets]
    data.frame(
      Set = sets, pSM = decimals(ours), `A perfect order` = decimals(perfect),
      Share = sprintf("%.1f%%", 100 * ours / perfect), check.names = FALSE
    )
  },
  structures = function() {
    rows <- lapply(c(`Single cells` = FALSE, Spots = TRUE), function(is.spots) {
      rowMeans(vapply(1:5, function(seed) {
        set.seed(seed)
        planted <- c(simulate_fine_structures(is.spots = is.spots), n.domains = 5)
        found <- recovery(fit_section(planted, RunSpaceFlow, seed = seed)$domain, planted$truth)
        stats::setNames(found$overlap, levels(planted$truth))
      }, numeric(5)))
    })
    data.frame(Tissue = names(rows), apply(do.call(rbind, rows), 2, decimals, 2), check.names = FALSE)
  }
)
