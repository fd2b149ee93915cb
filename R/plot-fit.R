#' Plot how training went, or the evidence for the number of domains
#'
#' `PlotTraining()` draws the loss of each epoch, and marks the epoch whose weights were kept.
#'
#' `PlotDomainNumber()` draws the score of each number of domains, for a fit that chose its own, and marks the choice.
#' The score rises when the domains differ in expression, and falls when they are ragged or many.
#' Where the curve is flat, nearby numbers are as good: [FindDomains()] moves to one without training.
#' The choice can lie to the right of the peak, so that a rare but clearly distinct structure keeps its own domain.
#'
#' @inheritParams PlotDomains
#' @param ... Must be empty.
#' @param group.by String: the column of the domains to show the evidence for, such as a `cluster.name`. `NULL` takes
#'   the latest whose number was chosen.
#' @returns A ggplot, with a panel for each sample of a fit with `joint = FALSE`.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2)
#' PlotTraining(fit)
#' PlotDomainNumber(fit)
#' @export
PlotTraining <- function(object, reduction = NULL) {
  record <- read_fit(object, reduction, environment())$record
  if (is.null(record$loss)) {
    cli::cli_abort(c("These domains were predicted, without training.", i = "Plot the object that was fitted."))
  }
  history <- do.call(rbind, Map(function(sample, part) {
    epochs <- seq_along(part$training$loss)
    data.frame(sample = sample, x = epochs, y = part$training$loss, chosen = epochs == part$training$kept.epoch)
  }, names(record$parts) %||% "all", record$parts))
  caption <- if (length(record$parts) == 1) paste("Weights kept from epoch", record$kept.epoch)
  marked_curves(history) + ggplot2::labs(x = "Epoch", y = "Loss", caption = caption)
}

#' @rdname PlotTraining
#' @export
PlotDomainNumber <- function(object, reduction = NULL, ..., group.by = NULL) {
  call <- environment()
  rlang::check_dots_empty()
  fit <- read_fit(object, reduction, call, group.by)
  chosen <- names(Filter(function(clustering) !is.null(clustering$evidence), fit$record$clusterings))
  column <- clustering_column(fit, group.by %||% if (length(chosen) > 0) chosen[length(chosen)], call)
  evidence <- fit$record$clusterings[[column]]$evidence
  if (is.null(evidence)) {
    cli::cli_abort(c(
      "The number of domains in {.field {column}} was not chosen from the data.",
      i = "Run {.code FindDomains(object, cluster.method = \"consensus\")} to choose it."
    ))
  }
  caption <- if (sum(evidence$chosen) == 1) paste("Chosen:", evidence$n.domains[evidence$chosen], "domains")
  marked_curves(cbind(evidence, x = evidence$n.domains, y = evidence$score)) +
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))) +
    ggplot2::labs(x = "Number of domains", y = "Score", subtitle = column, caption = caption)
}

# `points` has `x`, `y`, `sample`, and which are `chosen`.
marked_curves <- function(points) {
  ggplot2::ggplot(points, ggplot2::aes(.data$x, .data$y)) +
    (if (anyDuplicated(points$sample)) ggplot2::geom_line(colour = "#0072B2")) +
    ggplot2::geom_point(data = points[points$chosen, ], colour = "#D55E00", size = 2.5) +
    (if (length(unique(points$sample)) > 1) ggplot2::facet_wrap(~sample, scales = "free_y")) +
    ggplot2::theme_classic(base_size = 12)
}
