# Writes fits in the installed version's stored format, which the tests of every later version must open.
library(SpaceFlowR)
tissue <- SimulateTissue(n.cells = 120, n.genes = 30, n.domains = 3, as = "list", depth = 300)
fit <- function(run, object, ...) run(object, coords = tissue$coords, n.domains = 3, n.dims = 8, epochs = 60, ...)
stored <- list(
  tissue = tissue,
  spaceflow = fit(RunSpaceFlow, tissue$counts),
  stdgcc = fit(RunStDGCC, tissue$counts, hidden = 12, input.pcs = 10),
  seurat = serialize(fit(RunSpaceFlow, SeuratObject::CreateSeuratObject(tissue$counts)), NULL)
)
format <- stored$spaceflow$model$format
if (format > 1) stored$model <- GetModel(stored$spaceflow)
saveRDS(stored, sprintf("tests/testthat/fixtures/format%d.rds", format), compress = "xz")
