#' Write a report that opens in any browser
#'
#' Writes one HTML file for a colleague who has no R. It needs no server and no network.
#'
#' The report starts with any warnings, and with what the fit assumed. Its map can be moved and zoomed, and coloured by
#' domain, pSM, confidence or a top marker, over the H&E image where the object has one. A click on a domain shows its
#' size, markers and samples. The tables can be sorted, searched and downloaded. It ends with a methods paragraph.
#'
#' It needs the packages DT, htmltools and jsonlite. Above 1.5 million cells the map shows an even sample of them, and
#' says so. The file holds positions and the expression of the top markers, so share it as you would those data.
#'
#' @inheritParams FindCommunication
#' @inheritParams PlotDomains
#' @param file String: the HTML file to write.
#' @param title String: the report's heading.
#' @param markers Data frame from [FindDomainMarkers()]. `NULL` finds them, if there are counts; `FALSE` leaves them
#'   out.
#' @param go Data frame from [EnrichGO()], or `NULL`.
#' @param signals Result of [FindCommunication()] or [MapCommunication()], a list of such results, or `NULL`.
#' @param conditions Data frame from [TestConditions()], a list of them, or `NULL`.
#' @param overwrite Logical: whether a file that exists may be replaced. An earlier report always is.
#' @returns The path of the file, invisibly.
#' @seealso [ExportDomains()]
#' @examplesIf all(vapply(c("DT", "htmltools", "jsonlite"), requireNamespace, NA, quietly = TRUE))
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' WriteReport(fit, tempfile(fileext = ".html"), counts = tissue$counts, threads = 2)
#' @export
WriteReport <- function(object, file, ..., title = "Tissue domains", markers = NULL, go = NULL, signals = NULL,
                        conditions = NULL, group.by = NULL, microns = NULL, overwrite = FALSE, counts = NULL,
                        coords = NULL, sample.by = NULL, assay = NULL, layer = NULL, values = "auto",
                        reduction = NULL, threads = NULL, verbose = TRUE) {
  rlang::check_required(file)
  rlang::check_dots_empty()
  check(file, string())
  check(title, string())
  check(overwrite, flag())
  check(microns, optional(positive_number()))
  context <- new_context(threads, verbose)
  call <- context$call
  results <- read_results(markers, go, signals, conditions, call)
  require_packages(c("htmltools", "jsonlite", "DT"), "CRAN", call)
  check_writable(file, overwrite || is_report(file), call)
  fit <- optional_fit(object, reduction %||% column_owner(object, group.by, call), call)
  has_counts <- !isFALSE(markers) && (holds_counts(object) || !is.null(counts)) &&
    (!identical(fit$record$model$scale, "scaled") || !is.null(c(assay, layer, markers)))
  dataset <- read_dataset(
    object, c(if (has_counts) "counts", "coords", "samples"), context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  domains <- coloured_labels(object, dataset, group.by, "group.by", NULL, context)
  if (has_counts) dataset <- select_genes(dataset, NULL, context)
  results$markers <- if (is.data.frame(markers)) {
    with_current_names(markers, "markers", list(group.by = "cluster"), object, group.by, call)
  } else if (has_counts && nlevels(domains) > 1) {
    usual_markers(dataset, domains, fit_behind(object, group.by, call), context)
  }
  map <- report_map(
    object,
    dataset,
    domains,
    companions(object, dataset, group.by, call),
    results$markers,
    microns,
    context
  )
  diagnostics <- bind_rows(list(
    if (!is.null(fit)) GetDiagnostics(object, reduction = fit$name),
    subset_warnings(logged_diagnostics(context, context$step))
  ), like = no_diagnostics())
  body <- list(
    summary_section(title, dataset, domains), diagnostics_section(diagnostics), map_section(map),
    result_sections(object, domains, dataset$sample, results),
    methods_section(if (rlang::is_string(group.by)) fit$record$clusterings[[group.by]], fit, domains, dataset, results)
  )
  write_text(whole_page(title, body), file, call)
  say(context, "Wrote {.file {file}} ({signif(file.size(file) / 1e6, 2)} MB).")
  invisible(file)
}

subset_warnings <- function(diagnostics) take_rows(diagnostics, which(diagnostics$level == "warning"))

# `signals` and `conditions` become lists.
read_results <- function(markers, go, signals, conditions, call) {
  as_list <- function(result) if (is.data.frame(result) || is_signal_map(result)) list(result) else result
  marker_table <- result_of("FindDomainMarkers", "cluster", "gene", "avg_log2FC", "p_val_adj")
  check(markers, either(optional(marker_table), rule("FALSE", isFALSE)), call = call)
  check(go, optional(result_of("EnrichGO", "cluster", "term", "description", "p_val_adj")), call = call)
  signal_table <- either(result_of("FindCommunication", "source", "target", "prob"), rule("a map", is_signal_map))
  for (result in as_list(signals)) check(result, signal_table, "signals", call)
  for (result in as_list(conditions)) check(result, result_of("TestConditions", "group", "effect"), "conditions", call)
  list(go = go, signals = as_list(signals), conditions = as_list(conditions))
}

report_mark <- '<!DOCTYPE html><html lang="en" data-written-by="SpaceFlowR">'

is_report <- function(file) {
  utils::file_test("-f", file) && identical(readBin(file, "raw", nchar(report_mark)), charToRaw(report_mark))
}

# The page, with every script and style written into it.
whole_page <- function(title, body) {
  rendered <- htmltools::renderTags(htmltools::tags$main(body), indent = FALSE)
  own <- htmltools::htmlDependency(
    "report",
    "1",
    "report",
    script = "map.js",
    stylesheet = "report.css",
    package = "SpaceFlowR"
  )
  inline <- function(dependency, part, tag) {
    folder <- dependency$src$file
    if (!is.null(dependency$package)) folder <- system.file(folder, package = dependency$package)
    vapply(file.path(folder, unlist(dependency[[part]])), function(path) {
      text <- paste(readLines(path, warn = FALSE, encoding = "UTF-8"), collapse = "\n")
      sprintf("<%1$s>%2$s</%1$s>", tag, gsub("</script", "<\\/script", text, fixed = TRUE))
    }, "")
  }
  dependencies <- c(rendered$dependencies, list(own))
  c(
    report_mark,
    '<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">',
    '<link rel="icon" href="data:,">',
    as.character(htmltools::tags$title(title)),
    unlist(lapply(dependencies, inline, "stylesheet", "style")),
    unlist(lapply(dependencies, inline, "script", "script")),
    "</head><body>",
    rendered$html,
    "</body></html>"
  )
}

base64 <- function(bytes) gsub("\n", "", jsonlite::base64_enc(bytes), fixed = TRUE)

# What `draw()` puts on a graphics `device` of this `size` in pixels, as the address of an image.
image_address <- function(draw, device, size, ...) {
  path <- tempfile()
  on.exit(unlink(path))
  earlier <- grDevices::dev.cur()
  getExportedValue("grDevices", device)(path, size[1], size[2], ...)
  tryCatch(draw(), finally = {
    grDevices::dev.off()
    if (earlier > 1) grDevices::dev.set(earlier)
  })
  paste0("data:image/", device, ";base64,", base64(readBin(path, "raw", file.size(path))))
}
