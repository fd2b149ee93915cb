#' @keywords internal
#' @useDynLib SpaceFlowR, .registration = TRUE
#' @importClassesFrom Matrix dgCMatrix
#' @importFrom rlang .data %||%
"_PACKAGE"

# The version of the stored fit. Raise it, with a migration, when the record's layout changes.
fit_format <- 2L

# A record of any released format, as one of the current format.
migrate <- function(record) {
  if (record$model$format == 1) {
    added <- list(correct.batches = FALSE, sample.size = NULL, numbering = "size")
    record$model$settings <- override(record$model$settings, added)
    record$model <- override(record$model, list(format = 2L, total = record$model$settings$scale.factor))
  }
  record
}
