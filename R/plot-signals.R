# The plots of signalling between groups. `parts` names the columns `split` and `within`, where a result has them.

max_bubble_columns <- 48

bubble_plot <- function(signals, parts, top.n) {
  strongest <- function(keys, n) keys %in% utils::head(unique(keys[order(-signals$prob)]), n)
  signals <- signals[strongest(signals$interaction_name, top.n), ]
  routes <- row_keys(signals, c(setdiff(parts, "split"), "source", "target"))
  room <- max(1, max_bubble_columns %/% max(1, length(unique(signals[["split"]]))))
  signals <- signals[strongest(routes, room), ]
  pairs <- unique(signals$interaction_name[order(-signals$prob)])
  is_split <- "split" %in% parts
  signals <- signals[order(signals$source, signals$target), ]
  titles <- paste(signals$source, "->", signals$target)
  signals$route <- factor(titles, unique(titles))
  panels <- c(setdiff(parts, "split"), if (is_split) "route" else "source")
  caption <- c(
    if (!is_split) "Senders above, receivers below",
    if (length(unique(routes)) > room) paste("The", room, "strongest of", length(unique(routes)), "routes")
  )
  # Conditions share one p-value, so there the size shows the score too.
  size <- if (is_split) signals$prob else -log10(signals$pval)
  ggplot2::ggplot(
    cbind(signals, size),
    ggplot2::aes(.data[[if (is_split) "split" else "target"]], .data$interaction_name)
  ) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$prob, size = .data$size)) +
    ggplot2::facet_grid(cols = ggplot2::vars(!!!rlang::syms(panels)), scales = "free_x", space = "free_x") +
    ggplot2::scale_y_discrete(limits = rev(pairs)) +
    ggplot2::scale_colour_viridis_c("Score", option = "rocket", direction = -1, begin = 0.1, end = 0.85) +
    ggplot2::scale_size_area(
      "-log10 p",
      max_size = 4,
      labels = function(p) signif(p, 2),
      guide = if (is_split) "none" else "legend"
    ) +
    ggplot2::labs(caption = paste(caption, collapse = ". ")) +
    table_theme() +
    ggplot2::theme(
      strip.text.x = ggplot2::element_text(angle = 90, hjust = 0),
      panel.spacing = grid::unit(2, "pt"),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5)
    )
}

part_facets <- function(parts) if (length(parts) > 0) ggplot2::facet_wrap(ggplot2::vars(!!!rlang::syms(parts)))

signal_heatmap <- function(links, parts) {
  ggplot2::ggplot(links, ggplot2::aes(.data$target, .data$source, fill = .data$weight)) +
    ggplot2::geom_tile(colour = "white") +
    part_facets(parts) +
    ggplot2::scale_fill_gradientn("Summed\nscore", colours = warm_colours, limits = c(0, NA)) +
    ggplot2::scale_x_discrete("Receiver", drop = FALSE) +
    ggplot2::scale_y_discrete("Sender", limits = rev(levels(as.factor(links$source)))) +
    ggplot2::coord_fixed() +
    table_theme() +
    ggplot2::theme(axis.title = ggplot2::element_text(), panel.grid = ggplot2::element_blank())
}

# `groups` is a factor of all groups, with their colours.
signal_circle <- function(links, parts, groups) {
  angles <- pi / 2 - 2 * pi * (seq_along(groups) - 1) / length(groups)
  nodes <- data.frame(x = cos(angles), y = sin(angles), group = groups)
  ends <- lapply(links[c("source", "target")], match, groups)
  links[c("x", "y", "xend", "yend")] <- c(nodes[ends$source, 1:2], nodes[ends$target, 1:2])
  is_loop <- ends$source == ends$target
  by_sender <- ggplot2::aes(colour = .data$source)
  loops <- loop_paths(links[is_loop, ], 0.11, angles[ends$source[is_loop]])
  names <- ggplot2::aes(1.33 * .data$x, 1.33 * .data$y, label = .data$group, hjust = 0.5 - .data$x / 2)
  ggplot2::ggplot(nodes, ggplot2::aes(.data$x, .data$y)) +
    link_layer(stop_short(links[!is_loop, ], 0.09), by_sender, curvature = 0.15, arrow = arrow_head()) +
    ggplot2::geom_path(ggplot2::aes(group = .data$line, colour = .data$source, linewidth = .data$weight), loops) +
    node_layers(nodes, 5) +
    ggplot2::geom_text(names, size = 3.4) +
    part_facets(parts) +
    link_widths("Summed\nscore") +
    group_scale(groups, NULL) +
    ggplot2::guides(colour = "none") +
    ggplot2::coord_fixed(xlim = c(-1.8, 1.8), ylim = c(-1.4, 1.4), clip = "off") +
    ggplot2::labs(caption = "An arrow has its sender's colour") +
    ggplot2::theme_void(base_size = 12)
}

