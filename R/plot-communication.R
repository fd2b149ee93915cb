#' Plot cell communication
#'
#' Draws signalling as arrows on the tissue, or as a bubble plot of ligand-receptor pairs.
#'
#' An arrow's width is the summed score of the chosen pairs, and a loop is signalling within a group. Every sample's
#' panel shows the scores of its condition, which were found over all of that condition's samples.
#'
#' @inheritParams PlotMarkers
#' @param object The object that the result was found in. The bubble plot takes only the current names of the
#'   domains from it.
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
  context <- new_context()
  call <- context$call
  rlang::check_required(communication)
  rlang::check_dots_empty()
  check(communication, result_of(
    "FindCommunication", "source", "target", "interaction_name", "pathway_name", "prob", "pval"
  ))
  type <- choose_one(type, c("tissue", "bubble"))
  check(top.n, whole_number(1))
  panels <- tissue_panels(samples, pt.size, ncol, flip.y)
  if (!missing(object)) {
    columns <- list(group.by = c("source", "target"), within = "within", split = "split")
    # The bubbles can be read without the tissue, whatever has become of its domains.
    communication <- rlang::try_fetch(
      with_current_names(communication, "communication", columns, object, group.by, call),
      spaceflow_outdated_result = function(error) if (type == "bubble") communication else rlang::zap()
    )
  }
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

  fit <- optional_fit(object, reduction, call)
  needs <- c("coords", "samples")
  dataset <- read_dataset(object, needs, context, fit, coords = coords, sample.by = sample.by, assay = assay)
  grouping <- attr(communication, "grouping")
  if (any(vapply(grouping[parts], is.null, NA)) || (length(parts) > 0 && is.null(grouping))) {
    cli::cli_abort(c(
      "{.arg communication} no longer says which cells its column {.field {parts[1]}} stands for.",
      i = "Pass the whole result, and choose with {.arg source}, {.arg target} and {.arg pathway}."
    ))
  }
  named <- union(as.character(signals$source), as.character(signals$target))
  groups <- result_groups(dataset, fit, communication, "communication", named, group.by, context)
  links <- sum_rows(signals, c(parts, "source", "target"))
  links <- utils::head(links[order(-links$prob), ], top.n)
  links$weight <- links$prob
  strata <- if (length(parts) > 0) read_strata(dataset, grouping, context)
  network_on_tissue(dataset, groups, strata, links, draw_arrows, panels, call) +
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
