# interfaces.R MEASURE RESULT: the `seconds` or the `mb` of every exported function, on simulated tissue.
library(SpaceFlowR)
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))

genes <- paste0("gene", 1:400)
pairs <- data.frame(ligand = genes[1:100], receptor = genes[101:200], pathway = paste0("pathway", 1:10))
gene_sets <- split(genes, paste0("set", 1:20))

time_steps <- function(cells, interface) {
  costs <- list()
  step <- function(name, code) {
    cost <- cost_of(suppressMessages(suppressWarnings(code)))
    costs[[name]] <<- data.frame(cells, interface, step = name, cost[c("seconds", "mb")])
    cost$value
  }
  drawing <- function(name, plot) step(name, ggplot2::ggsave(tempfile(fileext = ".pdf"), plot, width = 8, height = 6))
  as <- sub("matrix", "list", interface)
  tissue <- step("SimulateTissue", SimulateTissue(cells, 400, 9, as, layout = "scattered", depth = 120, seed = 7))
  counts <- if (interface == "matrix") tissue$counts
  coords <- if (interface == "matrix") tissue$coords
  object <- if (interface == "matrix") counts else tissue

  step("RunStDGCC", RunStDGCC(object, 9, coords = coords, epochs = 10, verbose = FALSE))
  fit <- step("RunSpaceFlow", RunSpaceFlow(object, 9, coords = coords, verbose = FALSE))
  chosen <- step("FindDomains", FindDomains(fit, verbose = FALSE))
  step("RunPSM", RunPSM(fit, root.domain = 2, verbose = FALSE))
  step("RenameDomains", RenameDomains(fit, c("1" = "First")))
  model <- step("GetModel", GetModel(fit))
  step("PredictDomains", PredictDomains(object, model, coords = coords, verbose = FALSE))
  step("CompareDomains", CompareDomains(tissue$truth, rev(tissue$truth)))
  step("SummariseDomains", SummariseDomains(fit, counts = counts))
  markers <- step("FindDomainMarkers", FindDomainMarkers(fit, counts = counts))
  trends <- step("FindPSMGenes", FindPSMGenes(fit, counts = counts))
  terms <- step("EnrichGO", EnrichGO(markers, gene_sets, max.p.adj = 1, verbose = FALSE))
  paga <- step("FindPAGA", FindPAGA(fit))
  signals <- step("FindCommunication", FindCommunication(fit, pairs, counts = counts, verbose = FALSE))
  step("MapCommunication", MapCommunication(fit, pairs, counts = counts, verbose = FALSE))
  contacts <- step("FindContacts", FindContacts(fit))
  step("FindPatches", FindPatches(fit))
  step("MeasureDistance", MeasureDistance(fit, 1))
  step("FindSpatialGenes", FindSpatialGenes(fit, counts = counts))
  step("FindSubdomains", FindSubdomains(fit, 1, 2, counts = counts, verbose = FALSE))
  patient <- rep_len(1:8, cells)
  compared <- step(
    "TestConditions",
    TestConditions(fit, patient > 4, "expression", replicate.by = patient, counts = counts)
  )
  step("GetDiagnostics", GetDiagnostics(fit))
  step("DomainColours", DomainColours(fit))
  step("ExportDomains", ExportDomains(fit, tempfile()))
  step("WriteReport", WriteReport(fit, tempfile(), counts = counts))
  drawing("PlotFeatures", PlotFeatures(fit, "gene1", counts = counts))
  drawing("PlotContacts", PlotContacts(contacts))
  drawing("PlotComposition", PlotComposition(fit, tissue$truth))
  drawing("PlotConditions", PlotConditions(fit, compared))
  drawing("PlotDomainTree", PlotDomainTree(fit))
  drawing("PlotDomains", PlotDomains(fit))
  drawing("PlotPSM", PlotPSM(fit))
  drawing("PlotTraining", PlotTraining(fit))
  drawing("PlotDomainNumber", PlotDomainNumber(chosen))
  drawing("PlotMarkers", PlotMarkers(fit, markers, counts = counts))
  drawing("PlotPSMGenes", PlotPSMGenes(fit, trends, counts = counts))
  drawing("PlotEnrichment", PlotEnrichment(terms))
  drawing("PlotPAGA", PlotPAGA(fit, paga))
  drawing("PlotCommunication", PlotCommunication(fit, signals))
  stopifnot(setequal(names(costs), getNamespaceExports("SpaceFlowR")))
  do.call(rbind, costs)
}

arguments <- commandArgs(trailingOnly = TRUE)
interfaces <- c("matrix", "Seurat", "SpatialExperiment")
cases <- if (arguments[1] == "seconds") {
  # Each round takes every case in turn, so that a slow spell of the machine does not fall on one interface.
  data.frame(interface = c(interfaces, "matrix", interfaces), cells = rep(rep(c(4000, 14000, 140000), c(3, 1, 3)), 2))
} else {
  data.frame(interface = "matrix", cells = c(14000, 140000))
}
# Loading packages and compiling R code is no part of a step.
for (interface in unique(cases$interface)) time_steps(600, interface)
saveRDS(do.call(rbind, Map(time_steps, cases$cells, cases$interface)), arguments[2])
