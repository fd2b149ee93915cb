# The colours and themes that the plots share.

# Okabe and Ito's colours, then Paul Tol's; beyond those, a ramp whose neighbours are set far apart.
domain_colours <- function(n) {
  safe <- c(
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288",
    "#999999", "#882255", "#000000", "#AAF0E0", "#666633", "#FFCCCC", "#AA4499", "#663333"
  )
  if (n <= length(safe)) {
    return(safe[seq_len(n)])
  }
  extra <- grDevices::hcl.colors(n - length(safe) + 2, "Batlow")[-c(1, n - length(safe) + 2)]
  c(safe, extra[order((seq_along(extra) * 0.618) %% 1)])
}

# Named, so that a group keeps its colour when others are left out.
group_scale <- function(groups, title, cols = NULL) {
  colours <- cols %||% domain_colours(nlevels(groups))
  if (is.null(names(colours))) names(colours) <- levels(groups)[seq_along(colours)]
  ggplot2::scale_colour_manual(
    title,
    values = colours[levels(groups)], na.value = "grey90",
    guide = ggplot2::guide_legend(order = 1, override.aes = list(size = 4, alpha = 1))
  )
}

# What a plot shows in place of an empty result.
empty_plot <- function(message) {
  ggplot2::ggplot() +
    ggplot2::annotate("text", x = 0, y = 0, label = message, size = 5, colour = "grey30") +
    ggplot2::labs(alt = message) +
    ggplot2::theme_void() +
    ggplot2::theme(plot.background = ggplot2::element_rect(fill = "white", colour = NA))
}

# For plots with a name at each row and column.
table_theme <- function() {
  ggplot2::theme_bw(base_size = 11) +
    ggplot2::theme(
      axis.text.x = ggplot2::element_text(angle = 45, hjust = 1), axis.title = ggplot2::element_blank(),
      panel.grid = ggplot2::element_line(colour = "grey94"), strip.background = ggplot2::element_rect(fill = "grey94")
    )
}
