# The input of the steps after a fit. A study is a list of the step's `object`, `args` and `call`; the `fit`, or
# `NULL`; what the container holds (`found`); and which of its cells are on the tissue (`kept`). Everything that is
# read from a study has an entry for each kept cell.

# `frame` is the exported function's. A step that needs no `counts` reads no assay, if a fit can place its cells.
read_study <- function(frame, counts = TRUE) {
  rlang::check_dots_empty(frame, call = frame)
  args <- frame_arguments(frame)
  args$verbose <- if ("verbose" %in% names(args)) args$verbose else FALSE
  check_running(args$threads, args$verbose, frame)
  check(args$assay, optional(string()), "assay", frame)
  object <- args$object
  fit <- usable_fit(object, args$reduction, frame)
  is_list <- inherits(object, "spaceflow_fit")
  if (!is_list) check(args$counts, rule("NULL unless `object` is the fit of a matrix", is.null), "counts", frame)

  found <- if (is_list || (!counts && !is.null(fit) && is.null(args$coords))) {
    metadata <- cell_table(object)
    if (is_list) metadata <- list2DF(Filter(function(column) is.atomic(column) && is.null(dim(column)), metadata))
    list(counts = matrix(0, 0, 0), cells = fit$cells, n_cells = nrow(metadata), metadata = metadata)
  } else {
    read_fitted(object, fit, args, frame)
  }
  found$all_names <- cell_names(object)
  if (is_list && counts) found <- add_counts(found, fit, args, frame)
  kept <- cells_on_tissue(found, args$verbose)
  list(object = object, args = args, call = frame, fit = fit, found = found, kept = kept)
}

# Most steps work without a fit, so one that was lost in a merge is an error only where it is needed.
usable_fit <- function(object, reduction, call) {
  if (!is.null(reduction) || inherits(object, "spaceflow_fit")) {
    return(read_fit(object, reduction, call))
  }
  if (length(stored_records(object)) > 0) unless_lost(read_fit(object, NULL, call))
}

unless_lost <- function(fit) rlang::try_fetch(fit, spaceflow_lost_fit = function(error) NULL)

# What the container holds, by default in the assay and layer that were fitted.
read_fitted <- function(object, fit, args, call) {
  assay <- fit_assay(object, fit)
  own <- if (is.null(args$layer) && identical(args$assay %||% assay, assay)) fit$record[["counts.layer"]]
  rlang::try_fetch(
    read_container(object, args$assay %||% assay, args$layer %||% own, args$verbose, call),
    error = function(error) {
      problem <- c("Cannot read {.val {own}}, which the fit was made from.", i = "Name other counts as {.arg layer}.")
      if (is.null(own)) rlang::zap() else cli::cli_abort(problem, parent = error, call = call)
    }
  )
}

add_counts <- function(found, fit, args, call) {
  if (is.null(args$counts)) {
    cli::cli_abort(c("The fit of a matrix holds no counts.", i = "Pass the matrix as {.arg counts}."), call = call)
  }
  check(args$counts, rule("a genes x cells matrix", function(x) length(dim(x)) == 2), "counts", call)
  found <- override(found, read_container(args$counts, args$assay, args$layer, FALSE, call)[c("counts", "logged")])
  if (is.null(args$layer) && isTRUE(fit$record$model[["logged"]])) {
    # These may be the fitted values, or the counts behind them. Even log2 of a million is under 20.
    some <- as_sparse(found$counts[, thin_out(seq_len(ncol(found$counts)), 500), drop = FALSE], call)@x
    found$logged <- isTRUE(any(some %% 1 != 0) && all(some < 20))
  }
  columns <- match_cells(colnames(found$counts), ncol(found$counts), found, "counts", call)
  if (anyNA(columns)) {
    cli::cli_abort(c(
      "{.arg counts} lacks {describe_cells(is.na(columns), found, seq_along(columns))}.",
      i = "Pass the matrix that was fitted."
    ), call = call)
  }
  if (!identical(columns, seq_len(ncol(found$counts)))) found$counts <- found$counts[, columns, drop = FALSE]
  found
}

# `by`, or else the name of the fit's own column.
or_fit_column <- function(by, study, part, name) {
  if (is.null(by) && is.null(study$fit)) {
    cli::cli_abort(c(
      "{.arg object} holds no usable fit to take the {if (part == 'psm') 'pSM' else 'domains'} from.",
      i = "Pass {.arg {name}}, or run {.fn RunSpaceFlow} first, and again after merging objects."
    ), call = study$call)
  }
  by %||% column_name(study$object, study$fit$name, part)
}

