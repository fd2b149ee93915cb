#' Plot a comparison of conditions
#'
#' Draws a point for each patient, so that the spread behind a p-value is seen, or a volcano of all tests.
#'
#' @param object The object that the result was found in. Only the current names of the domains are taken from it.
#' @param result Data frame from [TestConditions()], or some of its rows.
#' @param ... Must be empty: the later arguments are given by name.
#' @param type String: `"points"` or `"volcano"`. `NULL` takes the volcano for expression, unless `features` are named,
#'   and for a table that has lost its patients' values, as `subset()` leaves it.
#' @param groups,features Vectors of the groups and of the features, such as genes, to show. `NULL` shows all.
#' @param top.n Whole number: the most panels of points, or the most names in each volcano. The strongest are taken.
#' @param max.p.adj Number from 0 to 1: the adjusted p-value up to which a volcano colours its points.
#' @returns A ggplot. Lines join the points of a patient that is in several conditions.
#' @inherit TestConditions examples
#' @export
PlotConditions <- function(object, result, ..., type = NULL, groups = NULL, features = NULL, top.n = NULL,
                           max.p.adj = 0.05) {
  call <- environment()
  rlang::check_required(result)
  rlang::check_dots_empty()
  check(result, result_of("TestConditions", "group", "feature", "effect", "p_val", "p_val_adj", "condition"))
  check(type, optional(one_of("points", "volcano")))
  check(top.n, optional(whole_number(1)))
  check(max.p.adj, number_between(0, 1))
  replicates <- attr(result, "replicates")
  is_crowded <- identical(attr(result, "what"), "expression") && is.null(features)
  type <- type %||% if (is_crowded || is.null(replicates)) "volcano" else "points"
  result$row <- match(row_keys(result, c("group", "feature")), row_keys(replicates$rows, names(replicates$rows)[1:2]))
  renamed <- list(group.by = c("group", if (identical(attr(result, "what"), "contacts")) "feature"))
  if (!missing(object)) result <- with_current_names(result, "result", renamed, object, NULL, call)
  result$label <- as.character(result[["symbol"]] %||% result$feature)
  named <- union(result$feature, result$label)
  # Two groups' contacts are listed under only one of them.
  is_partner <- identical(attr(result, "what"), "contacts") & result$feature %in% groups
  result <- result[
    (is_chosen(groups, result$group, levels(as.factor(result$group)), "group", call) | is_partner) &
      (is_chosen(features, result$feature, named, "feature", call) | result$label %in% features),
  ]
  if (nrow(result) == 0) {
    return(empty_plot("No tests to show"))
  }
  result <- result[order(result$p_val), ]
  if (type == "volcano") {
    return(volcano_plot(result, top.n %||% 6, max.p.adj))
  }
  if (anyNA(result$row)) {
    cli::cli_abort(c(
      "{.arg result} no longer holds each patient's values.",
      i = "Choose rows with {.code result[rows, ]}, or with {.arg groups} and {.arg features}."
    ))
  }
  replicate_plot(result, replicates, top.n %||% 20)
}

replicate_plot <- function(result, replicates, top.n) {
  shown <- utils::head(result[!duplicated(result$row), ], top.n)
  titles <- if (all(shown$feature == "proportion")) shown$group else paste(shown$group, shown$label, sep = "\n")
  panel_of <- function(rows) new_factor(match(rows, shown$row), make.unique(as.character(titles)))
  units <- replicates$units
  points <- take_rows(units, rep(seq_len(nrow(units)), each = nrow(shown)))
  points$panel <- panel_of(rep(shown$row, nrow(units)))
  points$value <- as.vector(replicates$values[shown$row, , drop = FALSE])
  points <- points[!is.na(points$value), ]
  # Side by side in a fixed order, so that equal values stay apart and a pair's line meets its points.
  points$x <- as.integer(points$condition) + 0.36 * ((as.integer(points$replicate) * 0.618) %% 1 - 0.5)
  tests <- result[result$row %in% shown$row, ]
  tests$panel <- panel_of(tests$row)
  tests$text <- paste("q =", formatC(tests$p_val_adj, 2, format = "g"))
  is_paired <- points$replicate %in% units$replicate[duplicated(units$replicate)]
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$value)) +
    ggplot2::geom_line(ggplot2::aes(group = .data$replicate), points[is_paired, ], colour = "grey80") +
    ggplot2::stat_summary(
      ggplot2::aes(as.integer(.data$condition)),
      fun = stats::median, fun.min = stats::median, fun.max = stats::median, geom = "errorbar", width = 0.55,
      colour = "grey35"
    ) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$condition), size = 2, show.legend = FALSE) +
    ggplot2::geom_text(
      ggplot2::aes(as.integer(.data$condition), Inf, label = .data$text), tests,
      vjust = 1.5, size = 2.6
    ) +
    ggplot2::facet_wrap(ggplot2::vars(.data$panel), scales = "free_y") +
    ggplot2::scale_x_continuous(
      NULL, seq_len(nlevels(units$condition)),
      labels = levels(units$condition), expand = ggplot2::expansion(add = 0.3), minor_breaks = NULL
    ) +
    ggplot2::scale_y_continuous(replicates$title, expand = ggplot2::expansion(c(0.05, 0.22))) +
    group_scale(units$condition, NULL) +
    ggplot2::labs(caption = paste0(
      "A point is a replicate, and a bar their median. q: adjusted p-value against ", levels(units$condition)[1]
    )) +
    table_theme() +
    ggplot2::theme(axis.title.y = ggplot2::element_text(angle = 90))
}

volcano_plot <- function(result, top.n, max.p.adj) {
  result$evidence <- -log10(pmax(result$p_val, .Machine$double.xmin))
  is_found <- result$p_val_adj <= max.p.adj
  result$change <- new_factor(ifelse(is_found, 1L + (result$effect < 0), 3L), c("higher", "lower", "not significant"))
  # The groups of shares, contacts and signals are too small for a volcano each.
  is_by_group <- identical(attr(result, "what"), "expression")
  if (!is_by_group) result$label <- sub(" proportion$", "", paste(result$group, result$label))
  panels <- c(if (is_by_group) "group", if (length(unique(result$condition)) > 1) "condition")
  found <- result[is_found, ]
  named <- top_rows(found, row_keys(found, c("condition", panels)), top.n)
  ggplot2::ggplot(result[rev(seq_len(nrow(result))), ], ggplot2::aes(.data$effect, .data$evidence)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$change), size = 1) +
    ggplot2::geom_text(ggplot2::aes(label = .data$label), named, size = 2.8, vjust = -0.6, check_overlap = TRUE) +
    (if (length(panels) > 0) ggplot2::facet_wrap(ggplot2::vars(!!!rlang::syms(panels)))) +
    ggplot2::scale_colour_manual(
      NULL,
      values = c(higher = "#D55E00", lower = "#0072B2", `not significant` = "grey75")
    ) +
    ggplot2::scale_x_continuous(paste("log2 change against", result$reference[1]), expand = ggplot2::expansion(0.15)) +
    ggplot2::scale_y_continuous("-log10 p", expand = ggplot2::expansion(c(0.02, 0.12))) +
    ggplot2::theme_bw(base_size = 11)
}
