#' Export the domains for other programs
#'
#' Writes the domains to a file that Python, Loupe Browser, Xenium Explorer or QuPath can read.
#'
#' | `format` | Holds | Read it with |
#' |---|---|---|
#' | `"csv"` | A row for each cell: `cell`, `sample`, `domain`, `colour`, and any `confidence` and `psm` | pandas |
#' | `"loupe"` | `Barcode` and the domain | Loupe Browser, as imported clusters |
#' | `"xenium"` | `cell_id`, `group` and `color` | Xenium Explorer, as a cell group |
#' | `"geojson"` | The outline of each domain, with its name and colour | QuPath, SpatialData or geopandas |
#'
#' In Python, `adata.obs.join(pandas.read_csv(path, index_col = "cell", dtype = {"cell": str, "domain": "category"}))`
#' adds the columns. Where cell names repeat between samples, join on `sample` too.
#'
#' The last three formats are for one section, so a study gets a file for each sample, such as `domains_slice1.csv`.
#' Barcodes lose the prefixes and suffixes that merging has given them, and cells without a domain are left out.
#'
#' A spreadsheet would run a name such as `=1+1` as a formula. In every CSV, text that starts with `=`, `+`, `-` or `@`
#' therefore gets an apostrophe in front.
#'
#' @inheritParams FindCommunication
#' @param path String: the file to write.
#' @param format String: one of those in the table below. By default, a `path` that ends in `json` gets outlines.
#' @param overwrite Logical: whether files that exist may be replaced. Without it, nothing is written if any exists.
#' @param scale Positive number that the outlines' coordinates are multiplied by. QuPath counts in pixels of the
#'   full image. Visium's coordinates already do; for Xenium's micrometres, use `1 / 0.2125`.
#' @returns The paths of the files, invisibly.
#' @seealso [WriteReport()]
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' path <- ExportDomains(fit, tempfile(fileext = ".csv"))
#' head(read.csv(path))
#' @export
ExportDomains <- function(object, path, format = c("csv", "loupe", "xenium", "geojson"), ..., group.by = NULL,
                          overwrite = FALSE, scale = 1, coords = NULL, sample.by = NULL, assay = NULL, reduction = NULL,
                          threads = NULL, verbose = TRUE) {
  rlang::check_required(path)
  rlang::check_dots_empty()
  check(path, string())
  if (missing(format) && grepl("json$", path, ignore.case = TRUE)) format <- "geojson"
  format <- choose_one(format, c("csv", "loupe", "xenium", "geojson"))
  check(overwrite, flag())
  check(scale, positive_number())
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c(if (format == "geojson") "coords", "samples"), context, fit,
    coords = coords, sample.by = sample.by, assay = assay
  )
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  domains <- coloured_labels(object, dataset, group.by, "group.by", NULL, context)
  paths <- if (format == "csv") path else sample_paths(path, levels(dataset$sample))
  check_writable(paths, overwrite, call)
  contents <- switch(format,
    csv = list(csv_lines(cell_export(object, dataset, domains, group.by, call))),
    geojson = geojson_files(dataset, domains, scale, read_scenery(object, dataset)$is_transposed, context),
    viewer_files(dataset, domains, format, if (rlang::is_string(group.by)) group.by else "domain", call)
  )
  Map(write_text, contents, paths, MoreArgs = list(call = call))
  say(context, "Wrote {.file {paths}}.")
  invisible(paths)
}

# Names that differ only in case or punctuation would be one file on some systems.
sample_paths <- function(path, samples) {
  if (length(samples) == 1) {
    return(path)
  }
  names <- substr(gsub("[^[:alnum:]_.-]+", "_", samples), 1, 60)
  is_repeated <- tolower(names) %in% tolower(names)[duplicated(tolower(names))]
  if (any(is_repeated)) names <- paste0(seq_along(names), "_", names)
  stem <- tools::file_path_sans_ext(path)
  paste0(stem, "_", names, substring(path, nchar(stem) + 1))
}

cell_export <- function(object, dataset, domains, group.by, call) {
  table <- data.frame(
    cell = dataset$lookup$names[dataset$cells] %||% dataset$cells, sample = dataset$sample, domain = domains,
    colour = unname(group_colours(domains))[domains]
  )
  list2DF(c(table, companions(object, dataset, group.by, call)))
}

