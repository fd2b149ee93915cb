# Seurat objects. Cells are matched by name.

#' @export
read_container.Seurat <- function(object, assay, layer, context) {
  call <- context$call
  rlang::check_installed("Seurat", "to read a Seurat object.", call = call)
  assay <- check(assay %||% raw_assay(object, context), one_of(names(object@assays)), "assay", call)
  values <- read_layers(object@assays[[assay]], layer, context)
  cells <- match_unique(colnames(values$counts), cell_names(object))
  lacking <- ncol(object@assays[[assay]]) - length(cells)
  if (lacking > 0) {
    note(context, "cells_outside_layer", "Leaving out {big(lacking)} of the assay's cells, which the layer lacks.")
  }
  c(
    values, list(assay = assay, cells = cells, n_cells = nrow(object@meta.data), metadata = object@meta.data),
    read_images(object, colnames(values$counts)) %||% list(sample = origins(object@meta.data$orig.ident[cells]))
  )
}

# Without images, `orig.ident` is what tells merged sections apart. Seurat also fills it from the prefixes of cell
# names, which gives groups too small to be sections.
origins <- function(identities) if (length(identities) >= 50 * length(unique(identities))) identities

#' @export
cell_names.Seurat <- function(object) rownames(object@meta.data)

#' @export
cell_table.Seurat <- function(object) object@meta.data

#' @export
gene_table.Seurat <- function(object, assay) object@assays[[assay]][[]]

#' @export
stored_reductions.Seurat <- function(object) {
  lapply(object@reductions, function(reduction) {
    function() {
      values <- SeuratObject::Embeddings(reduction)
      spread(values, match_unique(rownames(values), cell_names(object)), nrow(object@meta.data))
    }
  })
}

#' @export
fit_assay.Seurat <- function(object, fit) {
  assay <- if (!is.null(fit)) SeuratObject::DefaultAssay(object@reductions[[fit$name]])
  if (isTRUE(assay %in% names(object@assays))) assay
}

#' @export
check_fit_name.Seurat <- function(object, name, call) {
  taken <- setdiff(names(object), names(object@reductions))
  if (name %in% taken || name != make.names(name)) {
    cli::cli_abort(c(
      "Seurat cannot store a reduction named {.val {name}}.",
      i = "Choose a {.arg reduction.name} that is a syntactic name, and that no assay, image or graph has."
    ), call = call)
  }
}

#' @export
own_columns.Seurat <- function(object, fit_name) prefixed_columns(fit_name)

#' @export
stored_records.Seurat <- function(object) object@tools[["SpaceFlowR"]]

#' @export
stored_embedding.Seurat <- function(object, name, record) {
  reduction <- object@reductions[[name]]
  if (is.null(reduction) || !identical(reduction@misc$id, record$id)) {
    return(NULL)
  }
  embedding <- SeuratObject::Embeddings(reduction)
  list(embedding = embedding, cells = match_unique(rownames(embedding), cell_names(object)))
}

# Seurat neither subsets nor renames what a reduction keeps in `misc`. A cell's embedding does follow it, and so serves
# to find its row there.
fingerprints <- function(embedding) unname(embedding[, 1] + pi * embedding[, 2])

#' @export
stored_positions.Seurat <- function(object, fit) {
  stored <- object@reductions[[fit$name]]@misc$positions
  prints <- fingerprints(fit$embedding)
  rows <- match_unique(rownames(fit$embedding), stored$cell)
  was_edited <- !anyNA(rows) && !identical(prints, stored$fingerprint) && !all(prints %in% stored$fingerprint)
  if (!was_edited && !identical(prints, stored$fingerprint[rows])) rows <- match_fingerprints(prints, stored)
  if (!anyNA(rows)) take_rows(stored[setdiff(names(stored), c("cell", "fingerprint"))], rows)
}

