# Turns what a container holds, and the user's arguments, into the checked input of a fit.

# With `is_joint`, all samples must have the same genes.
read_tissue <- function(object, args, is_joint, call) {
  verbose <- args$verbose
  check(args$assay, optional(string()), "assay", call)
  found <- read_container(object, args$assay, args$layer, verbose, call)
  found$all_names <- cell_names(object)
  if (found$logged) note(verbose, "Using the values as they are, since their name says that they are logged.")

  kept <- cells_on_tissue(found, verbose)
  if (length(kept) < 3) {
    cli::cli_abort("A fit needs at least 3 cells on the tissue, not {length(kept)}.", call = call)
  }
  place <- read_coords(args$coords, found, kept, verbose, call)
  sample <- read_samples(args, found, kept, call)
  batch <- if (isFALSE(args$batch.by)) {
    one_group("batch", length(kept))
  } else {
    read_groups(args$batch.by, found, kept, "batch.by", call) %||% sample
  }
  counts <- open_counts(found$counts, kept, verbose, call)
  if (is_joint && is.null(args$features)) counts <- shared_panel(counts, sample, verbose, call)
  list(
    counts = counts, logged = found$logged, genes = chosen_genes(args$features, rownames(counts), call),
    coords = place$coords, y_down = place$y_down, sample = sample, batch = batch,
    cells = found$cells[kept], all_names = found$all_names, assay = found$assay
  )
}

core_tissue <- function(tissue) {
  counts <- list(counts = if (is_in_memory(tissue$counts)) tissue$counts)
  c(counts, tissue[c("logged", "genes", "coords")], lapply(tissue[c("sample", "batch")], as.integer))
}

one_group <- function(name, size) structure(rep(1L, size), levels = name, class = "factor")

marks_absence <- function(flags) toupper(flags) %in% c("0", "FALSE")

cells_on_tissue <- function(found, verbose) {
  on_tissue <- found$on_tissue %||% rep(TRUE, length(found$cells))
  flags <- found$metadata[["in_tissue"]]
  if (!is.null(flags)) on_tissue <- on_tissue & !marks_absence(flags[found$cells])
  off <- sum(!on_tissue)
  if (off > 0) note(verbose, "Leaving out {big(off)} {cli::qty(off)}spot{?s} marked as off the tissue.")
  which(on_tissue)
}

read_samples <- function(args, found, kept, call) {
  given <- read_groups(args$sample.by, found, kept, "sample.by", call)
  if (!is.null(given)) {
    return(given)
  }
  known <- found$sample[kept]
  names <- as.character(unique(known[!is.na(known)]))
  if (length(names) < 2) {
    return(one_group(c(names, "sample")[1], length(kept)))
  }
  sample <- as_groups(known, found, kept, "sample.by", call)
  note(args$verbose, "Assuming {nlevels(sample)} samples, each with its own coordinates; see {.arg sample.by}.")
  sample
}

# A factor for the kept cells, from a column name or a vector; `NULL` for `NULL`.
read_groups <- function(by, found, kept, name, call) {
  if (is.null(by)) {
    return(NULL)
  }
  if (rlang::is_string(by) && !is.null(found$metadata)) {
    return(as_groups(metadata_columns(by, found, name, call)[[1]][found$cells[kept]], found, kept, name, call))
  }
  check(by, rule("a column name or a vector", function(x) is.atomic(x) && is.null(dim(x))), name, call)
  as_groups(by[match_cells(names(by), length(by), found, name, call)[kept]], found, kept, name, call)
}

as_groups <- function(values, found, kept, name, call) {
  if (anyNA(values)) {
    cli::cli_abort(c(
      "{.arg {name}} is missing for {describe_cells(is.na(values), found, kept)}.",
      i = "Give every cell a value in {.arg {name}}, or subset the object."
    ), call = call)
  }
  # Sorted without the locale, which would otherwise decide the order of samples and so the result.
  values <- unname(values)
  if (is.factor(values)) drop_unused(values) else factor(values, sort(unique(values), method = "radix"))
}

metadata_columns <- function(names, found, argument, call) {
  absent <- setdiff(names, colnames(found$metadata))
  if (length(absent) > 0) {
    cli::cli_abort(c(
      "{.arg {argument}} names {.val {absent}}, which the metadata does not have.",
      i = if (is.null(found$metadata)) "A matrix has no metadata: pass the values themselves.",
      i = if (!is.null(found$metadata)) "Its columns are {.val {colnames(found$metadata)}}."
    ), call = call)
  }
  lapply(stats::setNames(nm = names), function(name) found$metadata[[name]])
}

# For each column of the counts, its row among `n` values that the user gave: by name if there are names to go by,
# and otherwise by position.
match_cells <- function(names, n, found, argument, call) {
  cells <- found$all_names[found$cells]
  # Numbers beside cells with other names are what is left of a table's row numbers.
  are_numbers <- function(names) all(grepl("^[0-9]+$", names))
  if (!is.null(names) && !is.null(cells) && !identical(names, cells)) {
    if (!any(cells %in% names) && !(are_numbers(names) && !are_numbers(cells))) {
      cli::cli_abort(c(
        "The names in {.arg {argument}} ({.val {names[1]}}, ...) match no cell ({.val {cells[1]}}, ...).",
        i = if (any(rownames(found$counts) %in% names)) "The matrix seems transposed: cells must be its columns.",
        i = "Correct the names, or remove them to match by position."
      ), call = call)
    }
    if (any(cells %in% names)) {
      if (anyDuplicated(cells) || anyDuplicated(names)) {
        cli::cli_abort(c(
          "Cannot match {.arg {argument}} to the cells by name, because names repeat.",
          i = "Make the names unique, or remove them to match by position."
        ), call = call)
      }
      return(match(cells, names))
    }
  }
  if (n == found$n_cells) {
    return(found$cells)
  }
  if (n != length(found$cells)) {
    cli::cli_abort(c(
      "{.arg {argument}} is for {big(n)} {cli::qty(n)}cell{?s}, but {.arg object} has {big(length(found$cells))}.",
      i = if (n == nrow(found$counts)) "The matrix seems transposed: cells must be its columns.",
      i = "Give one entry for each cell."
    ), call = call)
  }
  seq_len(n)
}

describe_cells <- function(is_bad, found, kept) {
  first <- found$cells[kept][which(is_bad)[1]]
  label <- if (is.null(found$all_names)) paste("column", first) else encodeString(found$all_names[first], quote = '"')
  paste0(big(sum(is_bad)), " of ", big(length(is_bad)), " cells (first: ", label, ")")
}
