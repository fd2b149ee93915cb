# test-accuracy.R DATA: fails if the domains of a real section agree less with its published labels than they should.
# The sections are not part of the project, so without them nothing is scored.
library(SpaceFlowR)
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))
data <- commandArgs(trailingOnly = TRUE)
if (!dir.exists(data)) {
  cat("No sections in", data, "to score.\n")
  quit()
}

# A floor lies about three standard errors under the mean ARI of three seeds. Sections joined by "+" are one cohort.
floors <- utils::read.csv(strip.white = TRUE, text = "
  sections,                              run,          recipe,  floor
  dlpfc/151673,                          RunSpaceFlow, default, 0.56
  her2st/H1,                             RunSpaceFlow, default, 0.38
  merfish_hypothalamus/bregma_-0.19,     RunSpaceFlow, default, 0.58
  osmfish/sscortex,                      RunSpaceFlow, default, 0.62
  starmap_mpfc/BZ5,                      RunSpaceFlow, default, 0.86
  starmap_mpfc/BZ5+starmap_mpfc/BZ14,    RunSpaceFlow, default, 0.86
  her2st/A1+her2st/B1+her2st/G2+her2st/H1, RunSpaceFlow, default, 0.35
  starmap_mpfc/BZ14,                     RunSpaceFlow, paper,   0.52
  starmap_mpfc/BZ14,                     RunStDGCC,    default, 0.78
")

floors$ARI <- vapply(seq_len(nrow(floors)), function(row) {
  sections <- lapply(file.path(data, strsplit(floors$sections[row], "+", fixed = TRUE)[[1]]), read_section)
  section <- if (length(sections) == 1) sections[[1]] else merge_sections(sections)
  fit <- function(seed) fit_section(section, match.fun(floors$run[row]), recipe = floors$recipe[row], seed = seed)
  mean(vapply(1:3, function(seed) score(section, fit(seed)), 0))
}, 0)
print(floors, digits = 3, row.names = FALSE)
passed <- floors$ARI >= floors$floor
cat(sprintf("R test result: %d passed; %d failed; 0 skipped\n", sum(passed), sum(!passed)))
quit(status = as.integer(!all(passed)))
