# The tables of docs/benchmarks-biology.md.

# The least of some runs, by the wall clock and in CPU-seconds.
timed <- function(code, runs = 3) {
  code <- rlang::enquo(code)
  times <- replicate(runs, system.time(rlang::eval_tidy(code)))
  list(wall = min(times["elapsed", ]), cpu = min(times["user.self", ] + times["sys.self", ]))
}

# A section's labelled cells. Xenium has no labels, and takes the vendor's nine largest clusters and the rest.
labelled_section <- function(path) {
  section <- read_section(path)
  cells <- utils::read.csv(file.path(path, "cells.csv"), na.strings = "")
  groups <- factor(if (all(is.na(cells$label))) pmin(cells$vendor_cluster, 10) else cells$label)
  kept <- which(!is.na(groups))
  list(counts = section$counts[, kept], coords = section$coords[kept, ], groups = groups[kept])
}

scanpy <- function(step, values, groups) {
  scratch <- tempfile()
  dir.create(scratch)
  Matrix::writeMM(methods::as(values, "CsparseMatrix"), file.path(scratch, "values.mtx"))
  writeLines(as.character(as.integer(groups)), file.path(scratch, "groups.txt"))
  python(here("scanpy_steps.py"), step, scratch)
}

seurat_markers <- function(section) {
  stopifnot(!nzchar(system.file(package = "presto")))
  object <- Seurat::NormalizeData(suppressWarnings(SeuratObject::CreateSeuratObject(section$counts)), verbose = FALSE)
  SeuratObject::Idents(object) <- section$groups
  timed(suppressMessages(Seurat::FindAllMarkers(object, verbose = FALSE)), runs = 1)$cpu
}

marker_sets <- c(`DLPFC 151673` = visium, Xenium = xenium)

# `peer(section)` gives its seconds on the `clock`.
marker_table <- function(name, peer, clock, over = lapply) {
  times <- do.call(rbind, over(marker_sets, function(path) {
    section <- labelled_section(path)
    ours <- timed(FindDomainMarkers(section$counts, section$groups, test = "wilcox", only.pos = FALSE, verbose = FALSE))
    c(ours[[clock]], peer(section))
  }))
  table <- data.frame(names(marker_sets), figure(times[, 1], " s"), figure(times[, 2], " s"))
  stats::setNames(cbind(table, figure(times[, 2] / times[, 1])), c("Data", "SpaceFlowR", name, "Times less"))
}

# Copies side by side, in two columns. Each count is thinned at random, so that no two cells are alike.
tiled <- function(section, copies) {
  cells <- rep(seq_len(ncol(section$counts)), copies)
  copy <- rep(seq_len(copies) - 1, each = ncol(section$counts))
  counts <- section$counts[, cells]
  set.seed(1)
  counts@x <- as.numeric(stats::rbinom(length(counts@x), counts@x, 0.9))
  colnames(counts) <- paste0("cell", seq_along(cells))
  sides <- apply(section$coords, 2, function(axis) diff(range(axis)))
  coords <- unname(section$coords[cells, ]) + cbind(copy %% 2 * sides[1], copy %/% 2 * sides[2])
  list(counts = Matrix::drop0(counts), coords = coords, groups = section$groups[cells])
}

human_database <- function(cellchat) get(load(file.path(cellchat, "CellChatDB.human.rda")))

