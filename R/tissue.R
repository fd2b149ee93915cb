# Turns what a container holds, and the user's arguments, into the checked input of a fit.

# With `is_joint`, all samples must have the same genes.
read_tissue <- function(object, args, is_joint, call) {
  verbose <- args$verbose
  check(args$assay, optional(string()), "assay", call)
  found <- read_container(object, args$assay, args$layer, verbose, call)
  found$all_names <- cell_names(object)
  note_logged(found, verbose)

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
  if (is_joint && is.null(args$features)) counts <- shared_panel(counts, sample, args, call)
  genes <- if (!is.null(args$features)) {
    rows <- find_genes(args$features, gene_names(rownames(counts), object, found$assay), "features", call)
    which(rownames(counts) %in% rownames(counts)[rows])
  }
  list(
    counts = counts, logged = found$logged, genes = genes,
    coords = place$coords, y_down = place$y_down, sample = sample, batch = batch,
    cells = found$cells[kept], all_names = found$all_names, assay = found$assay,
    # Such as decontaminated counts, which the later steps must use too.
    own_layer = if (!found$logged && isFALSE(grepl("^counts($|[.])", found$layer))) found$layer
  )
}

note_logged <- function(found, verbose) {
  if (found$logged) note(verbose, "Using the values as they are, since they appear to be logged; see {.arg layer}.")
}

core_tissue <- function(tissue) {
  counts <- list(counts = if (is_in_memory(tissue$counts)) tissue$counts)
  c(counts, tissue[c("logged", "genes", "coords")], lapply(tissue[c("sample", "batch")], as.integer))
}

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
    if (is.null(found$coords) && isTRUE(found$n_layers > 1)) {
      note(args$verbose, "Assuming that the {found$n_layers} layers are one section. If not, pass {.arg sample.by}.")
    }
    return(one_group(c(names, "sample")[1], length(kept)))
  }
  sample <- as_groups(known, found, kept, "sample.by", call)
  note(args$verbose, "Assuming {nlevels(sample)} samples, each with its own coordinates; see {.arg sample.by}.")
  sample
}

# A factor for the kept cells, from a column name or a vector; `NULL` for `NULL`.
read_groups <- function(by, found, kept, name, call) {
  if (!is.null(by)) as_groups(cell_values(by, found, kept, name, call), found, kept, name, call)
}

as_groups <- function(values, found, kept, name, call) {
  if (anyNA(values)) {
    cli::cli_abort(c(
      "{.arg {name}} is missing for {describe_cells(is.na(values), found, kept)}.",
      i = "Give every cell a value in {.arg {name}}, or subset the object."
    ), call = call)
  }
  groups_of(unname(values))
}