# Arrows end a `gap` before their nodes, which would hide their heads.
stop_short <- function(links, gap) {
  share <- pmin(0.3, gap / sqrt((links$xend - links$x)^2 + (links$yend - links$y)^2))
  links$xend <- links$xend - share * (links$xend - links$x)
  links$yend <- links$yend - share * (links$yend - links$y)
  links
}

# An arrow for each link in each sample, across a place where its groups meet. `links` have their `stratum`.
signals_on_tissue <- function(scene, groups, strata, links, range, context) {
  meetings <- find_meetings(scene$dataset, groups, strata, range, context)
  meetings <- take_rows(meetings, which(pmax(meetings$touching, meetings$reached) >= 3))
  links[c("source", "target")] <- lapply(links[c("source", "target")], match, levels(groups))
  arrows <- merge(links, meetings[c(route_columns, "sender", "receiver")])
  cells <- scene$cells
  cells$value <- groups[cells$row]
  arrows[c("sender", "receiver")] <- lapply(arrows[c("sender", "receiver")], match, cells$row)
  arrows <- arrows[!is.na(arrows$sender + arrows$receiver), ]
  length <- sqrt(prod(vapply(scene_limits(scene), diff, 0))) / 10
  arrows <- cbind(arrows, aim_arrows(cells, arrows, length))
  arrows$group <- as_level(arrows$source, groups)
  is_loop <- arrows$source == arrows$target
  loops <- loop_paths(arrows[is_loop, ], length / 4, pi / 2)
  unplaced <- sum(!row_keys(links, route_columns) %in% row_keys(arrows, route_columns))
  pale_tissue(scene, groups, context) +
    link_layer(arrows[!is_loop, ], colour = "grey10", curvature = 0.25, arrow = arrow_head()) +
    ggplot2::geom_path(
      ggplot2::aes(group = .data$line, linewidth = .data$weight),
      loops,
      colour = "grey10",
      arrow = arrow_head()
    ) +
    node_layers(arrows, 2.5) +
    link_widths("Summed\nscore") +
    ggplot2::labs(
      caption = paste0(
        "An arrow crosses one place where the two groups meet.\nIts dot has the sender's colour",
        if (unplaced > 0) paste0("\nNot drawn: ", unplaced, " between groups that do not meet here")
      )
    )
}

# The ends of each arrow. It passes through its receiving cell, from the sender's side to the receiver's.
aim_arrows <- function(cells, arrows, length) {
  members <- split(seq_len(nrow(cells)), list(cells$panel, cells$value))
  aim <- function(sender, receiver) {
    site <- c(cells$x[receiver], cells$y[receiver])
    middle <- function(cell) {
      rows <- members[[as.integer(cells$panel[cell]) + nlevels(cells$panel) * (as.integer(cells$value[cell]) - 1)]]
      rows <- c(cell, rows[(cells$x[rows] - site[1])^2 + (cells$y[rows] - site[2])^2 < length^2 / 4])
      c(mean(cells$x[rows]), mean(cells$y[rows]))
    }
    run <- if (cells$value[sender] == cells$value[receiver]) c(0, 0) else middle(receiver) - middle(sender)
    run <- run * length / 2 / max(sqrt(sum(run^2)), .Machine$double.xmin)
    c(site - run, site + run)
  }
  ends <- matrix(as.numeric(mapply(aim, arrows$sender, arrows$receiver)), ncol = 4, byrow = TRUE)
  data.frame(`colnames<-`(ends, c("x", "y", "xend", "yend")), panel = cells$panel[arrows$receiver])
}
