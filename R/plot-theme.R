# The themes and scales that the plots share.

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

diverging_fill <- function(title, limit) {
  ggplot2::scale_fill_gradient2(
    name = title, low = "#2166AC", mid = "grey96", high = "#B2182B", limits = c(-limit, limit), oob = squish
  )
}

# Values beyond a scale's limits take the colour at its end.
squish <- function(values, range = c(0, 1), ...) pmin(pmax(values, range[1]), range[2])

# For values that start at none.
warm_colours <- c("grey92", "#FDBB84", "#D7301F", "#4D0013")
