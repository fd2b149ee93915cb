# make_stored_fixture.R FILE: writes fits and models of the installed version, which the tests of every later version
# must open, with what they predict. Needs Seurat and SpatialExperiment.
library(SpaceFlowR)
simulate <- function(as, ...) SimulateTissue(n.genes = 30, n.domains = 3, as = as, n.samples = 2, depth = 300, ...)
tissue <- simulate("list", n.cells = 160)
# The new sections lack some genes, and have a batch effect.
new <- simulate("list", n.cells = 140, layout = "scattered")
new$counts <- round(new$counts * 2^sin(1:30))[-(1:4), ]

fit <- function(run, object = tissue$counts, ...) {
  run(object, coords = tissue$coords, sample.by = tissue$sample, n.domains = 3, n.dims = 6, epochs = 60, ...)
}
predict <- function(model) PredictDomains(new$counts, model, coords = new$coords, sample.by = new$sample)
fits <- list(
  spaceflow = fit(RunSpaceFlow, input.pcs = 10), spaceflow.paper = fit(RunSpaceFlow, recipe = "paper"),
  stdgcc = fit(RunStDGCC, hidden = 12, input.pcs = 10), stdgcc.paper = fit(RunStDGCC, hidden = 12, recipe = "paper")
)
fits$spaceflow <- RenameDomains(fits$spaceflow, c("Edge", "Middle", "Edge"))
models <- lapply(fits, GetModel)

separate <- function(object) FindDomains(fit(RunSpaceFlow, object, input.pcs = 10, joint = FALSE), 4, NULL, "fine")
stored <- list(
  tissue = tissue, new = new, fits = fits, models = models, predictions = lapply(models, predict),
  paga = FindPAGA(fits$spaceflow), separate = separate(tissue$counts),
  seurat = serialize(separate(SeuratObject::CreateSeuratObject(tissue$counts)), NULL),
  experiment = serialize(separate(simulate("SpatialExperiment", n.cells = 160)), NULL)
)
stored$separate.prediction <- predict(GetModel(stored$separate, sample = "sample2"))
saveRDS(stored, commandArgs(trailingOnly = TRUE), compress = "xz")