# The `confidence` and the `psm` that go with a column of domains, as far as the object has them.
companions <- function(object, dataset, column, call) {
  owner <- column_owner(object, column, call)
  own <- if (!is.null(owner)) own_columns(object, owner)
  columns <- if (!is.null(own)) c(confidence = unname(confidence_column(own, column)), psm = own[["psm"]])
  lapply(columns[columns %in% colnames(dataset$lookup$metadata)], cell_values, dataset$lookup, "group.by", call)
}

# The lines of a file for each sample, in the format of one of 10x Genomics' viewers.
viewer_files <- function(dataset, domains, format, title, call) {
  if (is.null(dataset$lookup$names)) {
    cli::cli_abort(c("The cells have no names.", i = "Give the counts their barcodes as column names."), call = call)
  }
  Map(function(cells, sample) {
    barcodes <- original_barcodes(dataset$lookup$names[dataset$cells[cells]], sample)
    if (anyDuplicated(barcodes)) {
      cli::cli_abort(c(
        "The barcode {.val {barcodes[anyDuplicated(barcodes)]}} occurs twice in the sample {.val {sample}}.",
        i = "Name the column that tells the sections apart as {.arg sample.by}."
      ), call = call)
    }
    table <- if (format == "loupe") {
      stats::setNames(data.frame(barcodes, domains[cells]), c("Barcode", title))
    } else {
      data.frame(cell_id = barcodes, group = domains[cells], color = unname(group_colours(domains))[domains[cells]])
    }
    csv_lines(table[!is.na(domains[cells]), ])
  }, split(seq_along(domains), dataset$sample), levels(dataset$sample))
}

# Visium's spots, Visium HD's bins and cells, and Xenium's cells. Each is followed by "-1" in its own section.
barcode_kinds <- c("[ACGT]{16}", "s_[0-9]{3}um_[0-9]+_[0-9]+", "cellid_[0-9]+", "[a-p]{8}")
barcode_pattern <- sprintf("^(?:.*?[^A-Za-z])??(%s)[-.][0-9]+(?:[^0-9].*)?$", paste(barcode_kinds, collapse = "|"))

original_barcodes <- function(names, sample) {
  if (all(grepl(barcode_pattern, names, perl = TRUE))) {
    return(sub(barcode_pattern, "\\1-1", names, perl = TRUE))
  }
  # Other names lose what Seurat's `merge()` adds: the sample in front, or its number behind.
  prefix <- paste0(sample, "_")
  if (all(startsWith(names, prefix))) {
    return(substring(names, nchar(prefix) + 1))
  }
  bare <- sub("_[0-9]+$", "", names)
  if (length(names) > 1 && length(unique(substring(names, nchar(bare) + 1))) == 1) bare else names
}

# The text of a file for each sample, with a feature for each domain.
geojson_files <- function(dataset, domains, scale, is_transposed, context) {
  require_packages("jsonlite", "CRAN", context$call)
  check_flat(dataset, context$call)
  dataset$coords <- scale * dataset$coords[, if (is_transposed) 2:1 else 1:2]
  found <- find_patches(dataset, domains, 1, context)
  corners <- found$outlines
  ring <- function(rows) cbind(corners$x[c(rows, rows[1])], corners$y[c(rows, rows[1])])
  polygon <- function(rows) unname(lapply(split(rows, corners$ring[rows]), ring))
  polygons <- unname(lapply(split(seq_len(nrow(corners)), corners$patch), polygon))
  feature <- function(patches, name) {
    colour <- as.vector(grDevices::col2rgb(group_colours(domains)[[name]]))
    list(
      type = "Feature", geometry = list(type = "MultiPolygon", coordinates = polygons[patches]),
      properties = list(objectType = "annotation", name = name, classification = list(name = name, color = colour))
    )
  }
  lapply(split(seq_along(polygons), found$patches$sample), function(patches) {
    patches <- patches[lengths(polygons[patches]) > 0]
    by_domain <- split(patches, found$patches$group[patches], drop = TRUE)
    features <- unname(Map(feature, by_domain, names(by_domain)))
    jsonlite::toJSON(list(type = "FeatureCollection", features = features), auto_unbox = TRUE, digits = I(11))
  })
}
