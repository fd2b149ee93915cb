# Samples, which share a coordinate system, and technical batches.

read_samples <- function(sample.by, container, lookup, context) {
  call <- context$call
  if (!is.null(sample.by)) {
    return(read_groups(sample.by, lookup, "sample.by", call))
  }
  known <- container$sample[lookup$kept]
  names <- as.character(unique(known[!is.na(known)]))
  if (length(names) < 2) {
    if (is.null(container$coords) && isTRUE(container$n_layers > 1)) {
      note(
        context, "layers_as_one_sample",
        "Assuming that the {container$n_layers} layers are one section. If not, pass {.arg sample.by}."
      )
    }
    return(one_group(c(names, "sample")[1], length(lookup$kept)))
  }
  sample <- complete_groups(known, lookup, "sample.by", call)
  note(
    context, "samples_assumed",
    "Assuming {nlevels(sample)} samples, each with its own coordinates; see {.arg sample.by}."
  )
  sample
}

read_batches <- function(batch.by, sample, lookup, call) {
  if (is.null(batch.by)) {
    return(sample)
  }
  if (isFALSE(batch.by)) {
    return(one_group("batch", length(sample)))
  }
  read_groups(batch.by, lookup, "batch.by", call)
}

# `by` is the argument `name`: a column, or a vector.
read_groups <- function(by, lookup, name, call) complete_groups(cell_values(by, lookup, name, call), lookup, name, call)

# A factor in which every cell has a group.
complete_groups <- function(values, lookup, name, call) {
  if (anyNA(values)) {
    cli::cli_abort(c(
      "{.arg {name}} is missing for {describe_cells(is.na(values), lookup)}.",
      i = "Give every cell a value in {.arg {name}}, or subset the object."
    ), call = call)
  }
  groups_of(unname(values))
}
