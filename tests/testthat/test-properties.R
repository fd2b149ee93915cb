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
    # stDGCC must get past its warm-up.
    epochs <- if (method$run == "RunStDGCC") 150 else 30
    for (layout in c("grid", "scattered")) {
      made <- small_tissue(as = "list", layout = layout, depth = 600, seed = row)
      fit <- function(counts = made$counts, coords = made$coords, seed = 1) {
        fit_by(method, counts, coords, n.domains = 3, epochs = epochs, seed = seed)
      }
      first <- fit()
      agreement <- function(other) {
        CompareDomains(first$domain, other$domain[match(rownames(first$embedding), rownames(other$embedding))])$ARI
      }
      between_seeds <- min(vapply(2:4, function(seed) agreement(fit(seed = seed)), 0))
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

# The result, or `NULL` after a refusal: an error of the package's own, with a remedy. A hang ends as another error.
or_refusal <- function(code, label) {
  setTimeLimit(elapsed = 120, transient = TRUE)
  on.exit(setTimeLimit())
  result <- tryCatch(suppressWarnings(code, classes = "rlang_warning"), error = identity)
  if (inherits(result, "error")) {
    text <- conditionMessage(result)
    expect(inherits(result, "rlang_error") && !grepl("Internal error|time limit", text), paste(label, text))
    return(NULL)
  }
  result
}

expect_handled <- function(code, cells, label) {
  result <- or_refusal(code, label)
  if (is.null(result)) {
    return(NULL)
  }
  shares <- c(result$psm, result$confidence)
  expect(
    length(result$domain) == cells && !anyNA(result$domain) && all(is.finite(result$embedding)) &&
      isTRUE(all(shares >= 0 & shares <= 1)),
    paste(label, "gave a missing or impossible value")
  )
  result
}

test_that("an awkward input gives a whole result or a refusal, at every step", {
  cases <- seq_len(as.integer(Sys.getenv("SPACEFLOWR_CASES", "120")))
  fitted <- vapply(cases, function(number) {
    withr::local_seed(number)
    case <- awkward_case()
    other <- awkward_case()
    handled <- function(code, step, of = case) expect_handled(code, ncol(of$counts), paste("Case", number, step))
    method <- methods[number %% 4 + 1, ]
    fit <- handled(step = "fit", fit_by(method, case$counts, case$coords,
      sample.by = case$sample, n.domains = case$n.domains, joint = pick(TRUE, TRUE, FALSE), epochs = 3
    ))
    if (is.null(fit)) {
      return(FALSE)
    }
    wanted <- pick(NULL, 1, 2, ncol(case$counts))
    handled(FindDomains(fit, n.domains = wanted, threads = 2, verbose = FALSE), "FindDomains")
    handled(RunPSM(fit, root.cell = sample(ncol(case$counts), 1), threads = 2, verbose = FALSE), "RunPSM")
    for (new in list(case, other)) {
      handled(step = "PredictDomains", of = new, PredictDomains(
        new$counts, GetModel(fit, sample = names(fit$sections)[1]),
        coords = new$coords, sample.by = new$sample, threads = 2, verbose = FALSE
      ))
    }
    pairs <- data.frame(ligand = rownames(case$counts), receptor = "gene1")
    later <- function(run, ...) or_refusal(run(fit, ..., threads = 2, verbose = FALSE), paste("Case", number))
    tables <- list(
      later(FindDomainMarkers, counts = case$counts, max.p.adj = 1), later(FindPAGA),
      later(FindPSMGenes, counts = case$counts, max.p.adj = 1),
      later(FindCommunication, pairs, counts = case$counts, min.cells = 0, max.p = 1)
    )
    expect(!anyNA(tables, recursive = TRUE), paste("Case", number, "gave a table with a missing value"))
    TRUE
  }, NA)
  # Refusing everything would pass the rest.
  expect_gt(mean(fitted), 0.4)
})
