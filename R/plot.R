#' Plot domains, the pSM or the training loss
#'
#' `PlotDomains()` and `PlotPSM()` draw the tissue, with a panel for each sample. Each panel is scaled to fit, without
#' distortion, and three-dimensional tissue is seen from above. `PlotTraining()` draws the loss of each epoch, and
#' marks the epoch whose weights were kept.
#'
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()].
#' @param group.by String: the column to colour by. `NULL` takes the fit's domains.
#' @param samples Character vector of the samples to draw. `NULL` draws all.
#' @param cols Character vector with a colour for each domain, optionally named by domain. `NULL` takes colours that
#'   stay distinct under colour blindness, as far as their number allows.
#' @param pt.size Positive number: the diameter of a point in millimetres. `NULL` sizes points to the spacing of
#'   the cells, at any size of figure.
#' @param ncol Whole number of columns of panels, or `NULL`.
#' @param flip.y Logical: whether to turn the tissue upside down. Images, and coordinates named as rows and columns,
#'   are already drawn the right way up; other coordinates are drawn with y pointing up.
#' @returns A ggplot.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' PlotDomains(fit)
#' PlotPSM(fit)
#' PlotTraining(fit)
#' @export
PlotDomains <- function(object, group.by = NULL, reduction = NULL, samples = NULL, cols = NULL,
                        pt.size = NULL, ncol = NULL, flip.y = FALSE) {
  call <- environment()
  check(group.by, optional(string()))
  fit <- read_fit(object, reduction, call)
  groups <- as.factor(read_column(object, fit, group.by %||% column_name(object, fit$name, "domain"), call))
  check(cols, optional(rule(paste("a colour for each of the", nlevels(groups), "groups"), function(x) {
    is.character(x) && if (is.null(names(x))) length(x) >= nlevels(groups) else all(levels(groups) %in% names(x))
  })))
  # Named, so that a domain keeps its colour when others are left out.
  colours <- cols %||% domain_colours(nlevels(groups))
  if (is.null(names(colours))) names(colours) <- levels(groups)[seq_along(colours)]
  tissue_plot(object, fit, groups, samples, pt.size, ncol, flip.y, call) +
    ggplot2::scale_colour_manual(group.by %||% "Domain", values = colours[levels(groups)], na.value = "grey90") +
    ggplot2::guides(colour = ggplot2::guide_legend(override.aes = list(size = 4)))
}

#' @rdname PlotDomains
#' @export
PlotPSM <- function(object, reduction = NULL, samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE) {
  call <- environment()
  fit <- read_fit(object, reduction, call)
  psm <- read_column(object, fit, column_name(object, fit$name, "psm"), call)
  tissue_plot(object, fit, psm, samples, pt.size, ncol, flip.y, call) +
    ggplot2::scale_colour_viridis_c("pSM", limits = c(0, 1))
}

#' @rdname PlotDomains
#' @export
PlotTraining <- function(object, reduction = NULL) {
  record <- read_fit(object, reduction, environment())$record
  history <- data.frame(epoch = seq_along(record$loss), loss = record$loss)
  ggplot2::ggplot(history, ggplot2::aes(.data$epoch, .data$loss)) +
    (if (nrow(history) > 1) ggplot2::geom_line(colour = "#0072B2")) +
    ggplot2::geom_point(data = history[record$kept.epoch, ], colour = "#D55E00", size = 2.5) +
    ggplot2::labs(x = "Epoch", y = "Loss", caption = paste("Weights kept from epoch", record$kept.epoch)) +
    ggplot2::theme_classic(base_size = 12)
}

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

tissue_plot <- function(object, fit, values, samples, pt.size, ncol, flip.y, call) {
  check(pt.size, optional(positive_number()), call = call)
  check(ncol, optional(whole_number(1)), call = call)
  check(flip.y, flag(), call = call)
  cells <- stored_positions(object, fit)
  if (is.null(cells)) {
    cli::cli_abort(c("The cells were renamed after the fit.", i = "Fit the object again."), call = call)
  }
  cells <- data.frame(x = cells$x, y = cells$y, sample = droplevels(cells$sample), value = values)
  for (sample in as.list(samples)) check(as.character(sample), one_of(levels(cells$sample)), "samples", call)
  if (length(samples) > 0) cells <- cells[cells$sample %in% samples, ]
  if (xor(fit$record$y.down, flip.y)) cells$y <- -cells$y
  panels <- split(cells, cells$sample, drop = TRUE)
  if (length(panels) > 1) panels <- lapply(panels, fit_unit_square)
  cells <- unsplit(lapply(panels, add_spacing), droplevels(cells$sample))

  points <- if (is.null(pt.size)) geom_cells() else ggplot2::geom_point(size = pt.size, shape = 16, stroke = 0)
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y, colour = .data$value, spacing = .data$spacing)) +
    points +
    ggplot2::coord_fixed() +
    (if (length(panels) > 1) ggplot2::facet_wrap(~sample, ncol = ncol)) +
    ggplot2::theme_void(base_size = 12) +
    ggplot2::theme(
      plot.background = ggplot2::element_rect(fill = "white", colour = NA),
      plot.margin = ggplot2::margin(6, 6, 6, 6),
      strip.text = ggplot2::element_text(size = if (length(panels) > 16) 7 else 11, margin = ggplot2::margin(2, 0, 2))
    )
}

# Samples differ in origin and size, and panels with a fixed aspect must share their axes.
fit_unit_square <- function(cells) {
  side <- max(diff(range(cells$x)), diff(range(cells$y)), .Machine$double.xmin)
  cells[c("x", "y")] <- lapply(cells[c("x", "y")], function(axis) (axis - mean(range(axis))) / side)
  cells
}

# The typical distance between cells, from the area of the tiles that hold any.
add_spacing <- function(cells) {
  side <- max(diff(range(cells$x)), diff(range(cells$y)), .Machine$double.xmin)
  across <- max(1, floor(sqrt(nrow(cells)) / 2))
  tile <- function(axis) pmin(floor((axis - min(axis)) / side * across), across - 1)
  occupied <- length(unique(tile(cells$x) + across * tile(cells$y)))
  cells$spacing <- side * min(sqrt(occupied / nrow(cells)) / across, 0.08)
  cells
}

# Points whose diameter is the `spacing` aesthetic, in data units.
geom_cells <- function() {
  geom <- ggplot2::ggproto("GeomCells", ggplot2::GeomPoint,
    required_aes = c("x", "y", "spacing"),
    draw_panel = function(data, panel_params, coord, na.rm = FALSE) {
      centres <- coord$transform(data, panel_params)
      # grid measures a radius against the shorter side of the panel.
      radius <- data$spacing[1] / 2 / min(diff(panel_params$x.range), diff(panel_params$y.range))
      fill <- grid::gpar(col = NA, fill = ggplot2::alpha(centres$colour, centres$alpha))
      grid::circleGrob(centres$x, centres$y, radius, gp = fill)
    }
  )
  ggplot2::layer(geom = geom, stat = "identity", position = "identity", params = list(na.rm = FALSE))
}
