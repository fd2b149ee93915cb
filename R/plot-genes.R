# What the plots of genes share.

# A sparse cells x genes matrix, with symbols as column names.
logged_genes <- function(dataset, genes, name, context) {
  rows_of <- function(dataset) find_genes(genes, dataset, name, context$call)
  dataset <- load_counts(dataset, context, rows_of)
  rows <- rows_of(dataset)
  `dimnames<-`(
    logged_rows(only_genes(dataset, rows, context$call), rows),
    list(NULL, make.unique(dataset$symbols[rows]))
  )
}

# The same of some `rows` of loaded counts.
logged_rows <- function(dataset, rows) {
  values <- Matrix::t(dataset$counts[rows, , drop = FALSE])
  depths <- pmax(dataset$depths %||% unname(Matrix::colSums(dataset$counts)), .Machine$double.xmin)
  values@x <- log1p(values@x / depths[values@i + 1L] * 1e4)
  values
}

long_table <- function(means) {
  stats::setNames(as.data.frame(as.table(unclass(means)[, , drop = FALSE])), c("group", "gene", "value"))
}

scaled_colours <- function(aesthetic) {
  ggplot2::scale_colour_gradient2(
    name = "Scaled mean", low = "#2166AC", mid = "grey92", high = "#B2182B", aesthetics = aesthetic
  )
}
