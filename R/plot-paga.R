#' Plot the PAGA graph
#'
#' Draws the groups and their connections. The tree of the strongest connections is dark, and the others are grey.
#'
#' @inheritParams PlotMarkers
#' @inheritParams FindPSMGenes
#' @param paga Data frame from [FindPAGA()].
#' @param layout String. `"psm"` puts each group at its median pSM, with a bar between its quartiles. `"tissue"` puts it
#'   on its own cells. `NULL` takes `"psm"` if there is a fit or a `psm`.
#' @param min.connectivity Number from 0 to 1: the weakest connection to draw outside the tree.
#' @returns A ggplot. An empty table gives a plot that says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' paga <- FindPAGA(fit, threads = 2)
#' PlotPAGA(fit, paga)
#' PlotPAGA(fit, paga, "tissue")
#' @export
PlotPAGA <- function(object, paga, layout = NULL, ..., min.connectivity = 0.05, group.by = NULL, psm = NULL,
                     samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE, coords = NULL, sample.by = NULL,
                     assay = NULL, reduction = NULL) {
  rlang::check_required(paga)
  check(paga, result_of("FindPAGA", "from", "to", "connectivity", "in.tree"))
  check(layout, optional(one_of("psm", "tissue")))
  check(min.connectivity, number_between(0, 1))
  context <- new_context()
  call <- context$call
  view <- tissue_view(samples, pt.size, ncol, flip.y, ...)
  fit <- optional_fit(object, reduction, call)
  has_psm <- !is.null(psm) || (!is.null(fit) && !all(vapply(fit$record$parts, lacks_structure, NA)))
  layout <- layout %||% if (has_psm) "psm" else "tissue"
  needs <- if (layout == "tissue") c("coords", "samples")
  dataset <- read_dataset(object, needs, context, fit, coords = coords, sample.by = sample.by, assay = assay)
  if (nrow(paga) == 0) {
    return(empty_plot("No two groups are connected"))
  }
  paga <- with_current_names(paga, "paga", list(group.by = c("from", "to")), object, group.by, call)
  named <- union(as.character(paga$from), as.character(paga$to))
  groups <- result_groups(object, dataset, fit, paga, "paga", named, group.by, context)
  links <- data.frame(source = paga$from, target = paga$to, weight = paga$connectivity, in.tree = paga$in.tree)
  links <- links[links$in.tree | links$weight >= min.connectivity, ]
  draw_links <- function(links, curvature) {
    list(
      link_layer(links[!links$in.tree, ], colour = "grey60", curvature = curvature),
      link_layer(links[links$in.tree, ], colour = "grey10", curvature = -curvature / 2),
      link_widths("Connectivity")
    )
  }
  if (layout == "tissue") {
    scene <- tissue_scene(object, dataset, view, context)
    nodes <- group_anchors(cbind(scene$cells, value = groups[scene$cells$row]))
    nodes <- nodes[nodes$group %in% named, ]
    return(pale_tissue(scene, groups, context) + draw_links(place_links(links, nodes), 0.2) + node_layers(nodes, 4.5))
  }

  quartiles <- vapply(
    split(cell_psm(dataset, psm %||% default_column(fit, "psm", "psm", call), context), groups),
    stats::quantile, numeric(3), 1:3 / 4,
    na.rm = TRUE, names = FALSE
  )
  nodes <- data.frame(
    group = as_level(seq_len(nlevels(groups)), groups), low = quartiles[1, ], x = quartiles[2, ], high = quartiles[3, ],
    y = rank(quartiles[2, ], ties.method = "first"), cells = tabulate(groups), panel = 1
  )
  nodes <- nodes[!is.na(nodes$x), ]
  ggplot2::ggplot(nodes, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$low, xmax = .data$high, colour = .data$group), linewidth = 1) +
    draw_links(place_links(links, nodes), 0.3) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$group, size = .data$cells)) +
    group_scale(groups, NULL) +
    ggplot2::guides(colour = "none") +
    ggplot2::scale_size_area("Cells", max_size = 10) +
    ggplot2::scale_y_continuous(NULL, breaks = nodes$y, labels = as.character(nodes$group), expand = c(0, 0.6)) +
    ggplot2::scale_x_continuous("pSM", expand = ggplot2::expansion(0.12)) +
    ggplot2::coord_cartesian(clip = "off") +
    ggplot2::theme_classic(base_size = 12)
}
