#' Plot which groups are neighbours
#'
#' Draws a heatmap of how much more or less often each two groups touch than by chance.
#'
#' @param result Data frame from [FindContacts()].
#' @param ... Must be empty: the later arguments are given by name.
#' @param value String: the column to colour by, `"effect"` or `"z"`. The z-score also grows with the number of cells.
#' @param max.p.adj Number from 0 to 1: the adjusted p-value up to which a square gets a dot.
#' @returns A ggplot, with a panel for each region of `within`.
#' @inherit FindContacts examples
#' @export
PlotContacts <- function(result, ..., value = c("effect", "z"), max.p.adj = 0.05) {
  rlang::check_required(result)
  rlang::check_dots_empty()
  value <- choose_one(value, c("effect", "z"))
  check(result, result_of("FindContacts", "from", "to", value, "p_val_adj"))
  check(max.p.adj, number_between(0, 1))
  if (nrow(result) == 0) {
    return(empty_plot("No contacts to show"))
  }
  # A group with itself, and groups that never meet, would otherwise take up the scale.
  limit <- max(stats::quantile(abs(result[[value]][result[[value]] > 0 | result$observed > 0]), 0.9), 1, na.rm = TRUE)
  if (value == "effect") limit <- min(limit, 3)
  ggplot2::ggplot(result, ggplot2::aes(.data$to, .data$from)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data[[value]]), colour = "white") +
    ggplot2::geom_point(data = result[result$p_val_adj <= max.p.adj, ], size = 0.7) +
    (if ("within" %in% names(result)) ggplot2::facet_wrap(~within)) +
    diverging_fill(c(effect = "log2 over\nchance", z = "z-score")[[value]], limit) +
    ggplot2::scale_y_discrete(limits = rev) +
    ggplot2::coord_fixed(expand = FALSE) +
    ggplot2::labs(caption = paste("A dot marks an adjusted p-value up to", max.p.adj)) +
    table_theme()
}

#' Plot what each domain or sample is made of
#'
#' Draws a stacked bar for each group: the cell types of each domain, or the domains of each sample.
#'
#' @inheritParams FindCommunication
#' @param fill.by Name of a column, or a vector with a value per cell: what the bars are divided into. `NULL` takes the
#'   fit's domains.
#' @param group.by The same for the bars. `NULL` takes the fit's domains, or the samples if `fill.by` is those domains.
#' @param split.by The same for panels, such as conditions, or `NULL`.
#' @param proportions Logical. `FALSE` shows numbers of cells.
#' @param cols Character vector with a colour for each part, optionally named, or `NULL`.
#' @returns A ggplot, whose `data` holds the numbers.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 20, n.domains = 3, n.samples = 2, as = "list")
#' PlotComposition(tissue$counts, fill.by = tissue$truth, group.by = tissue$sample)
#' @export
PlotComposition <- function(object, fill.by = NULL, group.by = NULL, ..., split.by = NULL, proportions = TRUE,
                            cols = NULL, sample.by = NULL, assay = NULL, reduction = NULL) {
  rlang::check_dots_empty()
  check(proportions, flag())
  context <- new_context()
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(object, "samples", context, fit, sample.by = sample.by, assay = assay)
  fill.by <- fill.by %||% default_column(fit, "domain", "fill.by", call)
  fill <- coloured_labels(object, dataset, fill.by, "fill.by", cols, context)
  is_domains <- identical(fill.by, fit$columns[["domain"]])
  is_by_sample <- is.null(group.by) && (is.null(fit) || is_domains)
  bars <- if (is_by_sample) {
    dataset$sample
  } else {
    cell_labels(dataset, group.by %||% fit$columns[["domain"]], "group.by", context)
  }
  panels <- if (is.null(split.by)) {
    one_group("", length(bars))
  } else {
    cell_labels(dataset, split.by, "split.by", context, 100)
  }
  table <- as.data.frame(table(part = fill, group = bars, split = panels), responseName = "cells")
  table <- table[table$cells > 0, ]
  table$share <- table$cells / stats::ave(table$cells, table$group, table$split, FUN = sum)
  ggplot2::ggplot(table, ggplot2::aes(.data$group, .data[[if (proportions) "share" else "cells"]], fill = .data$part)) +
    ggplot2::geom_col(width = 0.85) +
    (if (!is.null(split.by)) ggplot2::facet_grid(~split, scales = "free_x", space = "free_x")) +
    group_scale(
      fill,
      if (is_domains) {
        "Domain"
      } else if (rlang::is_string(fill.by)) {
        fill.by
      },
      aesthetics = "fill"
    ) +
    ggplot2::scale_y_continuous(
      if (proportions) "Share of cells" else "Cells",
      expand = ggplot2::expansion(c(0, 0.02))
    ) +
    table_theme() +
    ggplot2::theme(axis.title.y = ggplot2::element_text(angle = 90), panel.grid.major.x = ggplot2::element_blank())
}
