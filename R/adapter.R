# What a container must provide. Only the `adapter-*.R` files know Seurat, Bioconductor or matrices.

# A list with:
# - `counts`, genes x cells, and the name of their `layer`; `layers` if they were joined from layers whose genes differ;
# - `cells`, the index in the object of each of its columns, and `n_cells`, the object's size;
# - `metadata`, a table with a row for every cell of the object, or `NULL`;
# - where the container knows them, `coords` (horizontal first), `y_down`, `sample` and `on_tissue`, by column.
read_container <- function(object, assay, layer, context) UseMethod("read_container")

# Whether the object has counts of its own, as all but the fit of a matrix do.
holds_counts <- function(object) UseMethod("holds_counts")

#' @export
holds_counts.default <- function(object) TRUE

cell_names <- function(object) UseMethod("cell_names")

#' @export
cell_names.default <- function(object) colnames(object)

# The table of columns with a value for each cell.
cell_table <- function(object) UseMethod("cell_table")

# The feature metadata of an assay, with genes as row names, or `NULL`.
gene_table <- function(object, assay) UseMethod("gene_table")

#' @export
gene_table.default <- function(object, assay) NULL

# By name, a function that gives each of the object's reductions, with a row for every cell of the object.
stored_reductions <- function(object) UseMethod("stored_reductions")

#' @export
stored_reductions.default <- function(object) list()

# For some `cells` of the object, or `NULL`: their `coords` and `y_down`, as `read_container()` has them, and each one's
# `source`, a factor. Each of the `sources` may have:
# - `picture`, a function that gives an image's `raster`, and its `scale` in pixels to a unit of the coordinates;
# - `microns` to such a unit, or else whether it `is_visium`;
# - `is_transposed`, if the horizontal coordinate is the object's y.
stored_scenery <- function(object, cells) UseMethod("stored_scenery")

#' @export
stored_scenery.default <- function(object, cells) NULL

# The assay that a fit was made from, where the container records it.
fit_assay <- function(object, fit) UseMethod("fit_assay")

#' @export
fit_assay.default <- function(object, fit) NULL

# The names of a fit's own columns.
own_columns <- function(object, fit_name) UseMethod("own_columns")

# Where one table holds the columns of several fits.
prefixed_columns <- function(fit_name) {
  vapply(c("domain", "confidence", "psm"), function(kind) paste0(fit_name, "_", kind), "")
}

# Names that no column may take.
reserved_names <- function(object) UseMethod("reserved_names")

#' @export
reserved_names.default <- function(object) character()

# Refuses a name that the container cannot store.
check_fit_name <- function(object, name, call) UseMethod("check_fit_name")

#' @export
check_fit_name.default <- function(object, name, call) invisible()

# The records of the object's fits by name, the latest last.
stored_records <- function(object) UseMethod("stored_records")

#' @export
stored_records.default <- function(object) NULL

# A list of `embedding` and `cells`, or `NULL` if the object no longer holds this fit's own.
stored_embedding <- function(object, name, record) UseMethod("stored_embedding")

# The `positions` of the fit's cells, or `NULL` if they are lost.
stored_positions <- function(object, fit) UseMethod("stored_positions")

# Stores a new fit's embedding and positions, and makes it the latest.
write_embedding <- function(object, fit, assay) UseMethod("write_embedding")

# Stores `columns`, which have a value for each of some `cells`. The other cells get `NA`.
write_columns <- function(object, columns, cells) UseMethod("write_columns")

write_record <- function(object, name, record) UseMethod("write_record")

# Adds the `command`, an exported function, to the container's log, if it has one.
log_command <- function(object, fit_name, command, params, call) UseMethod("log_command")

#' @export
log_command.default <- function(object, fit_name, command, params, call) object
