# Writes fits in stored format 1, for the tests of its migration. Run it with SpaceFlowR 0.1.0 installed.
library(SpaceFlowR)
stopifnot(SpaceFlowR:::fit_format == 1)
tissue <- SimulateTissue(n.cells = 120, n.genes = 30, n.domains = 3, as = "list", depth = 300)
fit <- function(run, object, ...) run(object, coords = tissue$coords, n.domains = 3, n.dims = 8, epochs = 60, ...)
saveRDS(compress = "xz", file = "tests/testthat/fixtures/format1.rds", list(
  tissue = tissue,
  spaceflow = fit(RunSpaceFlow, tissue$counts),
  stdgcc = fit(RunStDGCC, tissue$counts, hidden = 12, input.pcs = 10),
  seurat = serialize(fit(RunSpaceFlow, SeuratObject::CreateSeuratObject(tissue$counts)), NULL)
))
