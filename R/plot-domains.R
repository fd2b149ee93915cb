#' Plot the domains or the pSM
#'
#' These draw the tissue, with a panel for each sample. Each panel is scaled to fit, without
#' distortion, and three-dimensional tissue is seen from above.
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
#' @param confidence Logical: whether to fade each cell towards white as its confidence falls.
#' @returns A ggplot. Above 30,000 cells, the points are drawn as an image of 300 dots an inch, and text stays text.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' PlotDomains(fit)
#' PlotDomains(fit, confidence = TRUE)
#' PlotPSM(fit)
#' @export
PlotDomains <- function(object, group.by = NULL, reduction = NULL, samples = NULL, cols = NULL,
                        pt.size = NULL, ncol = NULL, flip.y = FALSE, confidence = FALSE) {
  call <- environment()
  check(group.by, optional(string()))
  check(confidence, flag())
  fit <- read_fit(object, reduction, call)
  column <- group.by %||% fit$columns[["domain"]]
  groups <- as.factor(read_column(object, fit, column, call))
  check(cols, optional(rule(paste("a colour for each of the", nlevels(groups), "groups"), function(x) {
    is.character(x) && if (is.null(names(x))) length(x) >= nlevels(groups) else all(levels(groups) %in% names(x))
  })))
  certainty <- if (confidence) {
    owner <- column_owner(object, column, call) %||% fit$name
    read_column(object, fit, confidence_column(own_columns(object, owner), column), call)
  }
  tissue_plot(fit, groups, tissue_panels(samples, pt.size, ncol, flip.y, call), call, certainty) +
    group_scale(groups, group.by %||% "Domain", cols) +
    if (confidence) {
      key <- ggplot2::guide_legend(order = 2, reverse = TRUE, override.aes = list(size = 4))
      ggplot2::scale_alpha("Confidence", limits = c(0, 1), range = c(0.05, 1), guide = key)
    }
}

#' @rdname PlotDomains
#' @export
PlotPSM <- function(object, reduction = NULL, samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE) {
  call <- environment()
  fit <- read_fit(object, reduction, call)
  psm <- read_column(object, fit, fit$columns[["psm"]], call)
  tissue_plot(fit, psm, tissue_panels(samples, pt.size, ncol, flip.y, call), call) +
    ggplot2::scale_colour_viridis_c("pSM", limits = c(0, 1))
}

tissue_plot <- function(fit, values, panels, call, confidence = NULL) {
  positions <- require_positions(fit, call)
  cells <- data.frame(x = positions$x, y = positions$y, sample = positions$sample, value = values)
  cells$confidence <- confidence
  draw_tissue(arrange_cells(cells, fit$record$y.down, panels, call), panels)
}
