# What must hold for any input. Each case is made from its number, which a failure names.

methods <- expand.grid(run = c("RunSpaceFlow", "RunStDGCC"), recipe = c("default", "paper"), stringsAsFactors = FALSE)

# stDGCC is narrowed, to keep the tests short.
fit_by <- function(method, counts, coords, ...) {
  extra <- if (method$run == "RunStDGCC") list(hidden = 32, n.dims = 16)
  rlang::inject(quick_matrix(counts, coords, run = get(method$run), recipe = method$recipe, ..., !!!extra))
}

rotate <- function(coords, angle) coords %*% rbind(c(cos(angle), sin(angle)), c(-sin(angle), cos(angle)))

for (row in seq_len(nrow(methods))) {
  method <- methods[row, ]
  test_that(paste(method$run, method$recipe, "ignores the order of the input and the frame of the tissue"), {
    withr::local_seed(row)
    # Short schedules that still find the planted domains. A total of 10,000 would not suit 100 genes.
    changes <- if (method$recipe == "paper") list(scale.factor = 300, learning.rate = 1e-3)
    changes$epochs <- if (method$run == "RunSpaceFlow" && method$recipe == "default") 30 else 150
    for (layout in c("grid", "scattered")) {
      made <- small_tissue(as = "list", layout = layout, depth = 600, seed = row)
      fit <- function(counts = made$counts, coords = made$coords, seed = 1) {
        rlang::exec(fit_by, method, counts, coords, n.domains = 3, seed = seed, !!!changes)
      }
      first <- fit()
      agreement <- function(other) {
        CompareDomains(first$domain, other$domain[match(rownames(first$embedding), rownames(other$embedding))])$ARI
      }
      between_seeds <- min(vapply(2:4, function(seed) agreement(fit(seed = seed)), 0))
      # Noise would agree with itself as well as two seeds of noise do.
      expect_gt(min(between_seeds, CompareDomains(first$domain, made$truth)$ARI), 0.6, label = layout)
      changed <- list(
        cells = fit(made$counts[, sample(400)]),
        genes = fit(made$counts[sample(100), ]),
        moved = fit(coords = sweep(made$coords, 2, runif(2, -1e6, 1e6))),
        rotated = fit(coords = rotate(made$coords, runif(1, 0, 2 * pi))),
        mirrored = fit(coords = made$coords[, 2:1]),
        rescaled = fit(coords = made$coords * 10^runif(1, -6, 6))
      )
      for (change in names(changed)) {
        label <- paste(layout, change)
        expect_equal(changed[[change]]$mean.neighbors, first$mean.neighbors, label = label)
        # Three seeds only sample the spread.
        expect_gte(agreement(changed[[change]]), between_seeds - 0.1, label = label)
      }
    }
  })
}

pick <- function(...) {
  choices <- list(...)
  choices[[sample(length(choices), 1)]]
}

awkward_counts <- function(genes, cells) {
  values <- pick(
    rpois(genes * cells, 3), rpois(genes * cells, 3), rpois(genes * cells, 0.1), 1, rpois(genes, 5),
    rep(rpois(cells, 5), each = genes), rexp(genes * cells) * 10^pick(-12, 12)
  )
  counts <- matrix(values, genes, cells, dimnames = list(paste0("gene", seq_len(genes)), NULL))
  counts[, runif(cells) < pick(0, 0, 0.5)] <- 0
  counts
}

awkward_coords <- function(cells) {
  cell <- seq_len(cells)
  scattered <- matrix(runif(2 * cells), cells)
  pick(
    scattered, cbind(scattered, runif(cells)), cbind(cell %% 5, cell %/% 5), cbind(cell, 3 * cell), cbind(cell, 0),
    cbind(cos(2 * pi * cell / cells), sin(2 * pi * cell / cells)), round(scattered), cbind(cell == 1, 0) + 0,
    scattered * 10^pick(-30, 30), scattered + 1e9 * (cell %% 2), cbind(2^pmin(cell, 60), cell %% 2)
  )
}

awkward_case <- function() {
  cells <- pick(3, 4, 5, 7, 12, 30, 60, 120)
  list(
    counts = awkward_counts(pick(1, 2, 3, 10, 40), cells), coords = unname(awkward_coords(cells)),
    sample = pick(NULL, NULL, seq_len(cells) %% 2, seq_len(cells) %/% 3, seq_len(cells), seq_len(cells) == 1),
    n.domains = pick(NULL, 1, 2, 3, cells - 1, cells)
  )
}

# The only refusals that each step may give, by a part of their message, and when.
lacks_neighbours <- function(case) !is.null(case$sample) && !anyDuplicated(case$sample)
input_refusals <- function(case) {
  c(`all zero` = all(case$counts == 0), `same coordinates` = nrow(unique(case$coords)) == 1)
}
fit_refusals <- function(case, method, joint) {
  parts <- split(seq_len(ncol(case$counts)), if (joint) 1 else case$sample %||% 1)
  most_detections <- vapply(parts, function(cells) max(rowSums(case$counts[, cells, drop = FALSE] > 0)), 0)
  c(
    input_refusals(case),
    `Cannot find` = min(lengths(parts)) < max(case$n.domains, 2),
    `None of the genes is detected` = min(most_detections) < if (method$run == "RunStDGCC") 5 else 3,
    `No cell has a spatial neighbour` = lacks_neighbours(case)
  )
}
prediction_refusals <- function(case, model) {
  c(
    input_refusals(case),
    `of the model's` = mean(model$features %in% rownames(case$counts)) < 0.3 || min(rowSums(case$counts)) == 0 ||
      !is.null(case$sample) && min(rowsum(t(case$counts), case$sample)) == 0,
    `needs two coordinates` = model$settings$graph == "alpha" && ncol(case$coords) == 3,
    `No cell has a spatial neighbour` = lacks_neighbours(case)
  )
}

