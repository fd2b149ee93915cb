small_tissue <- function(...) SimulateTissue(n.cells = 400, n.genes = 100, n.domains = 3, ...)

tissue <- small_tissue(as = "list")

# A short fit, for tests of what goes in and comes out.
quick <- function(object, ..., run = RunSpaceFlow, epochs = 8, verbose = FALSE) {
  run(object, ..., epochs = epochs, threads = 2, device = "cpu", verbose = verbose)
}

quick_matrix <- function(counts = tissue$counts, coords = tissue$coords, ...) quick(counts, coords = coords, ...)

reference <- quick_matrix()

embedding_of <- function(object, name = "spaceflow") {
  unname(if (inherits(object, "Seurat")) {
    SeuratObject::Embeddings(object, name)
  } else if (inherits(object, "spaceflow_fit")) {
    object$embedding
  } else {
    SingleCellExperiment::reducedDim(object, name)
  })
}

expect_same_fit <- function(object, expected = reference) {
  testthat::expect_identical(embedding_of(object), embedding_of(expected))
}

# Everything that a call says, as one line.
said <- function(code) gsub("\\s+", " ", paste(testthat::capture_messages(code), collapse = " "))

drawn <- function(plot) ggplot2::layer_data(plot)

bare_seurat <- function(counts = tissue$counts, ...) SeuratObject::CreateSeuratObject(counts, assay = "Spatial", ...)

new_fov <- function(coords, key = "fov") {
  table <- data.frame(x = coords[, 1], y = coords[, 2], cell = rownames(coords))
  SeuratObject::CreateFOV(table, type = "centroids", assay = "Spatial", key = paste0(key, "_"))
}

# What the reader makes of an object.
dataset_of <- function(object, ...) read_dataset(object, c("counts", "coords", "samples"), new_context(), ...)

stages_of <- function(fit) fit$parts[[1]]$stages

# The current names of a fit's own domains, by their first number.
names_of <- function(record, column = "domain") unname(record$clusterings[[column]]$names)

codes_of <- function(object, ...) GetDiagnostics(object, ...)$code
