# Links between groups, drawn over the tissue. A table of links has `source`, `target` and `weight`.

# `draw` turns the placed links into layers. With `strata`, each link joins the groups of its own stratum.
network_on_tissue <- function(dataset, groups, strata, links, draw, panels, call) {
  columns <- list(value = groups, stratum = strata$of_cell %||% gl(1, length(groups)))
  cells <- dataset_cells(dataset, columns, panels, call)
  nodes <- group_anchors(cells)
  if (!is.null(strata)) {
    parts <- names(strata$table)
    links$stratum <- match(row_keys(links, parts), row_keys(strata$table, parts))
  }
  shared <- intersect("stratum", names(links))
  linked <- c(row_keys(links, c(shared, "source")), row_keys(links, c(shared, "target")))
  nodes <- nodes[row_keys(nodes, c(shared, "group")) %in% linked, ]
  placed <- place_links(links, nodes)
  placed$gap <- rep(mean(c(diff(range(cells$x)), diff(range(cells$y)))) / 40, nrow(placed))
  draw_tissue(cells, panels, alpha = 0.4) +
    draw(placed) +
    ggplot2::geom_point(data = nodes, size = 5.5, colour = "grey10") +
    ggplot2::geom_point(ggplot2::aes(colour = .data$group), nodes, size = 4.5, show.legend = FALSE) +
    group_scale(groups, NULL)
}

# A cell to stand for each group in each sample and stratum: the most central of those where the group is densest.
# The centre itself may lie outside a curved or scattered group.
group_anchors <- function(cells) {
  key <- (as.numeric(cells$sample) * nlevels(cells$stratum) + as.integer(cells$stratum)) * nlevels(cells$value) +
    as.integer(cells$value)
  anchor <- function(rows) {
    x <- cells$x[rows]
    y <- cells$y[rows]
    tiles <- tile_of(x, y, min(12, ceiling(sqrt(length(rows)) / 2)))
    crowd <- tabulate(tiles)[tiles]
    dense <- which(crowd >= 0.7 * max(crowd))
    rows[dense[which.min((x[dense] - mean(x))^2 + (y[dense] - mean(y))^2)]]
  }
  members <- split(seq_along(key), match(key, unique(key[!is.na(key)])))
  nodes <- take_rows(cells, vapply(members, anchor, 0L, USE.NAMES = FALSE))
  data.frame(nodes[c("x", "y", "sample")], stratum = as.integer(nodes$stratum), group = nodes$value)
}

# A row for each link in each sample that has both of its ends.
place_links <- function(links, nodes) {
  shared <- intersect("stratum", names(links))
  ends <- nodes[c("x", "y", "group", "sample", shared)]
  links <- merge(links, stats::setNames(ends, c("x", "y", "source", "sample", shared)))
  links <- merge(links, stats::setNames(ends, c("xend", "yend", "target", "sample", shared)))
  links[order(links$weight), ]
}

link_layer <- function(links, ...) {
  # A curve needs two different ends.
  links <- links[links$x != links$xend | links$y != links$yend, ]
  mapping <- ggplot2::aes(xend = .data$xend, yend = .data$yend, linewidth = .data$weight)
  if (nrow(links) > 0) ggplot2::geom_curve(mapping, links, lineend = "round", ...)
}

link_widths <- function(title) ggplot2::scale_linewidth(title, limits = c(0, NA), range = c(0.2, 2))

draw_arrows <- function(links) {
  head <- grid::arrow(angle = 22, length = grid::unit(2.5, "mm"), type = "closed")
  is_loop <- as.character(links$source) == as.character(links$target)
  # Arrows stop short of the nodes, which would hide their heads.
  arrows <- links[!is_loop, ]
  run <- arrows[c("xend", "yend")] - arrows[c("x", "y")]
  if (nrow(arrows) > 0) {
    step <- run * pmin(0.3, arrows$gap / sqrt(rowSums(run^2)))
    arrows[c("xend", "yend")] <- arrows[c("xend", "yend")] - step
  }
  turn <- seq(-0.4 * pi, 1.15 * pi, length.out = 24)
  loops <- take_rows(links, rep(which(is_loop), each = length(turn)))
  loops$loop <- rep(seq_len(sum(is_loop)), each = length(turn))
  loops$x <- loops$x + 1.3 * loops$gap * rep(cos(turn), sum(is_loop))
  loops$y <- loops$y + 1.3 * loops$gap * (1.2 + rep(sin(turn), sum(is_loop)))
  by_loop <- ggplot2::aes(group = .data$loop, linewidth = .data$weight)
  list(
    link_layer(arrows, colour = "grey10", curvature = 0.2, arrow = head),
    ggplot2::geom_path(by_loop, loops, colour = "grey10", arrow = head),
    link_widths("Score")
  )
}
