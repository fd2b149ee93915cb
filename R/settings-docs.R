#' Settings of the methods
#'
#' These go by name in the `...` of [RunSpaceFlow()] and [RunStDGCC()]. A fit keeps the values that it used in
#' `model$settings`.
#'
#' @section Genes:
#' * `min.cells` (whole number): genes seen in fewer cells are ignored.
#' * `scale.factor` (number): the total that each cell is scaled to, before `log1p()`.
#' * `gene.rule` (string): how variable genes are ranked, `"cell_ranger"` or `"seurat_v3"`.
#' * `n.features` (whole number): how many variable genes to keep. A smaller panel is used whole.
#' * `scale.max` (number or `NULL`): divide each gene by its standard deviation, and cap it here.
#' * `input.pcs` (whole number or `NULL`): train on this many principal components of the genes. The stDGCC authors
#'   used 1,500 on cortex.
#'
#' @section Spatial graph:
#' * `graph` (string): `"alpha"` (two dimensions only; SpaceFlow uses `"knn"` in three), `"knn"` or `"radius"`.
#' * `k` (whole number): neighbours of a cell in the kNN graph. In the others, it sets the default radius. Raising it
#'   smooths more.
#' * `radius` (number or `NULL`): in the unit of the coordinates. By default, the alpha complex takes the mean
#'   distance to the `k` nearest cells, and the radius graph takes the radius that gives the median cell `k`.
#'
#' @section Network:
#' * `n.dims` (whole number): the width of the embedding.
#' * `spatial.weight` (number; SpaceFlow): the weight of the spatial penalty. Raising it pushes distant cells apart.
#' * `n.pairs` (whole number or `"all"`; SpaceFlow): pairs of cells in each epoch's penalty, at most 500 million.
#' * `hidden` (whole numbers; stDGCC): the widths of the hidden layers. The decoder mirrors them.
#' * `lambda` (number from 0 to 1; stDGCC): a cell's own weight in the graph. Raising it smooths less.
#' * `variational` (logical; stDGCC): `FALSE` makes the last layer a plain one, with no noise and no KL loss.
#' * `contrast.weight`, `reconstruction.weight`, `kl.weight` (numbers; stDGCC): the weights of the three losses.
#'
#' @section Training:
#' * `learning.rate` (number): Adam's step size.
#' * `warmup` (whole number): epochs over which the step size rises from zero.
#' * `decay` (logical): whether the step size then falls, linearly, to zero at the last epoch.
#' * `patience` (whole number or `NULL`): stop after this many epochs without a new lowest loss, and keep the weights
#'   that had it. `NULL` runs every epoch and keeps the last weights.
#' * `min.epochs` (whole number): do not stop before this epoch.
#'
#' @section Domains and pSM:
#' * `n.pcs` (whole number or `NULL`): use this many principal components of the embedding.
#' * `cluster.method` (string): how `n.domains` domains are found: `"leiden"`, `"kmeans"` or `"mixture"` (Gaussian,
#'   with a shared covariance). Without `n.domains`, Leiden is used.
#' * `n.starts` (whole number): random starts of k-means or the mixture.
#' * `domain.neighbors` (whole number): neighbours in the embedding, for Leiden and the confidence. Raising it gives
#'   fewer, smoother domains.
#' * `psm.neighbors` (whole number): neighbours in the embedding, for the pSM.
#'
#' @section Defaults:
#' `r defaults_table()`
#' @name settings
NULL

defaults_table <- function() {
  recipes <- list(
    recipe_settings("spaceflow", "paper"), recipe_settings("stdgcc", "paper"), recipe_settings("stdgcc", "default")
  )
  row <- function(name) {
    cell <- function(recipe) if (name %in% names(recipe)) paste0("`", deparse(recipe[[name]]), "`") else ""
    paste("|", paste(c(paste0("`", name, "`"), vapply(recipes, cell, "")), collapse = " | "), "|")
  }
  header <- c("| Setting | SpaceFlow | stDGCC, paper | stDGCC, default |", "|---|---|---|---|")
  paste(c(header, vapply(names(setting_rules()), row, "")), collapse = "\n")
}
