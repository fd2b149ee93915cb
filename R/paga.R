#' Find which domains are connected, with PAGA
#'
#' Shows which domains blend into each other: layers give a chain, and a branching process gives a tree.
#' Partition-based graph abstraction (Wolf et al. 2019) compares the edges between two groups, in the cells'
#' nearest-neighbour graph, with the number expected by chance. It follows scanpy's model "v1.2".
#'
#' @inheritParams FindDomainMarkers
#' @param n.neighbors Whole number: the size of a cell's neighbourhood, the cell included. Raising it joins more
#'   groups.
#' @param embedding Numeric cells x dimensions matrix to find neighbours in, such as principal components. `NULL` takes
#'   the fit's embedding, within each sample if they were fitted separately. Without a fit, or if `coords` is given, it
#'   takes the positions within each sample.
#' @param coords The cells' positions, as for [RunSpaceFlow()], or `NULL`.
#' @param seed Whole number, for large data: neighbours are approximate above 20,000 cells, and `edges` are estimated
#'   from a sample above 40,000.
#' @returns A data frame with a row for each two groups that share an edge, strongest first: `from`, `to`, `edges`,
#'   `connectivity` (from 0 to 1) and `in.tree`, which marks the spanning tree of the strongest connections.
#' @seealso [PlotPAGA()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' FindPAGA(fit, threads = 2)
#' @export
FindPAGA <- function(object, group.by = NULL, ..., n.neighbors = 50, embedding = NULL, coords = NULL,
                     sample.by = NULL, assay = NULL, reduction = NULL, seed = 42, threads = NULL, verbose = TRUE) {
  check(n.neighbors, whole_number(2, 500))
  check(seed, any_seed())
  rlang::check_dots_empty()
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  by_position <- is.null(embedding) && (is.null(fit) || !is.null(coords))
  needs <- if (by_position) c("coords", "samples")
  dataset <- read_dataset(object, needs, context, fit, coords = coords, sample.by = sample.by, assay = assay)
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  groups <- compared_groups(dataset, group.by, context)
  cells <- which(!is.na(groups))
  spaces <- if (by_position) {
    say(context, "Finding neighbours by position; see {.arg embedding}.")
    lapply(split(cells, dataset$sample[cells]), new_space, dataset$coords)
  } else if (is.null(embedding)) {
    lapply(comparable_cells(dataset, cells, fit, call), fitted_space, dataset, fit)
  } else {
    list(new_space(cells, read_embedding(embedding, dataset, cells, call)))
  }
  paga <- find_paga(groups, spaces, n.neighbors, seed, context)
  structure(paga, grouping = grouping_of(object, call, group.by = group.by))
}

# A space is a set of `cells` that may be neighbours, with their `points`.
find_paga <- function(groups, spaces, n.neighbors, seed, context) {
  # No edge can join two spaces, so each has its own chances.
  shared <- expected <- matrix(0, nlevels(groups), nlevels(groups))
  for (space in Filter(function(space) length(space$cells) > 1, spaces)) {
    check_bytes(24 * length(space$points) + 4e4 * 20 * n.neighbors, context)
    labels <- as.integer(groups)[space$cells]
    job <- .Call(
      wrap__start_edge_counts, space$points, labels, nlevels(groups), n.neighbors, as.integer(seed), context$threads
    )
    edges <- await(job, context)$edges
    reach <- outer(rowSums(edges), tabulate(labels, nlevels(groups)))
    shared <- shared + edges + t(edges)
    expected <- expected + (reach + t(reach)) / (length(labels) - 1)
  }

  strength <- shared / expected
  links <- which(upper.tri(shared) & shared > 0)
  # Before the cap at 1, which would leave the tree to the order of the groups.
  links <- links[order(-strength[links])]
  from <- row(shared)[links]
  to <- col(shared)[links]
  data.frame(
    from = as_level(from, groups), to = as_level(to, groups), edges = shared[links],
    connectivity = pmin(strength[links], 1), in.tree = in_spanning_tree(from, to, nlevels(groups))
  )
}

new_space <- function(cells, points) list(cells = cells, points = centred(points[cells, , drop = FALSE]))

fitted_space <- function(cells, dataset, fit) {
  list(cells = cells, points = fit$embedding[match_unique(dataset$cells, fit$cells)[cells], , drop = FALSE])
}

# The user's own embedding, with a row for each cell of the dataset. Those of `cells` must be whole.
read_embedding <- function(embedding, dataset, cells, call) {
  check(embedding, rule("a numeric matrix", function(x) is.matrix(x) && is.numeric(x) && ncol(x) > 0), call = call)
  rows <- match_cells(rownames(embedding), nrow(embedding), dataset$lookup, "embedding", call)
  points <- embedding[rows[dataset$lookup$kept], , drop = FALSE]
  if (!all(is.finite(points[cells, ]))) {
    cli::cli_abort(c(
      "{.arg embedding} lacks finite values for some cells.",
      i = "Give every cell a row, or subset the object."
    ), call = call)
  }
  points
}

# The search works in single precision, which a far origin or an extreme unit would exhaust.
centred <- function(points) {
  points <- sweep(points, 2, colMeans(points))
  points / max(abs(range(points)), .Machine$double.xmin)
}

# Kruskal's algorithm, on links that are sorted best first.
in_spanning_tree <- function(from, to, nodes) {
  piece <- seq_len(nodes)
  chosen <- logical(length(from))
  for (link in seq_along(from)) {
    chosen[link] <- piece[from[link]] != piece[to[link]]
    if (chosen[link]) piece[piece == piece[to[link]]] <- piece[from[link]]
  }
  chosen
}
