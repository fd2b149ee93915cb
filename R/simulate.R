#' Simulate a tissue with known domains
#'
#' Makes curved layers of equal size, with a gradient across them. Three genes in ten mark a layer, two follow the
#' gradient, and the rest do neither. Counts are negative binomial, with uneven gene means and library sizes.
#'
#' @param n.cells Whole number of cells, over all samples.
#' @param n.genes Whole number of genes. `n.cells * min(n.genes, 2 * depth)` is limited to 2 billion.
#' @param n.domains Whole number of layers.
#' @param as String: `"Seurat"`, `"SpatialExperiment"` or `"list"`.
#' @param ... Must be empty: the later arguments are given by name.
#' @param n.samples Whole number of sections. They share their genes and layers, and their coordinates overlap.
#' @param layout String: `"grid"` for spots on a hexagonal grid, or `"scattered"` for cells at random positions.
#' @param depth Positive number: the median total count of a cell. Raising it makes the domains easier to find.
#' @param seed Whole number. R's own random numbers are not used.
#' @returns An object whose cell metadata has `truth` (the planted domain), `gradient` (from 0 to 1) and `sample`.
#'   The list has these three, `counts` and `coords`.
#' @examples
#' tissue <- SimulateTissue(n.cells = 500, n.genes = 100, n.domains = 4, as = "list")
#' plot(tissue$coords, col = tissue$truth, pch = 16, asp = 1)
#' @export
SimulateTissue <- function(n.cells = 2000, n.genes = 500, n.domains = 5, as = "Seurat", ...,
                           n.samples = 1, layout = "grid", depth = 2 * n.genes, seed = 42) {
  rlang::check_dots_empty()
  check(n.cells, whole_number(3, 1e8))
  check(n.genes, whole_number(2, 1e6))
  check(n.samples, whole_number(1, n.cells))
  check(n.domains, whole_number(1, n.cells %/% n.samples))
  check(as, one_of("Seurat", "SpatialExperiment", "list"))
  check(layout, one_of("grid", "scattered"))
  check(depth, number_between(1, 1e9))
  # The counts above zero must fit a sparse matrix.
  if (n.cells * 2 * depth > 2e9) check(n.genes, whole_number(2, floor(2e9 / n.cells)))
  check(seed, any_seed())
  if (as != "list") rlang::check_installed(as)

  settings <- list(
    n_cells = n.cells, n_genes = n.genes, n_domains = n.domains, n_samples = n.samples,
    depth = as.numeric(depth), grid = layout == "grid"
  )
  made <- await(.Call(wrap__start_simulation, settings, as.integer(seed)), new_context())
  cells <- paste0("cell", seq_len(n.cells))
  tissue <- list(
    counts = methods::new("dgCMatrix",
      i = made$i, p = made$p, x = made$x, Dim = as.integer(c(n.genes, n.cells)),
      Dimnames = list(paste0("gene", seq_len(n.genes)), cells)
    ),
    coords = `dimnames<-`(made$coords, list(cells, c("x", "y"))),
    truth = factor(made$truth), gradient = made$gradient,
    sample = factor(made$sample, labels = paste0("sample", seq_len(n.samples)))
  )
  metadata <- data.frame(tissue[c("truth", "gradient", "sample")], row.names = cells)
  switch(as,
    list = tissue,
    Seurat = new_seurat(tissue$counts, tissue$coords, metadata),
    SpatialExperiment = new_spatial_experiment(tissue$counts, tissue$coords, metadata)
  )
}