# A factor without unused levels. A cell whose label is missing or empty is `NA`.
cell_labels <- function(study, by, name, most = max_domains) {
  groups <- groups_of(cell_values(by, study$found, study$kept, name, study$call))
  is_label <- !is.na(levels(groups)) & levels(groups) != ""
  if (!any(is_label) || sum(is_label) > most) {
    cli::cli_abort(c(
      "{.arg {name}} has {big(sum(is_label))} different values among the cells; it needs 1 to {big(most)}.",
      i = "Name a column of labels, and check {.arg assay}."
    ), call = study$call)
  }
  codes <- match(seq_along(is_label), which(is_label))[groups]
  if (anyNA(codes)) {
    note(study$args$verbose, "Leaving out {big(sum(is.na(codes)))} of the cells, which have no {.arg {name}}.")
  }
  new_factor(codes, levels(groups)[is_label])
}

# The groups that a step compares.
compared_groups <- function(study, by, most = max_domains) {
  groups <- cell_labels(study, by, "group.by", most)
  if (nlevels(groups) < 2) {
    cli::cli_abort(c(
      "{.arg group.by} has only one group, {.val {levels(groups)}}, and so nothing to compare it with.",
      i = "Choose another column, or find more domains with {.fn FindDomains}."
    ), call = study$call)
  }
  groups
}

# Each kept cell's row in the fit, or `NA`.
fit_rows <- function(study) match_unique(study$found$cells[study$kept], study$fit$cells)

# The columns of the fit's `position_table()`, if it has every kept cell.
fitted_positions <- function(study) {
  rows <- if (is.null(study$fit)) NA else fit_rows(study)
  positions <- if (!anyNA(rows)) stored_positions(study$object, study$fit)
  if (!is.null(positions)) lapply(positions[intersect(c("x", "y", "z", "sample"), names(positions))], `[`, rows)
}

# The sets of `cells` that one fit has made comparable. Separate fits give several, named by sample.
comparable_cells <- function(study, cells, fit) {
  study$fit <- fit
  sample <- if (!is.null(fit$record[["sections"]])) fitted_positions(study)$sample
  if (is.null(sample)) list(cells) else split(cells, sample[cells], drop = TRUE)
}

# The fit that wrote the column `by`, if it names one. That need not be the latest.
fit_behind <- function(study, by) {
  records <- if (rlang::is_string(by)) stored_records(study$object)
  has_written <- function(name) {
    by %in% c(column_name(study$object, name, "psm"), names(fit_stamps(study$object, name)))
  }
  name <- Find(has_written, names(records), right = TRUE)
  if (!is.null(name)) unless_lost(read_fit(study$object, name, study$call))
}

cell_samples <- function(study) {
  fitted <- if (is.null(study$args$sample.by)) fitted_positions(study)$sample
  if (is.null(fitted)) read_samples(study$args, study$found, study$kept, study$call) else drop_unused(fitted)
}

# As `read_coords()` gives them.
cell_coords <- function(study) {
  fitted <- if (is.null(study$args$coords)) fitted_positions(study)
  if (is.null(fitted)) {
    return(read_coords(study$args$coords, study$found, study$kept, study$args$verbose, study$call))
  }
  list(coords = cbind(fitted$x, fitted$y, fitted$z), y_down = study$fit$record$y.down)
}

# The checked `counts`, whether they are `logged`, and their `gene_names()`.
cell_expression <- function(study, shared.only = TRUE) {
  verbose <- study$args$verbose
  found <- study$found
  note_logged(found, verbose)
  counts <- read_counts(found$counts, study$kept, verbose, study$call)
  if (is.null(rownames(counts))) rownames(counts) <- paste0("row", seq_len(nrow(counts)))
  if (shared.only) counts <- shared_panel(counts, cell_samples(study), study$args, study$call)
  c(list(counts = counts, logged = found$logged), gene_names(rownames(counts), study$object, found$assay))
}

# What the core reads: `cells` and `genes` index the counts.
core_selection <- function(expression, cells, genes) {
  c(expression[c("counts", "logged")], list(cells = cells, genes = genes))
}
