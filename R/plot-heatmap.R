# A groups x genes matrix as tiles, with a tree on each side.

clustered_heatmap <- function(scaled) {
  groups <- dendrogram(scaled)
  genes <- dendrogram(t(scaled))
  tiles <- long_table(scaled[groups$order, genes$order, drop = FALSE])
  # Each tree starts at the edge of the tiles, and is an eighth as deep as they are.
  beyond <- function(height, tiles) tiles + 0.5 + height * tiles / 8
  branches <- rbind(
    data.frame(x = groups$along, y = beyond(groups$height, ncol(scaled)), branch = groups$branch),
    data.frame(x = beyond(genes$height, nrow(scaled)), y = genes$along, branch = -genes$branch)
  )
  axis <- function(scale, names) scale(breaks = seq_along(names), labels = names, expand = c(0, 0, 0.01, 0))
  ggplot2::ggplot(tiles, ggplot2::aes(as.integer(.data$group), as.integer(.data$gene))) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$value)) +
    ggplot2::geom_path(ggplot2::aes(.data$x, .data$y, group = .data$branch), branches, linewidth = 0.3) +
    axis(ggplot2::scale_x_continuous, levels(tiles$group)) +
    axis(ggplot2::scale_y_continuous, levels(tiles$gene)) +
    scaled_colours("fill") +
    table_theme() +
    ggplot2::theme(panel.border = ggplot2::element_blank(), panel.grid = ggplot2::element_blank())
}

# The `order` of a matrix's rows, and four corners for each `branch` of their tree, with heights up to 1.
dendrogram <- function(rows) {
  if (nrow(rows) < 2) {
    return(list(order = 1, along = numeric(), height = numeric(), branch = integer()))
  }
  tree <- stats::hclust(stats::dist(rows), "average")
  # Leaves come first, and then the merges.
  children <- ifelse(tree$merge < 0, -tree$merge, nrow(rows) + tree$merge)
  merges <- nrow(rows) + seq_len(nrow(children))
  along <- order(tree$order)
  for (merge in seq_along(merges)) along[merges[merge]] <- mean(along[children[merge, ]])
  height <- c(numeric(nrow(rows)), tree$height / max(tree$height, 1e-12))
  list(
    order = tree$order, along = along[c(t(children[, c(1, 1, 2, 2), drop = FALSE]))],
    height = height[c(rbind(children[, 1], merges, merges, children[, 2]))], branch = rep(merges, each = 4)
  )
}
