# Conditions, structures and reports.

source(here("browser.R"))

xenium_fit <- remembered(function() fit_section(section_of("xenium_pancreas/pancreas"), RunSpaceFlow))

percent_under <- function(p) sprintf("%.1f%%", 100 * mean(p < 0.05))

study_tables <- list(
  conditions = function() {
    read_cells <- function(sample) utils::read.csv(folder(sample, "cells.csv"))[c("label", "patient", "condition")]
    cells <- do.call(rbind, lapply(samples_of("pancreas_imc_types"), read_cells))
    blank <- Matrix::Matrix(1, 2, nrow(cells), sparse = TRUE)
    shares <- function(by) {
      TestConditions(blank, by, replicate.by = cells$patient, group.by = cells$label, verbose = FALSE)
    }
    lasting <- shares(cells$condition)
    lasting <- lasting[lasting$condition == "Long-duration", ]
    lost <- lasting[which.min(lasting$effect), ]
    set.seed(1)
    made_up <- replicate(200, shares(cells$patient %in% sample(unique(cells$patient), 6))$p_val)
    in_trixie("inst/benchmarks/made-up-groups.R", "build/made-up-groups.rds")
    seconds <- vapply(c(10, 100), function(samples) {
      study <- SimulateTissue(2000 * samples, 200, 6, "list", n.samples = samples, layout = "scattered", depth = 150)
      study$counts <- scale_genes(study$counts, as.integer(study$sample) %% 2 == 0)
      timed(fit_section(c(study, n.domains = 6), RunSpaceFlow), 2)$wall
    }, 0)
    measures(
      `Strongest loss in long-standing diabetes` = sprintf("%s cells, adjusted p %.0e", lost$group, lost$p_val_adj),
      `Shares in 200 made-up halves of the donors: p under 0.05` = percent_under(made_up),
      `Expression in made-up halves of simulated patients: p under 0.05` = percent_under(readRDS(
        "build/made-up-groups.rds"
      )),
      `A fit of 10 and of 100 samples of 2,000 cells` = paste(figure(seconds, " s"), collapse = " and ")
    )
  },
  islets = function() {
    counts <- section_of("xenium_pancreas/pancreas")$counts
    fit <- xenium_fit()
    db <- human_database(folder("cellchat"))
    insulin <- FindDomainMarkers(fit, counts = counts, features = "INS", verbose = FALSE)
    islets <- FindPatches(fit, groups = insulin$cluster[which.max(insulin$avg_log2FC)], min.cells = 10)$patches
    signals <- FindCommunication(fit, db, counts = counts, verbose = FALSE)
    maps <- MapCommunication(fit, db, counts = counts, verbose = FALSE)$pairs
    imaged <- section_of(samples_of("islet_imc"))
    distance <- MeasureDistance(imaged$counts, "islet", imaged$label, coords = imaged$coords)
    theirs <- utils::read.csv(folder(samples_of("islet_imc"), "cells.csv"))$islet_distance
    measures(
      `Islets of 10 cells or more, and their median diameter` = sprintf(
        "%d, %.0f um",
        nrow(islets),
        stats::median(islets$diameter)
      ),
      `Signals, and those between two domains` = paste(nrow(signals), "and", sum(signals$source != signals$target)),
      `Mapped pairs with an adjusted p under 0.05` = paste(sum(maps$p_val_adj < 0.05), "of", nrow(maps)),
      `Adjusted p of CCL19 to CCR7` = sprintf("%.0e", maps$p_val_adj[maps$interaction_name == "CCL19_CCR7"]),
      `Absolute correlation with the authors' distance, in islet_imc` = decimals(abs(stats::cor(distance, theirs)))
    )
  },
  contacts = function() {
    section <- labelled_section(xenium)
    file <- tempfile()
    utils::write.csv(data.frame(section$coords, group = section$groups), file, row.names = FALSE)
    theirs <- python(here("squidpy_contacts.py"), file, 15)
    find <- function() FindContacts(section$counts, section$groups, coords = section$coords, radius = 15)
    seconds <- timed(find())$wall
    measures(
      `SpaceFlowR and squidpy` = paste(figure(c(seconds, theirs$seconds), " s"), collapse = " and "),
      `Times less` = figure(theirs$seconds / seconds),
      `Median relative difference of a z-score; 1,000 shuffles give 1.5%` = sprintf(
        "%.1f%%",
        100 * stats::median(abs(find()$z / theirs$z - 1))
      )
    )
  },
  reports = function() {
    cases <- list(
      `DLPFC 151673, with its image` = function() list(RunSpaceFlow(visium_object(visium), 7, verbose = FALSE)),
      `xenium_pancreas` = function() list(xenium_fit(), counts = section_of("xenium_pancreas/pancreas")$counts),
      `The same, tiled to 1,125,616` = function() {
        section <- c(tiled(section_of("xenium_pancreas/pancreas"), 8), n.domains = 10)
        list(fit_section(section, RunSpaceFlow), counts = section$counts)
      }
    )
    do.call(rbind, Map(function(name, case) {
      file <- tempfile(fileext = ".html")
      arguments <- c(case(), file = file, verbose = FALSE)
      seconds <- system.time(rlang::exec(WriteReport, !!!arguments))[["elapsed"]]
      page <- open_report(file)
      on.exit(page$session$parent$close())
      # Draws the whole map anew in every frame, as panning does.
      frame <- page$run(
        "new Promise(done => { let left = 30; const start = performance.now(); (function next() {
        opacity.dispatchEvent(new Event('input'));
        left-- ? requestAnimationFrame(next) : done((performance.now() - start) / 30) })() })"
      )
      data.frame(
        Data = name, Writing = figure(seconds, " s"), Size = figure(file.size(file) / 1e6, " MB"),
        `First drawn` = figure(page$seconds, " s"), `A redrawn frame` = figure(frame, " ms"), check.names = FALSE
      )
    }, names(cases), cases))
  }
)
