#' @keywords internal
#' @useDynLib SpaceFlowR, .registration = TRUE
#' @importClassesFrom Matrix dgCMatrix
#' @importFrom rlang .data %||%
"_PACKAGE"

# The version of the stored fit. Raise it, with a migration, when the record's layout changes.
fit_format <- 1L
