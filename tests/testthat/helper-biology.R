# Seurat's normalisation, dense, as the references need it.
log_normalise <- function(counts) log1p(sweep(as.matrix(counts), 2, pmax(Matrix::colSums(counts), 1e-9), "/") * 1e4)

simple_pairs <- data.frame(ligand = paste0("gene", 1:40), receptor = paste0("gene", 41:80), pathway = c("A", "B"))

markers_of <- function(object = tissue$counts, group.by = tissue$truth, ..., verbose = FALSE) {
  FindDomainMarkers(object, group.by, ..., threads = 2, verbose = verbose)
}

signals_of <- function(object = tissue$counts, db = simple_pairs, group.by = tissue$truth, adjacent.only = FALSE, ...,
                       threads = 2, verbose = FALSE) {
  FindCommunication(object, db, group.by, adjacent.only, ..., threads = threads, verbose = verbose)
}

# A result without its attributes.
columns_of <- function(table) lapply(table, identity)

# The data of the plot's first layer with this geom.
layer_of <- function(plot, geom) {
  ggplot2::layer_data(plot, which(vapply(plot$layers, function(layer) inherits(layer$geom, geom), NA))[1])
}