# The result, or `NULL` after one of the `refusals` that apply. A hang ends as another error.
or_refusal <- function(code, refusals, label) {
  setTimeLimit(elapsed = 120, transient = TRUE)
  on.exit(setTimeLimit())
  result <- tryCatch(suppressWarnings(code, classes = "spaceflow_warning"), error = identity)
  if (!inherits(result, "error")) {
    return(result)
  }
  text <- gsub("\\s+", " ", conditionMessage(result))
  expect(any(vapply(names(which(refusals)), grepl, NA, text, fixed = TRUE)), paste(label, text))
  NULL
}

# Only a prediction of other tissue may leave cells without a domain, and they then have no confidence.
is_whole_fit <- function(fit, may_be_foreign) {
  is_foreign <- may_be_foreign & fit$confidence == 0 & is.na(fit$domain)
  shares <- c(fit$psm[!is_foreign], fit$confidence)
  !anyNA(fit$domain[!is_foreign]) && all(is.finite(fit$embedding)) && isTRUE(all(shares >= 0 & shares <= 1))
}

# Runs every step on one case. Gives the names of the steps that had a result.
try_every_step <- function(number) {
  withr::local_seed(number)
  case <- awkward_case()
  other <- awkward_case()
  done <- character()
  attempt <- function(step, code, refusals = logical(), cells = ncol(case$counts)) {
    result <- or_refusal(code, refusals, paste("Case", number, step))
    if (!is.null(result)) {
      # A fit leaves rare genes out of a cell's total, and a prediction does not.
      is_own <- step == "own prediction" && length(fit$parts) == 1 && length(model$features) == nrow(case$counts)
      may_be_foreign <- endsWith(step, "prediction") && !is_own
      is_whole <- if (is.data.frame(result)) !anyNA(result) else is_whole_fit(result, may_be_foreign)
      is_whole <- is_whole && (is.data.frame(result) || length(result$domain) == cells)
      expect(is_whole, paste("Case", number, step, "gave a missing or impossible value"))
      if (!is.data.frame(result) || nrow(result) > 0) done <<- c(done, step)
    }
    result
  }
  method <- methods[number %% 4 + 1, ]
  joint <- pick(TRUE, TRUE, FALSE)
  fit <- attempt("fit", refusals = fit_refusals(case, method, joint), fit_by(method, case$counts, case$coords,
    sample.by = case$sample, n.domains = case$n.domains, joint = joint, epochs = 3
  ))
  if (is.null(fit)) {
    return(done)
  }
  later <- function(run, ...) run(fit, ..., threads = 2, verbose = FALSE)
  wanted <- pick(NULL, 1, 2, ncol(case$counts))
  too_many <- c(`Cannot find` = length(fit$parts) > 1 && isTRUE(wanted > 2))
  attempt("domains", later(FindDomains, n.domains = wanted), too_many)
  attempt("psm", later(RunPSM, root.cell = sample(ncol(case$counts), 1)))
  model <- GetModel(fit, sample = names(fit$parts)[1])
  predict <- function(new) {
    PredictDomains(new$counts, model, coords = new$coords, sample.by = new$sample, threads = 2, verbose = FALSE)
  }
  attempt("own prediction", predict(case), prediction_refusals(case, model))
  attempt("other prediction", predict(other), prediction_refusals(other, model), ncol(other$counts))

  one_group <- c(`only one group` = nlevels(fit$domain) == 1)
  attempt("markers", later(FindDomainMarkers, counts = case$counts, max.p.adj = 1, only.pos = FALSE), one_group)
  attempt("paga", later(FindPAGA), one_group)
  flat <- c(`not all the same` = length(unique(fit$psm)) == 1)
  attempt("trends", later(FindPSMGenes, counts = case$counts, max.p.adj = 1), flat)
  pairs <- data.frame(ligand = rownames(case$counts), receptor = "gene1")
  attempt("signals", refusals = one_group, later(
    FindCommunication, pairs,
    counts = case$counts, min.cells = 0, max.p = 1, overexpressed.only = FALSE
  ))
  done
}

test_that("an awkward input gives a whole result at every step, or the refusal that it deserves", {
  cases <- as.integer(Sys.getenv("SPACEFLOWR_CASES", "120"))
  steps <- c("fit", "domains", "psm", "own prediction", "other prediction", "markers", "paga", "trends", "signals")
  done <- table(factor(unlist(lapply(seq_len(cases), try_every_step)), steps))
  # Empty tables would pass the rest.
  for (step in steps) expect_gt(done[[step]] / cases, 0.15, label = step)
})
