# Links between groups, as curves. A table of links has `source`, `target` and `weight`.

# A row for each link in each panel that has both of its ends. `nodes` has each `group` at its `x` and `y`.
place_links <- function(links, nodes) {
  ends <- nodes[c("x", "y", "group", "panel")]
  links <- merge(links, stats::setNames(ends, c("x", "y", "source", "panel")))
  links <- merge(links, stats::setNames(ends, c("xend", "yend", "target", "panel")))
  links[order(links$weight), ]
}

link_layer <- function(links, mapping = NULL, ...) {
  # A curve needs two different ends.
  links <- links[links$x != links$xend | links$y != links$yend, ]
  ends <- ggplot2::aes(xend = .data$xend, yend = .data$yend, linewidth = .data$weight)
  ends[names(mapping)] <- mapping
  if (nrow(links) > 0) ggplot2::geom_curve(ends, links, lineend = "round", ...)
}

link_widths <- function(title) ggplot2::scale_linewidth(title, limits = c(0, NA), range = c(0.2, 2))

arrow_head <- function() grid::arrow(angle = 22, length = grid::unit(2.5, "mm"), type = "closed")

# A point in each `group`'s colour, with a dark rim.
node_layers <- function(nodes, size) {
  list(
    ggplot2::geom_point(data = nodes, size = size + 1, colour = "grey10"),
    ggplot2::geom_point(ggplot2::aes(colour = .data$group), nodes, size = size, show.legend = FALSE)
  )
}

# The corners of a loop for each of the `links`, from its `x` and `y` out towards an `angle`, with a `line` for each.
loop_paths <- function(links, radius, angle) {
  turn <- seq(-0.85 * pi, 0.7 * pi, length.out = 24)
  rows <- rep(seq_len(nrow(links)), each = length(turn))
  loops <- take_rows(links, rows)
  angle <- rep_len(angle, nrow(links))[rows]
  loops$line <- rows
  loops$x <- loops$x + radius * (1.15 * cos(angle) + cos(angle + turn))
  loops$y <- loops$y + radius * (1.15 * sin(angle) + sin(angle + turn))
  loops
}

# Placed cells, pale and coloured by their `groups`, for links to be drawn over.
pale_tissue <- function(scene, groups, context) {
  cells <- scene$cells
  cells$value <- groups[cells$row]
  draw_tissue(scene, cells, alpha = 0.4, asked_outlines(scene, function() groups, context)) + group_scale(groups, NULL)
}
