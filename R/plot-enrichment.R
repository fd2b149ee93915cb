#' Plot enriched gene sets
#'
#' Draws each group's strongest terms, and shows them in every group where they are enriched.
#'
#' @param enrichment Data frame from [EnrichGO()].
#' @param top.n Whole number of terms for each group.
#' @returns A ggplot. An empty table gives a plot that says so.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' markers <- FindDomainMarkers(tissue$counts, group.by = tissue$truth, threads = 2)
#' PlotEnrichment(EnrichGO(markers, split(markers$gene, paste("Set", markers$cluster))))
#' @export
PlotEnrichment <- function(enrichment, top.n = 5) {
  rlang::check_required(enrichment)
  check(enrichment, result_of("EnrichGO", "cluster", "term", "description", "overlap", "p_val", "p_val_adj"))
  check(top.n, whole_number(1))
  if (nrow(enrichment) == 0) {
    return(empty_plot("No enriched gene sets"))
  }
  enrichment <- enrichment[order(enrichment$p_val), ]
  top <- top_rows(enrichment, enrichment$cluster, top.n)
  top <- top[!duplicated(top$term), ]
  dots <- enrichment[enrichment$term %in% top$term, ]
  dots$evidence <- -log10(pmax(dots$p_val_adj, .Machine$double.xmin))
  names <- ifelse(is.na(top$description), top$term, top$description)
  names <- ifelse(nchar(names) > 60, paste0(substr(names, 1, 57), "..."), names)
  ggplot2::ggplot(dots, ggplot2::aes(as.factor(.data$cluster), .data$term)) +
    ggplot2::geom_point(ggplot2::aes(size = .data$overlap, colour = .data$evidence)) +
    ggplot2::scale_x_discrete(drop = FALSE) +
    ggplot2::scale_y_discrete(limits = rev(top$term), labels = rev(names)) +
    ggplot2::scale_size("Markers", range = c(1.5, 5.5)) +
    ggplot2::scale_colour_viridis_c("-log10\nadjusted p", option = "rocket", direction = -1, begin = 0.1, end = 0.8) +
    table_theme()
}
