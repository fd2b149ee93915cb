#' Settings of the methods
#'
#' The defaults suit every platform that they were tried on, so most studies need none of these. They go by name
#' in the `...` of [RunSpaceFlow()] and [RunStDGCC()]. A fit keeps the values that it used in
#' `model$settings`.
#'
#' @section Genes:
#' * `min.cells` (whole number): genes seen in fewer cells are ignored.
#' * `scale.factor` (number or `NULL`): the total that each cell is scaled to, before `log1p()`. Seurat uses
#'   10,000. `NULL` takes about an eighth of the median total, so that a single molecule does not count for too much.
#' * `gene.rule` (string): how variable genes are ranked: `"cell_ranger"`, `"seurat_v3"`, or `"spatial"` for their
#'   autocorrelation between neighbours.
#' * `n.features` (whole number): how many variable genes to keep. A smaller panel is used whole, but the
#'   spatial rule also leaves out genes without a pattern, down to 100.
#' * `scale.max` (number or `NULL`): scale each gene by its standard deviation, and cap it at this value so that a few
#'   extreme cells cannot dominate.
#' * `input.pcs` (whole number or `NULL`): train on this many principal components of the genes. The stDGCC authors
#'   used 1,500 on cortex.
#' * `correct.depth` (logical): whether to remove the effect of sequencing depth. A shallow cell has more zeros even
#'   after normalisation, so without this a poorly permeabilised region can become a domain.
#' * `correct.batches` (logical): whether to correct batch effects, so that sections share their domains.
#'
#' @section Size:
#' * `pool.bins` (logical): whether bins with few counts, as in Visium HD, are pooled for learning.
#' * `sample.size` (whole number or `NULL`): with more cells than this, learn the genes, the network, the domains and
#'   the pSM from samples of this size, and then label every cell. `NULL` learns from all. Every sample has a
#'   share, and unusual neighbourhoods are added.
#'
#' @section Spatial graph:
#' * `graph` (string): `"alpha"` (two dimensions only; SpaceFlow uses `"knn"` in three), `"knn"`, `"radius"`, or
#'   `"near"` for the `k` nearest and any others that are nearly as near.
#' * `k` (whole number): neighbours of a cell in the kNN and near graphs. In the others, it sets the default radius.
#' * `radius` (number or `NULL`): in the unit of the coordinates. By default, the alpha complex takes the mean
#'   distance to the `k` nearest cells, and the radius graph takes the radius that gives the median cell `k`.
#'   Given alone, it replaces a kNN graph by the radius graph.
#'
#' @section Network:
#' * `n.dims` (whole number): the width of the embedding.
#' * `spatial.weight` (number; SpaceFlow): the weight of the spatial penalty, which makes cells that lie far apart in
#'   the tissue differ in the embedding. Raising it can split one kind of tissue by its place.
#' * `n.pairs` (whole number or `"all"`; SpaceFlow): pairs of cells in each epoch's penalty, at most 500 million.
#' * `smoothing` (number or `NULL`; SpaceFlow's default): steps of averaging over neighbours. `NULL` measures them from
#'   the tissue, and keeps the result in `model$smoothing`. Raising it gives larger, rounder domains.
#' * `network.share` (number from 0 to 1; SpaceFlow's default): the share of the decoder's output in the embedding. The
#'   rest is the smoothed input.
#' * `hidden` (whole numbers; stDGCC): the widths of the hidden layers. The decoder mirrors them.
#' * `lambda` (number from 0 to 1, or `NULL`; stDGCC): a cell's own weight in the graph. Raising it smooths less. `NULL`
#'   takes the paper's 0.8, or more where the tissue needs less smoothing.
#' * `variational` (logical; stDGCC): `FALSE` makes the last layer a plain one, with no noise and no KL loss.
#' * `contrast.weight`, `reconstruction.weight`, `kl.weight` (numbers; stDGCC): the weights of the three losses.
#'   SpaceFlow's default has the first two.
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
#' * `cluster.method` (string): how domains are found: `"consensus"`, `"leiden"`, `"kmeans"` or `"mixture"`
#'   (Gaussian, with a shared covariance). Without `n.domains`, the consensus chooses a number, and the others give way
#'   to Leiden.
#' * `n.starts` (whole number): how many clusterings the consensus combines, or the random starts of k-means or the
#'   mixture. Raising it makes the domains depend less on the seed, and takes longer.
#' * `numbering` (string): number the domains by their mean `"psm"`, or by `"size"` with the largest first.
#' * `needs.structure` (logical): whether tissue without spatial structure gets one domain and a flat pSM. The warning
#'   is given in either case.
#' * `domain.neighbors` (whole number): neighbours in the embedding, for Leiden and for the confidence of every
#'   method but the consensus. Raising it gives fewer, smoother domains.
#' * `psm.neighbors` (whole number): neighbours in the embedding, for the pSM.
#' * `psm.dims` (whole number, or `NULL` for all): the leading columns of the embedding in which the pSM compares cells.
#'   Later ones tell places apart more than kinds of tissue, and would give a layer two values on two sides of a fold.
#' * `psm.stretch` (number from 1 to 100, or `NULL`): keeps a few unusual cells, such as the islets of a pancreas, from
#'   taking up the whole scale of the pSM and leaving the rest of the tissue in one colour. At 5, no 1% of the cells
#'   covers more than 5% of the scale. 1 spreads the cells evenly, as ranks do, and `NULL` keeps the raw pseudotime. The
#'   order of the cells is the same in every case.
#'
#' @section Defaults:
#' `r defaults_table()`
#' @name settings
NULL

defaults_table <- function() {
  recipes <- Map(recipe_settings, rep(c("spaceflow", "stdgcc"), each = 2), c("default", "paper"))
  row <- function(name) {
    cell <- function(recipe) if (name %in% names(recipe)) paste0("`", deparse(recipe[[name]]), "`") else ""
    paste("|", paste(c(paste0("`", name, "`"), vapply(recipes, cell, "")), collapse = " | "), "|")
  }
  header <- c("| Setting | SpaceFlow | Its paper | stDGCC | Its paper |", "|---|---|---|---|---|")
  paste(c(header, vapply(names(setting_rules()), row, "")), collapse = "\n")
}
