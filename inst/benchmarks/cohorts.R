# Joint fits, predictions and tiled training.

cohorts <- list(
  starmap_mpfc = samples_of("starmap_mpfc"), merfish_hypothalamus = samples_of("merfish_hypothalamus"),
  `DLPFC 151673-5` = file.path("dlpfc", 151673:151675), `her2st, four patients` = samples_of("her2st"),
  `synovium_st, three patients` = samples_of("synovium_st")
)

cohort_of <- function(samples) merge_sections(lapply(samples, section_of))

own_ari <- function(sample) mean(scores(fit_all(sets = dirname(sample))[sample])$ARI)

over_five_seeds <- function(value) rowMeans(do.call(cbind, side_by_side(1:5, value)))

cohort_tables <- list(
  patients = function() {
    both <- function(values, digits) paste(decimals(values, digits), collapse = " / ")
    do.call(rbind, Map(function(name, samples) {
      cohort <- cohort_of(samples)
      ours <- over_five_seeds(function(seed) {
        cohort_scores(cohort, fit_section(cohort, RunSpaceFlow, seed = seed, threads = 1))
      })
      seconds <- timed(fit_section(cohort, RunSpaceFlow), 2)$wall
      script <- file.path(paths$shared, "peers", "run_cohort.py")
      runs <- lapply(c(0.2, 0.8), function(weight) python(script, folder(samples), "--weight", weight))
      theirs <- runs[[which.max(vapply(runs, `[[`, 0, "pooled"))]]
      data.frame(
        Cohort = name,
        SpaceFlowR = both(ours, 2),
        `BANKSY with Harmony` = both(c(theirs$pooled, theirs$within), 2),
        Seconds = both(c(seconds, theirs$seconds), 2),
        `Times less` = figure(theirs$seconds / seconds),
        check.names = FALSE
      )
    }, names(cohorts), cohorts))
  },
  uneven = function() {
    found <- do.call(cbind, side_by_side(1:5, function(seed) {
      set.seed(seed)
      cohort <- c(simulate_uneven_cohort(seed = seed), n.domains = 6)
      domain <- fit_section(cohort, RunSpaceFlow, seed = seed, threads = 1)$domain
      like <- recovery(domain, cohort$truth)
      c(mean(domain[cohort$sample == "sample2"] == like$domain[2]), like$overlap[6])
    }))
    measures(
      `Cells given the layer that their section lacks, worst seed` = sprintf("%.2f%%", 100 * max(found[1, ])),
      `Overlap (Jaccard) with the layer that one section alone has, worst seed` = decimals(min(found[2, ]), 2)
    )
  },
  prediction = function() {
    do.call(rbind, Map(function(name, samples) {
      found <- vapply(samples, function(sample) {
        section <- section_of(sample)
        others <- cohort_of(setdiff(samples, sample))
        fit <- function(seed) fit_section(others, RunSpaceFlow, seed = seed, threads = 1)
        models <- side_by_side(1:5, function(seed) GetModel(fit(seed)))
        predict <- function(model) PredictDomains(section$counts, model, coords = section$coords, verbose = FALSE)
        ari <- mean(vapply(models, function(model) score(section, predict(model)), 0))
        c(own_ari(sample), ari, timed(fit_section(section, RunSpaceFlow), 2)$wall, timed(predict(models[[1]]))$wall)
      }, numeric(4))
      means <- rowMeans(found)
      data.frame(
        Cohort = name, `Own fit` = decimals(means[1]), Predicted = decimals(means[2]),
        Share = sprintf("%.0f%%", 100 * means[2] / means[1]), Fitting = figure(means[3], " s"),
        Predicting = figure(means[4], " s"), `Times less` = figure(means[3] / means[4]), check.names = FALSE
      )
    }, names(cohorts), cohorts))
  },
  tiles = function() {
    section <- utils::modifyList(read_section(xenium), list(n.domains = 10))
    domains <- function(seeds, ...) {
      lapply(seeds, function(seed) fit_section(section, RunSpaceFlow, seed = seed, ...)$domain)
    }
    whole <- domains(1:3, sample.size = NULL)
    tiles <- domains(4:6)
    agreement <- function(a, b) {
      values <- outer(1:3, 1:3, Vectorize(function(i, j) CompareDomains(a[[i]], b[[j]])$ARI))
      decimals(mean(if (identical(a, b)) values[upper.tri(values)] else values))
    }
    measures(
      `Two seeds, learning from all cells` = agreement(whole, whole), `Two seeds, from tiles` = agreement(tiles, tiles),
      `Tiles against all cells, with different seeds` = agreement(whole, tiles)
    )
  }
)
