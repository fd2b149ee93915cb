#' Measure each cell's distance to a domain
#'
#' Gives the distance from each cell to the border of a domain, such as a tumour or the islets, within its own sample.
#' The border runs between the domain's cells and the others, so the edge of the section is no border.
#'
#' A few stray cells with the domain's label count as a domain too. To leave them out, measure to the patches of
#' [FindPatches()]: `MeasureDistance(object, TRUE, group.by = !is.na(islets$cells))`.
#'
#' @inheritParams FindCommunication
#' @param to Vector of one or more groups. Several are taken together as one region.
#' @returns A numeric vector with a value for each cell of `object`, in the unit of the coordinates. It is negative
#'   inside the region. It is `NA` for a cell without a label, and throughout a sample in which the region has no
#'   border.
#' @seealso [FindPSMGenes()] finds the genes that change with the distance, and [PlotFeatures()] draws it.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' distance <- MeasureDistance(
#'   tissue$counts, to = 1, group.by = tissue$truth, coords = tissue$coords, threads = 2
#' )
#' genes <- FindPSMGenes(tissue$counts, psm = distance, threads = 2)
#' PlotPSMGenes(tissue$counts, genes)
#' @export
MeasureDistance <- function(object, to, group.by = NULL, ..., coords = NULL, sample.by = NULL, assay = NULL,
                            reduction = NULL, threads = NULL, verbose = TRUE) {
  rlang::check_required(to)
  rlang::check_dots_empty()
  check(to, rule("a vector of groups", function(x) is.atomic(x) && length(x) > 0))
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_places(object, fit, coords, sample.by, assay, context)
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  labels <- cell_labels(dataset, group.by, "group.by", context, most = length(dataset$cells))
  is_inside <- is_chosen(to, levels(labels), levels(labels), "group", call)[labels]
  check_bytes(250 * length(labels), context)
  job <- .Call(wrap__start_distances, core_places(dataset), 1L + is_inside, context$threads)
  distances <- nan_to_na(await(job, context)$distances)
  borderless <- setdiff(levels(dataset$sample), drop_unused(dataset$sample[!is.na(distances)]))
  if (length(borderless) == nlevels(dataset$sample)) {
    cli::cli_abort(c(
      "{.val {to}} has no border: no sample has labelled cells both inside and outside it.",
      i = "Name only some of the groups as {.arg to}, or give the other cells a label in {.arg group.by}."
    ))
  }
  if (length(borderless) > 0) say(context, "{.val {to}} has no border in {.val {borderless}}, whose cells get NA.")
  structure(per_object_cell(distances, dataset), distance.to = toString(to, width = 40))
}

# What an axis is called that shows `along`, a column or a vector, whose values are `values`.
gradient_title <- function(along, values, object, call) {
  if (rlang::is_string(along)) {
    return(if (is.null(column_owner(object, along, call))) along else "pSM")
  }
  to <- attr(along, "distance.to")
  if (!is.null(to)) {
    paste("Distance to", to)
  } else if (all(values >= 0 & values <= 1, na.rm = TRUE)) {
    "pSM"
  } else {
    "Distance"
  }
}