# Cells with equal embeddings are told apart by their order, which holds only if none of them has been dropped.
match_fingerprints <- function(prints, stored) {
  first <- match(prints, stored$fingerprint)
  first_stored <- match(stored$fingerprint, stored$fingerprint)
  place <- stored[intersect(c("x", "y", "z", "sample"), names(stored))]
  is_elsewhere <- Reduce(`|`, lapply(place, function(values) values != values[first_stored]))
  is_shared <- first %in% first_stored[is_elsewhere]
  if (anyNA(first) || !any(is_shared)) {
    return(first)
  }
  twins <- which(first_stored %in% first[is_shared])
  rows <- if (identical(first_stored[twins], first[is_shared])) replace(first, is_shared, twins) else NA
  if (anyNA(rows) || is.unsorted(rows[!duplicated(rows)])) NA else rows
}

#' @export
write_embedding.Seurat <- function(object, fit, assay) {
  object@reductions[[fit$name]] <- NULL
  taken <- SeuratObject::Key(object)
  stem <- sub("^([^[:alpha:]]|$)", "fit\\1", gsub("[^A-Za-z0-9]", "", fit$name))
  key <- setdiff(paste0(stem, strrep("x", 0:length(taken)), "_"), taken)[1]
  embedding <- name_embedding(fit$embedding, rownames(fit$embedding), key)
  keys <- list(cell = rownames(embedding), fingerprint = fingerprints(embedding))
  positions <- list2DF(c(fit$positions, keys))
  misc <- list(id = fit$record$id, positions = positions)
  reduction <- SeuratObject::CreateDimReducObject(embedding, assay = assay, key = key, misc = misc)
  # `[[<-` would match the cells of every image against the whole object.
  object@reductions[[fit$name]] <- reduction
  object@tools$SpaceFlowR[[fit$name]] <- NULL
  object
}

#' @export
write_columns.Seurat <- function(object, columns, cells) {
  object@meta.data[names(columns)] <- lapply(columns, spread, cells, nrow(object@meta.data))
  object
}

#' @export
write_record.Seurat <- function(object, name, record) {
  object@tools$SpaceFlowR[[name]] <- record
  object
}

#' @export
log_command.Seurat <- function(object, fit_name, command, params, call) {
  assay <- SeuratObject::DefaultAssay(object@reductions[[fit_name]])
  name <- paste(command, assay, fit_name, sep = ".")
  object@commands[[name]] <- methods::new("SeuratCommand",
    name = name, time.stamp = Sys.time(), assay.used = assay,
    # Under `do.call()` the call holds the whole object.
    call.string = deparse(rlang::frame_call(call), width.cutoff = 500, nlines = 1),
    params = c(params, list(reduction = fit_name))
  )
  object
}

# An object with an image for each `metadata$sample`.
new_seurat <- function(counts, coords, metadata) {
  # Seurat's constructors split each cell's name in a loop and copy the counts, so they get two cells and no values.
  object <- SeuratObject::CreateSeuratObject(counts[, 1:2], assay = "Spatial")
  blank <- Matrix::sparseMatrix(integer(), integer(), x = numeric(), dims = dim(counts), dimnames = dimnames(counts))
  object@assays$Spatial <- SeuratObject::CreateAssay5Object(blank, key = "spatial_")
  object@assays$Spatial@layers$counts <- `dimnames<-`(counts, list(NULL, NULL))
  origin <- one_group(object@project.name, ncol(counts))
  object@active.ident <- stats::setNames(origin, colnames(counts))
  sizes <- list(nCount_Spatial = unname(Matrix::colSums(counts)), nFeature_Spatial = diff(counts@p))
  columns <- c(list(orig.ident = origin), sizes, metadata)
  object@meta.data <- structure(columns, row.names = colnames(counts), class = "data.frame")
  image <- function(name, rows) {
    methods::new(methods::getClass("SlideSeq", where = asNamespace("Seurat")),
      assay = "Spatial", key = paste0(name, "_"), coordinates = as.data.frame(coords[rows, , drop = FALSE])
    )
  }
  object@images <- Map(image, levels(metadata$sample), split(seq_len(nrow(coords)), metadata$sample))
  object
}
