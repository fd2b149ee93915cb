# The report's methods paragraph, with its references and the fit's settings.

references <- c(
  spaceflow = paste(
    "Ren H, Walker BL, Cang Z, Nie Q (2022). Identifying multicellular spatiotemporal organization of cells with",
    "SpaceFlow. Nature Communications 13, 4076. doi:10.1038/s41467-022-31739-w"
  ),
  stdgcc = paste(
    "Zhang Y, Yu Z, Wong KC, Li X (2024). Unraveling spatial domain characterization in spatially resolved",
    "transcriptomics with robust graph contrastive clustering. Bioinformatics, btae451.",
    "doi:10.1093/bioinformatics/btae451"
  ),
  cellchat = paste(
    "Jin S et al. (2021). Inference and analysis of cell-cell communication using CellChat.",
    "Nature Communications 12, 1088."
  )
)

# `clustering` is `NULL` for labels that no fit wrote.
methods_section <- function(clustering, fit, domains, dataset, results) {
  tags <- htmltools::tags
  version <- paste("SpaceFlowR", utils::packageVersion("SpaceFlowR"))
  model <- if (!is.null(clustering)) fit$record$model
  sentences <- c(
    if (is.null(model)) {
      paste0("The groups of cells were supplied as labels, and analysed with ", version, ".")
    } else {
      fit_sentences(fit, clustering, domains, dataset, version)
    },
    result_sentences(results)
  )
  own <- paste0(version, ": Tissue Domains and Pseudo-Spatiotemporal Maps. R package.")
  cited <- references[c(model$method, if (!all(vapply(results$signals, is_signal_map, NA))) "cellchat")]
  settings <- Filter(Negate(is.null), override(as.list(model$settings), as.list(clustering$settings)))
  tags$section(
    tags$h2("Methods"), tags$p(id = "methods", paste(sentences, collapse = " ")),
    tags$ol(lapply(c(own, unname(cited)), tags$li)),
    if (length(settings) > 0) {
      tags$details(
        tags$summary("All settings"),
        tags$p(paste(names(settings), "=", lapply(settings, toString), collapse = "; "))
      )
    }
  )
}

fit_sentences <- function(fit, clustering, domains, dataset, version) {
  model <- fit$record$model
  settings <- override(as.list(model$settings), as.list(clustering$settings))
  network <- c(spaceflow = "SpaceFlow (Ren et al. 2022)", stdgcc = "stDGCC (Zhang et al. 2024)")[[model$method]]
  way <- c(
    consensus = "a consensus of Gaussian mixtures with a spatial prior",
    leiden = "Leiden clustering",
    kmeans = "k-means",
    mixture = "a Gaussian mixture"
  )[settings$cluster.method %||% "consensus"]
  samples <- nlevels(dataset$sample)
  is_joint <- is.null(names(fit$record$parts))
  codes <- fit$record$diagnostics$code
  recipe <- if (identical(model$recipe, "paper")) "the published recipe" else "its default recipe around the network"
  asked <- if (is.null(settings$n.domains)) "left to its resolution" else paste("set to", settings$n.domains)
  c(
    cli::pluralize("Spatial domains of {big(length(domains))} cells or spots in {samples} sample{?s}"),
    sprintf("were found with %s, with %s of %s.", version, recipe, network),
    if (is.null(fit$record$predicted.by)) {
      sprintf("The embedding was learnt from %s features, with seed %s.", big(length(model$features)), settings$seed)
    } else {
      "The cells were labelled by a model that had been fitted to other sections."
    },
    if (!is_joint) "Each sample was fitted on its own.",
    if ("batch_on_programmes" %in% codes) "Samples were integrated along the spatial gene programmes that they share.",
    if ("batch_aligned" %in% codes && samples > 1) "Batches were aligned by matching their kinds of neighbourhood.",
    sprintf(
      "Cells were grouped by %s, and the number of domains was %s.", way,
      if (!is.null(clustering$evidence)) "chosen from the data" else asked
    ),
    if (length(clustering$splits) > 0 || anyDuplicated(clustering$names)) {
      paste0("Dividing or merging domains left ", nlevels(domains), ".")
    },
    "The pseudo-spatiotemporal map (pSM) is diffusion pseudotime on the embedding."
  )
}

result_sentences <- function(results) {
  is_map <- vapply(results$signals, is_signal_map, NA)
  tested <- unique(unlist(lapply(results$conditions, attr, "what")))
  c(
    if (!is.null(results$markers)) {
      is_score <- any(c("p_val_spatial", "n.holding") %in% names(results$markers))
      paste0(
        "Markers were found with ",
        if (is_score) {
          "a score test of the counts that allows for sequencing depth and sample"
        } else {
          "the test that their table names"
        },
        "."
      )
    },
    if (!is.null(results$go)) "Gene sets were tested with one-sided Fisher tests, against the measured genes.",
    if (any(!is_map)) {
      "Signalling between groups was scored with CellChat's model (Jin et al. 2021), and tested by permutation."
    },
    if (any(is_map)) {
      "Each receptor's correlation with the surrounding ligand was tested, allowing for spatial autocorrelation."
    },
    if (length(tested) > 0) {
      paste0("Conditions were compared in their ", toString(tested), ", with patients as the replicates.")
    },
    if (length(c(results$markers, results$go, results$conditions)) > 0) {
      "Adjusted p-values are Benjamini and Hochberg's."
    }
  )
}
