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
  study <- read_study(environment(), counts = FALSE)
  if (nrow(paga) == 0) {
    return(empty_plot("No two groups are connected"))
  }
  group.by <- or_fit_column(group.by %||% attr(paga, "grouping")$group.by, study, "domain", "group.by")
  groups <- cell_labels(study, group.by, "group.by")
  check_same_groups(c(as.character(paga$from), as.character(paga$to)), groups, "paga", study$call)
  links <- data.frame(source = paga$from, target = paga$to, weight = paga$connectivity, in.tree = paga$in.tree)
  links <- links[links$in.tree | links$weight >= min.connectivity, ]
  draw_links <- function(links, curvature) {
    list(
      link_layer(links[!links$in.tree, ], colour = "grey60", curvature = curvature),
      link_layer(links[links$in.tree, ], colour = "grey10", curvature = -curvature / 2),
      link_widths("Connectivity")
    )
  }
  if (identical(layout, "tissue") || (is.null(layout) && is.null(psm %||% study$fit))) {
    return(network_on_tissue(study, groups, NULL, links, function(links) draw_links(links, 0.2)))
  }

  quartiles <- vapply(
    split(cell_psm(study, or_fit_column(psm, study, "psm", "psm")), groups),
    stats::quantile, numeric(3), 1:3 / 4,
    na.rm = TRUE, names = FALSE
  )
  nodes <- data.frame(
    group = as_level(seq_len(nlevels(groups)), groups), low = quartiles[1, ], x = quartiles[2, ], high = quartiles[3, ],
    y = rank(quartiles[2, ], ties.method = "first"), cells = tabulate(groups), sample = 1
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

#' Plot cell communication
#'
#' Draws signalling as arrows on the tissue, or as a bubble plot of ligand-receptor pairs.
#'
#' An arrow's width is the summed score of the chosen pairs, and a loop is signalling within a group. Every sample's
#' panel shows the scores of its condition, which were found over all of that condition's samples.
#'
#' @inheritParams PlotMarkers
#' @param object The object that the result was found in. The bubble plot does not use it.
#' @param communication Data frame from [FindCommunication()].
#' @param type String: `"tissue"` or `"bubble"`.
#' @param source,target Vectors of the sending and the receiving groups to show. `NULL` shows all.
#' @param pathway Character vector of the pathways to show. `NULL` shows all.
#' @param top.n Whole number: the most arrows, or the most pairs, to show. The strongest are taken.
#' @returns A ggplot. If no signal is left, the plot says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' db <- data.frame(ligand = paste0("gene", 1:30), receptor = paste0("gene", 31:60))
#' signals <- FindCommunication(tissue$counts, db, tissue$truth, coords = tissue$coords, threads = 2)
#' PlotCommunication(tissue$counts, signals, source = 2, coords = tissue$coords)
#' PlotCommunication(tissue$counts, signals, "bubble")
#' @export
PlotCommunication <- function(object, communication, type = c("tissue", "bubble"), ..., source = NULL, target = NULL,
                              pathway = NULL, top.n = 25, group.by = NULL, samples = NULL, pt.size = NULL,
                              ncol = NULL, flip.y = FALSE, coords = NULL, sample.by = NULL, assay = NULL,
                              reduction = NULL) {
  call <- environment()
  rlang::check_required(communication)
  rlang::check_dots_empty()
  check(communication, result_of(
    "FindCommunication", "source", "target", "interaction_name", "pathway_name", "prob", "pval"
  ))
  type <- choose_one(type, c("tissue", "bubble"))
  check(top.n, whole_number(1))
  signals <- as.data.frame(communication)
  signals <- signals[
    is_chosen(source, signals$source, levels(as.factor(signals$source)), "source", call) &
      is_chosen(target, signals$target, levels(as.factor(signals$target)), "target", call) &
      is_chosen(pathway, signals$pathway_name, attr(communication, "pathway.names"), "pathway", call),
  ]
  if (nrow(signals) == 0) {
    return(empty_plot("No significant communication"))
  }
  parts <- intersect(c("split", "within"), names(signals))
  if (type == "bubble") {
    return(bubble_plot(signals, parts, top.n))
  }

  study <- read_study(call, counts = FALSE)
  grouping <- attr(communication, "grouping")
  if (any(vapply(grouping[parts], is.null, NA)) || (length(parts) > 0 && is.null(grouping))) {
    cli::cli_abort(c(
      "{.arg communication} no longer says which cells its column {.field {parts[1]}} stands for.",
      i = "Pass the whole result, and choose with {.arg source}, {.arg target} and {.arg pathway}."
    ))
  }
  groups <- cell_labels(study, or_fit_column(group.by %||% grouping$group.by, study, "domain", "group.by"), "group.by")
  check_same_groups(c(as.character(signals$source), as.character(signals$target)), groups, "communication", call)
  links <- sum_rows(signals, c(parts, "source", "target"))
  links <- utils::head(links[order(-links$prob), ], top.n)
  links$weight <- links$prob
  network_on_tissue(study, groups, if (length(parts) > 0) read_strata(study, grouping), links, draw_arrows) +
    ggplot2::labs(title = if (!is.null(pathway)) toString(pathway))
}

# A name that is not `known` is a mistake. One that is known but has no signal is a result.
is_chosen <- function(chosen, values, known, name, call) {
  check(chosen, optional(rule("a vector of names", function(x) is.atomic(x) && length(x) > 0)), name, call)
  absent <- if (!is.null(known)) setdiff(as.character(chosen), known)
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "There is no {name} {.val {absent[1]}}.",
      i = "The closest is {.val {known[which.min(utils::adist(absent[1], known, ignore.case = TRUE))]}}."
    ), call = call)
  }
  is.null(chosen) | values %in% chosen
}

bubble_plot <- function(signals, parts, top.n) {
  pairs <- utils::head(unique(signals$interaction_name[order(-signals$prob)]), top.n)
  signals <- signals[signals$interaction_name %in% pairs, ]
  ggplot2::ggplot(signals, ggplot2::aes(.data$target, .data$interaction_name)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$prob, size = -log10(.data$pval))) +
    ggplot2::facet_grid(
      cols = ggplot2::vars(!!!rlang::syms(c(parts, "source"))), scales = "free_x", space = "free_x"
    ) +
    ggplot2::scale_y_discrete(limits = rev(pairs)) +
    ggplot2::scale_colour_viridis_c("Score", option = "rocket", direction = -1, begin = 0.1, end = 0.85) +
    ggplot2::scale_size_area("-log10 p", max_size = 4, labels = function(breaks) signif(breaks, 2)) +
    ggplot2::labs(caption = "Senders above, receivers below") +
    table_theme() +
    ggplot2::theme(
      strip.text.x = ggplot2::element_text(angle = 90, hjust = 0), panel.spacing = grid::unit(2, "pt"),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5)
    )
}
