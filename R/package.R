#' @keywords internal
#' @useDynLib SpaceFlowR, .registration = TRUE
#' @importClassesFrom Matrix dgCMatrix
#' @importFrom rlang .data %||%
"_PACKAGE"
