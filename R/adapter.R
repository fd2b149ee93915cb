# What a container must provide. Only the `adapter-*.R` files know Seurat, Bioconductor or matrices.

# A list with:
# - `counts`, genes x cells, whether they are `logged`, and the name of their `layer`;
# - `cells`, the index in the object of each of its columns, and `n_cells`, the object's size;
# - `metadata`, a table with a row for every cell of the object, or `NULL`;
# - where the container knows them, `coords` (horizontal first), `y_down`, `sample` and `on_tissue`, by column.
read_container <- function(object, assay, layer, verbose, call) UseMethod("read_container")

cell_names <- function(object) UseMethod("cell_names")

#' @export
cell_names.default <- function(object) colnames(object)

# The per-cell results, as a table or list.
cell_table <- function(object) UseMethod("cell_table")

# The feature metadata of an assay, with genes as row names, or `NULL`.
gene_table <- function(object, assay) UseMethod("gene_table")

#' @export
gene_table.default <- function(object, assay) NULL

# The assay that a fit was made from, where the container records it.
fit_assay <- function(object, fit) UseMethod("fit_assay")

#' @export
fit_assay.default <- function(object, fit) NULL

column_name <- function(object, fit_name, part) UseMethod("column_name")

#' @export
column_name.default <- function(object, fit_name, part) paste0(fit_name, "_", part)

# Names that a user's clustering must not take.
reserved_columns <- function(object, fit) UseMethod("reserved_columns")

#' @export
reserved_columns.default <- function(object, fit) column_name(object, fit$name, c("confidence", "psm"))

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

# The `position_table()` of the fit's cells, or `NULL` if they are lost.
stored_positions <- function(object, fit) UseMethod("stored_positions")

# Stores a new fit's embedding and positions, and makes it the latest.
write_embedding <- function(object, fit, tissue) UseMethod("write_embedding")

# Stores a fit's record and `columns`, which have a value for each of `fit$cells`.
write_columns <- function(object, fit, columns, call) UseMethod("write_columns")

is_logged <- function(layer) grepl("^(data|log)", layer, ignore.case = TRUE)
