#' Plot how the domains and their sub-domains nest
#'
#' Draws the domains as a tree, in which those that are most alike join first (Ward's method in the embedding). A domain
#' that [FindSubdomains()] has divided is a labelled branch, with its parts beyond it.
#'
#' @inheritParams RenameDomains
#' @param object The result of [RunSpaceFlow()], [RunStDGCC()] or [PredictDomains()].
#' @returns A ggplot. Each domain has its colour of [PlotDomains()], and an area that follows its number of cells.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 4, as = "list")
#' PlotDomainTree(RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2))
#' @export
PlotDomainTree <- function(object, ..., group.by = NULL, reduction = NULL) {
  call <- environment()
  rlang::check_dots_empty()
  fit <- read_fit(object, reduction, call, group.by)
  column <- clustering_column(fit, group.by, call)
  clustering <- fit$record$clusterings[[column]]
  domains <- as.factor(read_column(object, fit, column, call))
  nodes <- place_nodes(tree_nodes(clustering))
  nodes$domain <- factor(clustering$names[nodes$key], levels(domains))
  nodes$cells <- tabulate(domains, nlevels(domains))[nodes$domain]
  leaves <- nodes[nodes$is.leaf & !is.na(nodes$domain), ]
  children <- nodes[!is.na(nodes$parent), ]
  corners <- data.frame(
    x = c(rbind(nodes$x[children$parent], nodes$x[children$parent], children$x)),
    y = c(rbind(nodes$y[children$parent], children$y, children$y)), branch = rep(seq_len(nrow(children)), each = 3)
  )
  ggplot2::ggplot(leaves, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_path(ggplot2::aes(group = .data$branch), corners, colour = "grey40") +
    ggplot2::geom_label(ggplot2::aes(label = .data$title), nodes[!is.na(nodes$title), ], size = 3.5) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$domain, size = .data$cells)) +
    ggplot2::geom_text(ggplot2::aes(label = .data$domain), hjust = 0, nudge_x = 0.07 * max(nodes$x, 1)) +
    ggplot2::scale_x_continuous(expand = ggplot2::expansion(c(0.03, 0.25))) +
    ggplot2::scale_y_reverse() +
    ggplot2::scale_size_area("Cells", max_size = 8) +
    group_scale(structure(domains, colours = label_colours(levels(domains), colour_order(clustering))), NULL) +
    ggplot2::guides(colour = "none") +
    ggplot2::theme_void(base_size = 12)
}

# The tree of a domain's parts is drawn this wide, where that of the domains is 1.
subtree_width <- 0.5

# A row for each node, with its `parent` row and its `x`. A domain has its first name as `key`, its `order` in its own
# tree, and a `title` if it was divided. Every parent comes before its children.
tree_nodes <- function(clustering) {
  nodes <- data.frame(parent = NA_integer_, x = 0, key = NA_character_, title = NA_character_, order = NA)
  trees <- Filter(Negate(is.null), clustering$trees)
  for (tree in trees) nodes <- graft(nodes, tree, 1, 1)
  # A part with one domain has no tree, and nor has a fit of an earlier version.
  firsts <- c(names(clustering$names), unlist(lapply(clustering$splits, `[[`, "parents")))
  parts <- unlist(lapply(clustering$splits, function(split) split$tree$labels))
  for (key in setdiff(firsts, c(nodes$key, parts))) nodes[nrow(nodes) + 1, ] <- list(1L, 1, key, NA, NA)
  for (split in clustering$splits) {
    rows <- which(nodes$key %in% split$parents)
    nodes$title[rows] <- split$name
    if (length(rows) > 0) nodes <- graft(nodes, split$tree, rows[1], subtree_width)
  }
  nodes
}

# Adds an `hclust` beyond the node in `row`.
graft <- function(nodes, tree, row, width) {
  branches <- rev(seq_along(tree$height))
  # The rows of the branches from the root down, and then of the leaves.
  row_of <- function(node) nrow(nodes) + ifelse(node > 0, match(node, branches), length(branches) - node)
  parent <- integer(length(branches) + length(tree$labels))
  parent[row_of(c(tree$merge)) - nrow(nodes)] <- row_of(c(row(tree$merge)))
  parent[1] <- row
  heights <- c(tree$height[branches], numeric(length(tree$labels))) / max(tree$height, 1e-12)
  added <- data.frame(
    parent = parent, x = nodes$x[row] + width * (1 - 0.8 * heights), key = c(rep(NA, length(branches)), tree$labels),
    title = NA_character_, order = c(rep(NA, length(branches)), order(tree$order))
  )
  rbind(nodes, added)
}

# Gives each leaf a line of its own, and puts each branch halfway between its children.
place_nodes <- function(nodes) {
  children <- split(seq_len(nrow(nodes)), factor(nodes$parent, seq_len(nrow(nodes))))
  nodes$is.leaf <- lengths(children) == 0
  first <- nodes$order
  for (row in rev(which(is.na(first) & !nodes$is.leaf))) first[row] <- min(first[children[[row]]])
  leaves <- 1L
  while (!all(nodes$is.leaf[leaves])) {
    leaves <- unlist(lapply(leaves, function(row) {
      if (nodes$is.leaf[row]) row else children[[row]][order(if (row > 1) first[children[[row]]] else children[[row]])]
    }))
  }
  nodes$y <- match(seq_len(nrow(nodes)), leaves)
  for (row in rev(which(!nodes$is.leaf))) nodes$y[row] <- mean(range(nodes$y[children[[row]]]))
  nodes
}
