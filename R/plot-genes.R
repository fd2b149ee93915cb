# What the plots of genes share.

# A sparse cells x genes matrix, with symbols as column names.
logged_genes <- function(study, genes, name) {
  expression <- cell_expression(study, shared.only = FALSE)
  rows <- find_genes(genes, expression, name, study$call)
  values <- Matrix::t(expression$counts[rows, , drop = FALSE])
  if (!expression$logged) {
    totals <- pmax(unname(Matrix::colSums(expression$counts)), .Machine$double.xmin)
    values@x <- log1p(values@x / totals[values@i + 1L] * 1e4)
  }
  `dimnames<-`(values, list(NULL, make.unique(expression$symbols[rows])))
}

long_table <- function(means) {
  stats::setNames(as.data.frame(as.table(unclass(means)[, , drop = FALSE])), c("group", "gene", "value"))
}

scaled_colours <- function(aesthetic) {
  ggplot2::scale_colour_gradient2(
    name = "Scaled mean", low = "#2166AC", mid = "grey92", high = "#B2182B", aesthetics = aesthetic
  )
}
