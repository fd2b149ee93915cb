# memory.R RESULT: the memory of each step that checks it, beside its estimate, on simulated tissue.
library(SpaceFlowR)
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))

large <- SimulateTissue(3e5, 200, 8, "list", layout = "scattered", depth = 60)
wide <- SimulateTissue(2e4, 4000, 8, "list", depth = 600)
pairs <- data.frame(ligand = paste0("gene", 1:50), receptor = paste0("gene", 51:100))
fit <- RunSpaceFlow(large$counts, 8, coords = large$coords, verbose = FALSE)

steps <- rlang::exprs(
  `A fit of 300,000 cells, 8 domains` = RunSpaceFlow(large$counts, 8, coords = large$coords),
  `The same, 50 domains` = RunSpaceFlow(large$counts, 50, coords = large$coords),
  `A fit of 20,000 spots x 4,000 genes` = RunSpaceFlow(wide$counts, 8, coords = wide$coords),
  `Markers of those spots, 8 groups` = FindDomainMarkers(wide$counts, wide$truth),
  `Domains of the 300,000 again, 50` = FindDomains(fit, 50), `Their pSM again` = RunPSM(fit),
  `Their pSM genes` = FindPSMGenes(fit, counts = large$counts), PAGA = FindPAGA(fit), Contacts = FindContacts(fit),
  Patches = FindPatches(fit), Signals = FindCommunication(fit, pairs, counts = large$counts),
  `Maps of signals` = MapCommunication(fit, pairs, counts = large$counts),
  # Last, since the next step would reuse the heap that this one leaves.
  `Markers of the spots, 1,000 groups` = FindDomainMarkers(wide$counts, rep_len(1:1000, 2e4))
)

# A step that is refused says what it needs. It may check several times, so the limit is raised until it passes.
rows <- lapply(names(steps), function(step) {
  limit <- 1e-3
  repeat {
    options(SpaceFlowR.max.memory = limit)
    cost <- tryCatch(cost_of(suppressMessages(eval(steps[[step]], globalenv()))), spaceflow_memory_limit = identity)
    if (!inherits(cost, "error")) break
    limit <- cost$gigabytes
  }
  data.frame(step, mb = cost$mb, estimate = limit * 1e9 / 2^20)
})
saveRDS(do.call(rbind, rows), commandArgs(trailingOnly = TRUE))
