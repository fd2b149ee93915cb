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
    read_container(object, args$assay %||% fit_assay(object, fit), args$layer, args$verbose, frame)
  }
  found$all_names <- cell_names(object)
  if (is_list && counts) found <- add_counts(found, args, frame)
  kept <- cells_on_tissue(found, args$verbose)
  list(object = object, args = args, call = frame, fit = fit, found = found, kept = kept)
}

# Most steps work without a fit, so one that was lost in a merge is an error only where it is needed.
usable_fit <- function(object, reduction, call) {
  if (!is.null(reduction) || inherits(object, "spaceflow_fit")) {
    return(read_fit(object, reduction, call))
  }
  if (length(stored_records(object)) > 0) {
    rlang::try_fetch(read_fit(object, NULL, call), spaceflow_lost_fit = function(error) NULL)
  }
}

add_counts <- function(found, args, call) {
  if (is.null(args$counts)) {
    cli::cli_abort(c("The fit of a matrix holds no counts.", i = "Pass the matrix as {.arg counts}."), call = call)
  }
  check(args$counts, rule("a genes x cells matrix", function(x) length(dim(x)) == 2), "counts", call)
  found <- override(found, read_container(args$counts, args$assay, args$layer, FALSE, call)[c("counts", "logged")])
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

# From a column name or a vector.
cell_values <- function(study, by, name) {
  found <- study$found
  is_vector <- rule("a column name or a vector", function(x) is.atomic(x) && is.null(dim(x)))
  if (rlang::is_string(by)) {
    column <- check(metadata_columns(by, found, name, study$call)[[1]], is_vector, name, study$call)
    return(unname(column[found$cells[study$kept]]))
  }
  check(by, is_vector, name, study$call)
  unname(by[match_cells(names(by), length(by), found, name, study$call)[study$kept]])
}

# A factor without unused levels. A cell whose label is missing or empty is `NA`.
cell_labels <- function(study, by, name, most = max_domains) {
  values <- cell_values(study, by, name)
  used <- if (is.factor(values)) {
    levels(values)[tabulate(values, nlevels(values)) > 0]
  } else {
    sort(unique(values), method = "radix")
  }
  used <- used[!is.na(used) & as.character(used) != ""]
  if (length(used) == 0 || length(used) > most) {
    cli::cli_abort(c(
      "{.arg {name}} has {big(length(used))} different values among the cells; it needs 1 to {big(most)}.",
      i = "Name a column of labels, and check {.arg assay}."
    ), call = study$call)
  }
  codes <- if (is.factor(values)) match(levels(values), used)[values] else match(values, used)
  if (anyNA(codes)) {
    note(study$args$verbose, "Leaving out {big(sum(is.na(codes)))} of the cells, which have no {.arg {name}}.")
  }
  structure(codes, levels = make.unique(as.character(used)), class = "factor")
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

# `droplevels()` goes through text, which is slow for millions of cells.
drop_unused <- function(groups) {
  used <- tabulate(groups, nlevels(groups)) > 0
  structure(cumsum(used)[groups], levels = levels(groups)[used], class = "factor")
}

# The checked `counts`, whether they are `logged`, and each row's unique name (`genes`) and symbol (`symbols`).
cell_expression <- function(study, shared.only = TRUE) {
  verbose <- study$args$verbose
  found <- study$found
  if (found$logged) note(verbose, "Using the values as they are, since their name says that they are logged.")
  counts <- read_counts(found$counts, study$kept, verbose, study$call)
  if (is.null(rownames(counts))) rownames(counts) <- paste0("row", seq_len(nrow(counts)))
  if (shared.only) counts <- shared_panel(counts, cell_samples(study), verbose, study$call)
  names <- rownames(counts)
  table <- gene_table(study$object, found$assay)
  column <- grep("^((gene|feature|hgnc|mgi)[._]?(symbols?|names?)|symbols?)$", names(table), ignore.case = TRUE)[1]
  symbols <- if (is.na(column)) names else as.character(table[[column]])[match(names, rownames(table))]
  symbols <- ifelse(is.na(symbols) | symbols == "", names, symbols)
  list(counts = counts, logged = found$logged, genes = make.unique(names), symbols = symbols)
}

# What the core reads: `cells` and `genes` index the counts.
core_selection <- function(expression, cells, genes) {
  c(expression[c("counts", "logged")], list(cells = cells, genes = genes))
}

# The rows that `features` names, by row name or else by symbol.
find_genes <- function(features, expression, name, call) {
  check(features, rule("gene names", function(x) is.character(x) && length(x) > 0), name, call)
  rows <- match(features, expression$genes)
  rows[is.na(rows)] <- match(features[is.na(rows)], expression$symbols)
  if (anyNA(rows)) {
    cli::cli_abort(c(
      "{sum(is.na(rows))} of {.arg {name}} {?is/are} not among the genes (first: {.val {features[is.na(rows)][1]}}).",
      i = "Use the object's row names or symbols, and leave out control probes."
    ), call = call)
  }
  unique(rows)
}

tested_genes <- function(features, expression, call) {
  if (is.null(features)) seq_along(expression$genes) else find_genes(features, expression, "features", call)
}

# Adds the `gene` of each row, and its `symbol` where the object has other names.
name_genes <- function(table, rows, expression) {
  table$gene <- expression$genes[rows]
  if (!identical(expression$symbols, rownames(expression$counts))) table$symbol <- expression$symbols[rows]
  table
}

as_level <- function(codes, like) structure(as.integer(codes), levels = levels(like), class = "factor")

# Cells x groups, with a 1 for each cell's group.
membership <- function(codes, groups) {
  cells <- which(!is.na(codes))
  Matrix::sparseMatrix(cells, as.integer(codes)[cells], x = 1, dims = c(length(codes), groups))
}
