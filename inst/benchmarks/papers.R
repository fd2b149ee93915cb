# The published methods beside their Python code.

# From two runs of different lengths, so that set-up is not counted as training.
peer_epoch <- function(name, short, long) {
  runs <- lapply(c(short, long), peer, name = name, data = visium)
  c(runs[[2]], epoch.s = (runs[[2]]$embed_s - runs[[1]]$embed_s) / (long - short))
}

versus <- function(what, ours, theirs, unit) {
  data.frame(
    Measure = what, SpaceFlowR = figure(ours, unit), Python = figure(theirs, unit),
    `Times less` = figure(theirs / ours), check.names = FALSE
  )
}

over_seeds <- function(run, ...) {
  runs <- lapply(1:5, function(seed) unlist(measure(run, visium, seed = seed, ...)))
  c(as.list(rowMeans(do.call(cbind, runs))), peak = max(vapply(runs, `[[`, 0, "mb")))
}

paper_tables <- list(
  spaceflow = function() {
    ours <- over_seeds("RunSpaceFlow", recipe = "paper")
    theirs <- peer("spaceflow", visium)
    same_pairs <- measure("RunSpaceFlow", visium, recipe = "paper", n.pairs = 1e6, epochs = 200)
    epoch_ms <- 1000 * peer_epoch("spaceflow", 5, 35)$epoch.s
    rbind(
      versus("An epoch; 65,536 pairs against 1,000,000", ours$epoch.ms, epoch_ms, " ms"),
      versus("An epoch; 1,000,000 pairs in both", same_pairs$epoch.ms, epoch_ms, " ms"),
      versus("Counts to domains and pSM, against counts to domains", ours$seconds, theirs$seconds, " s"),
      versus("Peak memory of the whole process", ours$total.mb, theirs$peak_mb, " MB"),
      c("Peak memory above the loaded object, worst seed", figure(ours$peak, " MB"), "", "")
    )
  },
  stdgcc = function() {
    theirs <- peer_epoch("stdgcc", 2, 17)
    whole <- theirs$prepare_s + 2500 * theirs$epoch.s + theirs$cluster_s
    default <- measure("RunStDGCC", visium)
    paper <- measure("RunStDGCC", visium, recipe = "paper", epochs = 100)
    rbind(
      versus("An epoch, paper recipe", paper$epoch.ms, 1000 * theirs$epoch.s, " ms"),
      versus("Counts to domains and pSM, default recipe, against 2,500 epochs", default$seconds, whole, " s")
    )
  },
  networks = function() {
    samples <- file.path("dlpfc", c(151673, 151675))
    do.call(rbind, lapply(samples, function(sample) {
      section <- section_of(sample)
      ours <- cost_of(fit_section(section, RunSpaceFlow, seed = 1))
      cell <- function(ari, seconds) paste0(decimals(ari, 2), ", ", figure(seconds, " s"))
      theirs <- lapply(c(GraphST = "graphst", STAGATE = "stagate"), function(name) {
        do.call(cell, unname(peer(name, folder(sample))[c("ari", "seconds")]))
      })
      data.frame(Section = sample, SpaceFlowR = cell(score(section, ours$value), ours$seconds), theirs)
    }))
  },
  schedules = function() {
    section <- section_of("dlpfc/151673")
    patient <- scores(fit_all(patience = 1000, recipe = "paper", sets = "dlpfc"))
    data.frame(
      Recipe = c("SpaceFlow, all 1,000 epochs (`patience = 1000`)", "stDGCC, paper"),
      Fits = c("The four DLPFC sections, seeds 1 to 5", "Section 151673, seed 1"),
      ARI = decimals(c(mean(patient$ARI), score(section, fit_section(section, RunStDGCC, recipe = "paper", seed = 1))))
    )
  }
)
