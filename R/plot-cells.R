# The layer that draws cells: as circles, or as one image where there are too many for a PDF.

max_vector_cells <- 30000

# Without a `pt.size` in millimetres, a point's diameter is the `spacing` aesthetic, in data units.
geom_cells <- function(mapping, pt.size, alpha, as_raster) {
  geom <- ggplot2::ggproto("GeomCells", ggplot2::GeomPoint,
    required_aes = c("x", "y", "spacing"),
    draw_panel = function(data, panel_params, coord, na.rm = FALSE) {
      centres <- coord$transform(data[c("x", "y")], panel_params)
      radius <- if (is.null(pt.size)) {
        grid::unit(data$spacing[1] / 2 / min(diff(panel_params$x.range), diff(panel_params$y.range)), "snpc")
      } else {
        grid::unit(pt.size / 2, "mm")
      }
      fill <- ggplot2::alpha(data$colour, data$alpha)
      if (as_raster) {
        grid::gTree(x = centres$x, y = centres$y, radius = radius, fill = fill, cl = "spaceflow_raster")
      } else {
        grid::circleGrob(centres$x, centres$y, radius, gp = grid::gpar(col = NA, fill = fill))
      }
    }
  )
  params <- c(list(na.rm = FALSE), alpha = alpha)
  ggplot2::layer(geom = geom, mapping = mapping, stat = "identity", position = "identity", params = params)
}

# Runs when the plot is drawn, and so knows the panel's size.
#' @exportS3Method grid::makeContent
makeContent.spaceflow_raster <- function(x) { # nolint: object_name_linter.
  whole <- grid::unit(1, "npc")
  inches <- abs(c(grid::convertWidth(whole, "in", TRUE), grid::convertHeight(whole, "in", TRUE)))
  radius <- grid::convertWidth(x$radius, "in", TRUE)
  # Large points and large figures get coarser pixels, which bounds the work.
  dpi <- min(300, 4 / radius, 4000 / max(inches))
  image <- paint_discs(x$x, x$y, x$fill, radius * dpi, pmax(1, round(inches * dpi)))
  grid::setChildren(x, grid::gList(grid::rasterGrob(image, width = whole, height = whole)))
}

# A `nativeRaster` of `size` pixels, width first. `x` and `y` run from 0 to 1, and `radius` is in pixels.
paint_discs <- function(x, y, fill, radius, size) {
  reach <- ceiling(radius)
  # A margin takes the parts of discs that overhang.
  padded <- size + 4 * reach
  column <- floor(x * size[1]) + 2 * reach
  row <- floor((1 - y) * size[2]) + 2 * reach
  seen <- which(column >= reach & column < padded[1] - reach & row >= reach & row < padded[2] - reach)
  centres <- as.integer(1 + column[seen] + padded[1] * row[seen])
  colours <- unique(fill)
  channels <- grDevices::col2rgb(colours, alpha = TRUE)
  packed <- as.integer(pmax(colSums(channels * 256^(0:3)) - 2^32 * (channels["alpha", ] > 127), 1 - 2^31))
  paint <- packed[match(fill[seen], colours)]

  # Clear white, so that smoothing gives the discs no dark rim.
  pixels <- matrix(0xFFFFFFL, padded[1], padded[2])
  steps <- expand.grid(right = -reach:reach, down = -reach:reach)
  distance <- sqrt(steps$right^2 + steps$down^2)
  # Rims first, so that where discs overlap a pixel goes to the nearest cell.
  for (step in intersect(order(-distance), which(distance <= radius + 0.5))) {
    pixels[centres + as.integer(steps$right[step] + padded[1] * steps$down[step])] <- paint
  }
  pixels <- pixels[2 * reach + seq_len(size[1]), 2 * reach + seq_len(size[2])]
  structure(pixels, dim = rev(size), class = "nativeRaster", channels = 4L)
}
