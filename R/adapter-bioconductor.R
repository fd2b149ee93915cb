# SingleCellExperiment, and so SpatialExperiment. Cells are matched by position, since barcodes repeat across
# samples; whatever belongs to a cell is therefore stored where it follows a subset.

#' @export
read_container.SingleCellExperiment <- function(object, assay, layer, context) {
  call <- context$call
  assays <- SummarizedExperiment::assayNames(object)
  if (length(assays) == 0) {
    cli::cli_abort(c("{.arg object} has no named assay.", i = "Add the counts as {.val counts}."), call = call)
  }
  check(layer, rule("NULL when `assay` is given", function(x) is.null(x) || is.null(assay)), call = call)
  assay <- assay %||% layer %||% c(intersect(c("counts", "logcounts"), assays), assays)[1]
  check(assay, one_of(assays), call = call)
  metadata <- SummarizedExperiment::colData(object)
  container <- list(
    counts = readable(SummarizedExperiment::assay(object, assay), call), layer = assay,
    cells = seq_len(ncol(object)), n_cells = ncol(object), metadata = metadata, sample = metadata[["sample_id"]]
  )
  if (methods::is(object, "SpatialExperiment") && ncol(SpatialExperiment::spatialCoords(object)) > 0) {
    container$coords <- SpatialExperiment::spatialCoords(object)
    # SpatialFeatureExperiment's readers have already turned y upwards.
    is_turned <- methods::is(object, "SpatialFeatureExperiment")
    container$y_down <- !is_turned && NROW(SpatialExperiment::imgData(object)) > 0
  }
  container
}

#' @export
stored_scenery.SpatialExperiment <- function(object, cells) {
  coords <- SpatialExperiment::spatialCoords(object)[cells, , drop = FALSE]
  if (!is.numeric(coords) || ncol(coords) < 2) {
    return(NULL)
  }
  images <- if (!methods::is(object, "SpatialFeatureExperiment")) SpatialExperiment::imgData(object)
  # The names of the columns in Xenium's and MERSCOPE's tables of cells.
  is_metric <- any(c("x_centroid", "center_x") %in% colnames(coords))
  is_visium <- any(grepl("^pxl_", colnames(coords))) || "array_row" %in% names(cell_table(object))
  describe <- function(sample) {
    # Space Ranger's other images are not on the scale that is stored with them.
    own <- which(images$sample_id == sample & !images$image_id %in% c("detected", "aligned", "cytassist"))
    own <- own[which.max(images$scaleFactor[own])]
    picture <- function() {
      list(raster = SpatialExperiment::imgRaster(images$data[[own]]), scale = images$scaleFactor[own])
    }
    list(microns = if (is_metric) 1, is_visium = is_visium || length(own) > 0, picture = if (length(own) > 0) picture)
  }
  source <- groups_of(object$sample_id[cells])
  c(orient(coords, NROW(images) > 0, new_context()), list(source = source, sources = lapply(levels(source), describe)))
}

#' @export
cell_table.SingleCellExperiment <- function(object) SummarizedExperiment::colData(object)

#' @export
gene_table.SingleCellExperiment <- function(object, assay) SummarizedExperiment::rowData(object)

#' @export
stored_reductions.SingleCellExperiment <- function(object) {
  lapply(stats::setNames(nm = SingleCellExperiment::reducedDimNames(object)), function(name) {
    function() as.matrix(SingleCellExperiment::reducedDim(object, name))
  })
}

#' @export
own_columns.SingleCellExperiment <- function(object, fit_name) prefixed_columns(fit_name)

#' @export
stored_records.SingleCellExperiment <- function(object) S4Vectors::metadata(object)[["SpaceFlowR"]]

position_column <- function(name) paste0("SpaceFlowR_", name)

#' @export
stored_embedding.SingleCellExperiment <- function(object, name, record) {
  ids <- SingleCellExperiment::int_colData(object)[[position_column(name)]]$id
  if (!name %in% SingleCellExperiment::reducedDimNames(object) || any(ids != record$id, na.rm = TRUE)) {
    return(NULL)
  }
  cells <- which(!is.na(ids))
  embedding <- SingleCellExperiment::reducedDim(object, name)
  list(embedding = if (anyNA(ids)) embedding[cells, , drop = FALSE] else embedding, cells = cells)
}

#' @export
stored_positions.SingleCellExperiment <- function(object, fit) {
  take_rows(list2DF(as.list(SingleCellExperiment::int_colData(object)[[position_column(fit$name)]])), fit$cells)
}

#' @export
write_embedding.SingleCellExperiment <- function(object, fit, assay) {
  embedding <- spread(fit$embedding, fit$cells, ncol(object))
  rownames(embedding) <- colnames(object)
  SingleCellExperiment::reducedDim(object, fit$name) <- embedding
  positions <- lapply(cbind(fit$positions, id = factor(fit$record$id)), spread, fit$cells, ncol(object))
  SingleCellExperiment::int_colData(object)[[position_column(fit$name)]] <- S4Vectors::DataFrame(positions)
  records <- stored_records(object)
  # `cbind()` keeps each part's entry, and the later ones would never be read.
  metadata <- S4Vectors::metadata(object)
  S4Vectors::metadata(object) <- c(
    metadata[rlang::names2(metadata) != "SpaceFlowR"],
    list(SpaceFlowR = records[names(records) != fit$name] %||% list())
  )
  object
}

#' @export
write_columns.SingleCellExperiment <- function(object, columns, cells) {
  for (name in names(columns)) object[[name]] <- spread(columns[[name]], cells, ncol(object))
  object
}

#' @export
write_record.SingleCellExperiment <- function(object, name, record) {
  S4Vectors::metadata(object)$SpaceFlowR[[name]] <- record
  object
}

new_spatial_experiment <- function(counts, coords, metadata) {
  metadata$sample_id <- as.character(metadata$sample)
  SpatialExperiment::SpatialExperiment(assays = list(counts = counts), colData = metadata, spatialCoords = coords)
}
