# What a container must provide. Only the `adapter-*.R` files know Seurat, Bioconductor or matrices.

# A list with:
# - `counts`, genes x cells, and `logged`;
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

write_results <- function(object, fit, call) {
  columns <- fit$columns
  if (length(columns) > 0) names(columns) <- column_name(object, fit$name, names(columns))
  write_columns(object, fit, c(columns, fit$named_columns), call)
}

# The fit's positions, where a step cannot do without them.
require_positions <- function(positions, call) {
  positions %||% cli::cli_abort(c("The cells were renamed after the fit.", i = "Fit the object again."), call = call)
}

# Values for some `cells` of `n`, with `NA` for the others.
spread <- function(values, cells, n) {
  if (identical(cells, seq_len(n))) {
    return(values)
  }
  rows <- match(seq_len(n), cells)
  if (is.null(dim(values))) values[rows] else values[rows, , drop = FALSE]
}

# `match()` for a `table` without repeats. Cells are mostly in order, and hashing millions of names is slow.
match_unique <- function(x, table) if (identical(x, table)) seq_along(x) else match(x, table)

position_table <- function(tissue) {
  axes <- stats::setNames(as.data.frame(tissue$coords), c("x", "y", "z")[seq_len(ncol(tissue$coords))])
  list2DF(c(axes, Filter(Negate(is.null), tissue[c("sample", "grounded", "states")])))
}

read_fit <- function(object, reduction, call) {
  check(reduction, optional(string()), call = call)
  records <- stored_records(object)
  if (length(records) == 0) {
    cli::cli_abort(c(
      "{.arg object} holds no fit.",
      i = "Run {.fn RunSpaceFlow} or {.fn RunStDGCC} first, and again after merging objects."
    ), call = call)
  }
  name <- check(reduction %||% names(records)[length(records)], one_of(names(records)), "reduction", call)
  record <- records[[name]]
  if (record$model$format > fit_format) {
    cli::cli_abort(c("The fit {.val {name}} is from a later SpaceFlowR.", i = "Update the package."), call = call)
  }
  stored <- stored_embedding(object, name, record)
  if (is.null(stored) || length(stored$cells) < 2 || !is.finite(sum(stored$embedding))) {
    cli::cli_abort(c(
      "The embedding {.val {name}} is missing, has under two cells, or mixes separate fits.",
      i = "Fit the object again."
    ), class = "spaceflow_lost_fit", call = call)
  }
  c(stored, list(name = name, record = migrate(record), columns = list()))
}

read_column <- function(object, fit, name, call) {
  values <- cell_table(object)[[name]]
  if (is.null(values) || !is.atomic(values) || !is.null(dim(values))) {
    cli::cli_abort(c(
      "{.arg object} has no column {.val {name}}.",
      i = "Check the name; {.fn FindDomains} and {.fn RunPSM} write a fit's columns again."
    ), call = call)
  }
  values[fit$cells]
}

is_logged <- function(layer) grepl("^(data|log)", layer, ignore.case = TRUE)
