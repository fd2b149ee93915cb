#' Plot cell communication
#'
#' Draws the signals between groups from [FindCommunication()], or the maps from [MapCommunication()].
#'
#' | `type` | Shows |
#' |---|---|
#' | `"tissue"` | Arrows on the tissue, each where its sender meets its receiver. A loop stays in a group |
#' | `"circle"` | The groups in a ring, with an arrow from each sender to each receiver |
#' | `"heatmap"` | Senders against receivers |
#' | `"bubble"` | Each ligand-receptor pair, with any conditions side by side |
#'
#' The first three sum the scores of the chosen pairs. On the tissue, every sample shows the scores of its condition,
#' which were found over all of that condition's samples.
#'
#' @inheritParams PlotMarkers
#' @param object The object that the result was found in. Except on the tissue, only the current names and the colours
#'   of the domains are taken from it.
#' @param communication Data frame from [FindCommunication()], or the list from [MapCommunication()].
#' @param type String: one of those in the table below. Maps are always drawn on the tissue.
#' @param source,target Vectors of the sending and the receiving groups to show. `NULL` shows all.
#' @param pathway,pairs Character vectors of the pathways and of the pairs to show. `NULL` shows all.
#' @param top.n Whole number: the most arrows, pairs or maps to show. The strongest are taken. `NULL` takes 25, or 6
#'   maps.
#' @returns A ggplot. If no signal is left, the plot says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' db <- data.frame(ligand = paste0("gene", 1:30), receptor = paste0("gene", 31:60))
#' signals <- FindCommunication(tissue$counts, db, tissue$truth, coords = tissue$coords, threads = 2)
#' PlotCommunication(tissue$counts, signals, source = 2, coords = tissue$coords)
#' PlotCommunication(tissue$counts, signals, "circle")
#' PlotCommunication(tissue$counts, signals, "bubble")
#' @export
PlotCommunication <- function(object, communication, type = c("tissue", "bubble", "circle", "heatmap"), ...,
                              source = NULL, target = NULL, pathway = NULL, pairs = NULL, top.n = NULL,
                              group.by = NULL, samples = NULL, pt.size = NULL, ncol = NULL, flip.y = FALSE,
                              coords = NULL, sample.by = NULL, assay = NULL, reduction = NULL) {
  context <- new_context()
  call <- context$call
  rlang::check_required(communication)
  type <- choose_one(type, c("tissue", "bubble", "circle", "heatmap"))
  check(top.n, optional(whole_number(1)))
  view <- tissue_view(samples, pt.size, ncol, flip.y, ...)
  fit <- if (!missing(object)) optional_fit(object, reduction, call)
  read_scene <- function() {
    tissue_scene(object, read_places(object, fit, coords, sample.by, assay, context), view, context)
  }
  if (is_signal_map(communication)) {
    return(signal_maps(read_scene(), communication$scores, c(pairs, pathway), top.n %||% 6, fit, context))
  }
  check(communication, result_of(
    "FindCommunication", "source", "target", "interaction_name", "pathway_name", "prob", "pval"
  ))
  if (!missing(object)) {
    columns <- list(group.by = c("source", "target"), within = "within", split = "split")
    # The other plots can be read without the tissue, whatever has become of its domains.
    communication <- rlang::try_fetch(
      with_current_names(communication, "communication", columns, object, group.by, call),
      spaceflow_outdated_result = function(error) if (type == "tissue") rlang::zap() else communication
    )
  }
  signals <- choose_signals(communication, source, target, pathway, pairs, call)
  if (nrow(signals) == 0) {
    return(empty_plot(paste(
      c("No significant communication", strwrap(attr(communication, "reason"), 60)),
      collapse = "\n"
    )))
  }
  parts <- intersect(c("split", "within"), names(signals))
  links <- sum_rows(signals, c(parts, "source", "target"))
  links$weight <- links$prob
  strongest <- utils::head(links[order(-links$weight), ], (top.n %||% 25) * max(1, length(unique(links[["split"]]))))
  plot <- switch(type,
    bubble = bubble_plot(signals, parts, top.n %||% 25),
    heatmap = signal_heatmap(links, parts),
    circle = signal_circle(strongest, parts, all_groups(if (!missing(object)) object, communication, call)),
    tissue = {
      scene <- read_scene()
      named <- union(as.character(signals$source), as.character(signals$target))
      groups <- result_groups(object, scene$dataset, fit, communication, "communication", named, group.by, context)
      strata <- result_strata(scene$dataset, communication, parts, context)
      strongest$stratum <- if (length(parts) > 0) {
        match(row_keys(strongest, parts), row_keys(strata$table, parts))
      } else {
        1L
      }
      signals_on_tissue(scene, groups, strata$of_cell, strongest, attr(communication, "range"), context)
    }
  )
  plot + ggplot2::labs(title = if (!is.null(c(pathway, pairs))) toString(c(pathway, pairs)))
}

choose_signals <- function(signals, source, target, pathway, pairs, call) {
  is_shown <- is_chosen(source, signals$source, levels(as.factor(signals$source)), "source", call) &
    is_chosen(target, signals$target, levels(as.factor(signals$target)), "target", call) &
    is_chosen(pathway, signals$pathway_name, attr(signals, "pathway.names"), "pathway", call) &
    is_chosen(pairs, signals$interaction_name, attr(signals, "tested")$interaction_name, "tested pair", call)
  as.data.frame(signals)[is_shown & signals$prob > 0, ]
}

# Each group of a result once, with its colour.
all_groups <- function(object, signals, call) {
  names <- union(levels(as.factor(signals$source)), levels(as.factor(signals$target)))
  column <- attr(signals, "grouping")$group.by
  known <- if (rlang::is_string(column) && !is.null(object)) palette_order(object, column, call) else levels(column)
  structure(new_factor(seq_along(names), names), colours = label_colours(names, known))
}

result_strata <- function(dataset, signals, parts, context) {
  grouping <- attr(signals, "grouping")
  if (!all(parts %in% names(Filter(Negate(is.null), grouping)))) {
    cli::cli_abort(c(
      "{.arg communication} no longer says which cells its column {.field {parts[1]}} stands for.",
      i = "Pass the whole result, and choose with {.arg source}, {.arg target} and {.arg pathway}."
    ), call = context$call)
  }
  read_strata(dataset, grouping[parts], context)
}

is_signal_map <- function(result) is.list(result) && !is.data.frame(result) && is.matrix(result[["scores"]])

signal_maps <- function(scene, scores, wanted, top.n, fit, context) {
  names <- colnames(scores)[is_chosen(wanted, colnames(scores), colnames(scores), "map of", context$call)]
  if (length(names) == 0) {
    return(empty_plot("No pair was mapped"))
  }
  if (is.null(wanted)) names <- utils::head(names, top.n)
  numbers <- read_features(scene$dataset, scores[, names, drop = FALSE], NULL, context, "communication")
  draw_numbers(scene, up_to_usual_peak(numbers), fit, context, "Relative\nscore", c(0, 1), colours = warm_colours)
}
