# A fit has parts, each with its own network, domains and pSM. A joint fit has one part, without a name. With
# `joint = FALSE`, each sample is a part of its name.

# The cells of each part that a dataset is fitted in.
plan_parts <- function(dataset, joint) {
  cells <- seq_along(dataset$cells)
  if (joint || nlevels(dataset$sample) == 1) list(cells) else split(cells, dataset$sample)
}

# The start of a fit's record. `model` and the training are those of the `largest` part, for a first look.
record_parts <- function(parts, largest, model) {
  part <- parts[[largest]]
  model <- c(list(format = fit_format), model, list(features = part$features))
  model$smoothing <- part$stages$embedder$denoiser$smoothing
  c(list(model = model), part$training, list(parts = parts))
}

# Whether near cells of a part are no more alike than distant ones. Too few cells, or an older fit, cannot tell.
lacks_structure <- function(part) isFALSE(part[["structure"]]$is_present)

# The rows of the embedding in each part. In a subset, a part may have none.
part_rows <- function(fit, call) {
  rows <- seq_along(fit$cells)
  names <- names(fit$record$parts)
  if (is.null(names)) list(rows) else split(rows, factor(require_positions(fit, call)$sample, names))
}

# Splits some `cells` of a dataset into the sets that `fit` has made comparable. Without a fit, they are one set.
comparable_cells <- function(dataset, cells, fit, call) {
  if (is.null(names(fit$record$parts))) {
    return(list(cells))
  }
  sample <- require_positions(fit, call)$sample[match_unique(dataset$cells, fit$cells)]
  split(cells, sample[cells], drop = TRUE)
}

# The fit that wrote `column`, which need not be the latest; `NULL` for the user's own column or a vector.
fit_behind <- function(object, column, call) {
  name <- column_owner(object, column, call)
  if (!is.null(name)) unless_lost(read_fit(object, name, call))
}
