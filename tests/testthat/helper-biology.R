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

every_marker <- function(...) markers_of(..., only.pos = FALSE, min.pct = 0, logfc.threshold = 0, max.p.adj = 1)

trends_of <- function(object = tissue$counts, ...) {
  FindPSMGenes(object, ..., max.p.adj = 1, min.pct = 0, threads = 2, verbose = FALSE)
}

# Counts of `genes` whose true levels vary from cell to cell, in cells of these `depths`. `fold` multiplies the levels.
draw_counts <- function(depths, genes = 150, fold = 1, levels = exp(1.5 * sin(seq_len(genes)))) {
  shares <- matrix(levels * fold * rgamma(genes * length(depths), 3), genes)
  means <- shares * rep(depths / (3 * sum(levels)), each = genes)
  matrix(rpois(length(means), means), genes, dimnames = list(paste0("gene", seq_len(genes)), NULL))
}

square <- function(side) unname(as.matrix(expand.grid(seq_len(side), seq_len(side))))