biology_tables <- list(
  markers = function() {
    marker_table("scanpy", function(section) scanpy("markers", section$counts, section$groups)$seconds, "wall")
  },
  seurat = function() marker_table("Seurat", seurat_markers, "cpu", side_by_side),
  communication = function() {
    section <- labelled_section(folder("her2st", "G2"))
    db <- human_database(folder("cellchat"))
    run <- function(...) {
      FindCommunication(section$counts, db, section$groups, ..., average = "trimean", verbose = FALSE)
    }
    cpu <- timed(run(adjacent.only = FALSE))$cpu
    ours <- run(adjacent.only = FALSE, test = "permutation", n.permutations = 1000, max.p = 1)
    theirs <- utils::read.csv(folder("cellchat", "her2st_G2", "scores.csv"))
    pairs <- readLines(folder("cellchat", "her2st_G2", "pairs_tested.txt"))
    tested <- attr(ours, "tested")$interaction_name
    both <- merge(ours, theirs, by = c("source", "target", "interaction_name"))
    p <- (both$pval.x + both$pval.y) / 2
    errors <- abs(both$pval.x - both$pval.y) / sqrt(2 * pmax(p * (1 - p), 1e-3) / 1000)
    pathways <- attr(run(coords = section$coords), "pathways")
    of_all <- function(shared, a, b) sprintf("%d of %d here, and of %d in CellChat", shared, a, b)
    measures(
      `Pairs tested by both` = of_all(length(intersect(tested, pairs)), length(tested), length(pairs)),
      `Scores above zero in both` = of_all(nrow(both), nrow(ours), nrow(theirs)),
      `Largest relative difference of a score` = format(max(abs(both$prob.x / both$prob.y - 1)), digits = 2),
      `P-values within 3 standard errors; 99.7% expected` = sprintf("%.1f%%", 100 * mean(errors <= 3)),
      `CPU time of the whole call, 100 permutations` = figure(cpu, " s"),
      `Times less than CellChat's 39 CPU-seconds` = figure(39 / cpu),
      `Rank of collagen from the invasive region, among adjacent pathway sums` = paste(
        which(pathways$source == "invasive cancer" & pathways$pathway_name == "COLLAGEN")[1], "of", nrow(pathways)
      )
    )
  },
  layers = function() {
    section <- labelled_section(visium)
    fit <- RunSpaceFlow(section$counts, coords = section$coords, n.domains = 7, verbose = FALSE)
    paga <- FindPAGA(fit, section$groups)
    theirs <- scanpy("paga", fit$embedding, section$groups)$connectivity
    ours <- 0 * theirs
    ours[cbind(paga$from, paga$to)] <- paga$connectivity
    tree <- paga[paga$in.tree, ]
    markers <- FindDomainMarkers(section$counts, section$groups)
    measures(
      `Largest difference from scanpy's PAGA` = format(max(abs(ours + t(ours) - theirs)), digits = 2),
      `Edges of the tree that join successive layers` = paste(
        sum(as.integer(tree$to) - as.integer(tree$from) == 1), "of", nrow(tree)
      ),
      `Top markers of white matter` = toString(utils::head(markers$gene[markers$cluster == "WM"], 5))
    )
  },
  enrichment = function() {
    section <- labelled_section(visium)
    file <- file.path("build", "enrichment.rds")
    saveRDS(FindDomainMarkers(section$counts, section$groups), file)
    in_trixie("-e", sprintf('saveRDS(SpaceFlowR::EnrichGO(readRDS("%1$s"), "org.Hs.eg.db"), "%1$s")', file))
    terms <- readRDS(file)
    top <- utils::head(terms[terms$cluster == "WM", ], 6)
    data.frame(
      Term = top$description, Markers = paste(top$overlap, "of", top$n.term),
      `Adjusted p` = format(top$p_val_adj, digits = 2), check.names = FALSE
    )
  },
  million = function() {
    section <- labelled_section(xenium)
    db <- human_database(folder("cellchat"))
    pdf <- tempfile(fileext = ".pdf")
    seconds <- vapply(c(1, 8), function(copies) {
      tissue <- tiled(section, copies)
      saved <- function(plot) ggplot2::ggsave(pdf, plot, width = 8, height = 6)
      markers <- function() FindDomainMarkers(tissue$counts, tissue$groups)
      signals <- function() FindCommunication(tissue$counts, db, tissue$groups, coords = tissue$coords, verbose = FALSE)
      found <- list(markers = markers(), signals = signals())
      c(
        `FindDomainMarkers()` = timed(markers())$wall,
        `FindCommunication()` = timed(signals(), 2)$wall,
        `MapCommunication()` = timed(
          MapCommunication(tissue$counts, db, coords = tissue$coords, verbose = FALSE),
          1
        )$wall,
        `FindPatches()` = timed(FindPatches(tissue$counts, tissue$groups, coords = tissue$coords), 1)$wall,
        `FindContacts()` = timed(FindContacts(tissue$counts, tissue$groups, coords = tissue$coords), 1)$wall,
        `MeasureDistance()` = timed(MeasureDistance(tissue$counts, 3, tissue$groups, coords = tissue$coords), 1)$wall,
        `PlotMarkers(), dots` = timed(saved(PlotMarkers(tissue$counts, found$markers)), 2)$wall,
        `PlotMarkers(), on the tissue` = timed(
          saved(PlotMarkers(tissue$counts, found$markers, "tissue", coords = tissue$coords)),
          2
        )$wall,
        `PlotCommunication(), on the tissue` = timed(
          saved(PlotCommunication(tissue$counts, found$signals, coords = tissue$coords)),
          2
        )$wall
      )
    }, numeric(9))
    data.frame(
      Step = sub("^(\\w+\\(\\))", "`\\1`", rownames(seconds)), `One tile` = figure(seconds[, 1], " s"),
      `Eight tiles` = figure(seconds[, 2], " s"), Ratio = figure(seconds[, 2] / seconds[, 1]), check.names = FALSE
    )
  }
)
