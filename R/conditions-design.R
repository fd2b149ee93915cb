# The design of a study: which cells belong to which patient and condition, and what is adjusted for.

replicate_columns <- "^(patient|donor|subject|individual|animal|mouse)([._ ]?(id|name))?$"
control_names <- "^(control|ctrl|ctl|healthy|normal|wt|wild.?type|untreated|sham|vehicle|baseline|naive|pre|before)$"

# A unit is one patient in one condition. Gives each cell's `unit`, and a table of the `units` with their `replicate`,
# their `condition` (the reference is its first level), their `block`, and a matrix of their `covariates`.
read_study <- function(dataset, condition.by, replicate.by, reference, covariates, pair.by, context) {
  call <- context$call
  condition <- reference_first(cell_labels(dataset, condition.by, "condition.by", context, most = 100), reference, call)
  replicate <- read_replicates(dataset, replicate.by, context)
  key <- as.integer(condition) * as.numeric(nlevels(replicate)) + as.integer(replicate)
  unit <- groups_of(key)
  first <- match(seq_len(nlevels(unit)), as.integer(unit))
  units <- data.frame(replicate = replicate[first], condition = condition[first], block = replicate[first])
  per_unit <- function(values, name) unit_values(values, unit, first, name, call)
  if (!is.null(pair.by)) {
    units$block <- groups_of(per_unit(cell_values(pair.by, dataset$lookup, "pair.by", call), "pair.by"))
  }
  adjusted <- read_covariates(dataset, covariates, call)
  columns <- Map(function(values, name) indicator_columns(per_unit(values, name)), adjusted, names(adjusted))
  units$covariates <- do.call(cbind, c(list(matrix(0, nrow(units), 0)), unname(columns)))
  check_replication(units, context)
  list(unit = unit, units = units)
}

reference_first <- function(condition, reference, call) {
  names <- levels(condition)
  if (length(names) < 2) {
    cli::cli_abort(c(
      "{.arg condition.by} has only one condition, {.val {names}}.",
      i = "Name a column that tells two or more apart."
    ), call = call)
  }
  check(reference, optional(one_of(names)), call = call)
  # "Non-diabetic" is a control, unless another is: "Non-small cell" beside "Normal" is not.
  controls <- lapply(c(control_names, "^non[^a-z]"), grep, names, ignore.case = TRUE, value = TRUE)
  reference <- reference %||% c(unlist(controls), names)[1]
  ordered <- union(reference, names)
  new_factor(match(names, ordered)[condition], ordered)
}

# Two sections of one patient would pass for two patients, so a column of patients goes before the samples.
read_replicates <- function(dataset, replicate.by, context) {
  if (is.null(replicate.by)) {
    replicate.by <- grep(replicate_columns, names(dataset$lookup$metadata), ignore.case = TRUE, value = TRUE)[1]
    if (is.na(replicate.by)) {
      say(context, "Taking each sample as a patient of its own; see {.arg replicate.by}.")
      return(dataset$sample)
    }
    say(context, "Taking {.field {replicate.by}} as the replicates; see {.arg replicate.by}.")
  }
  cell_labels(dataset, replicate.by, "replicate.by", context)
}

# A named list with a value for each cell.
read_covariates <- function(dataset, covariates, call) {
  is_valid <- function(x) is.list(x) && rlang::is_named(x) || is.character(x) && !anyNA(x)
  check(covariates, optional(rule("column names, a data frame", is_valid)), call = call)
  if (is.character(covariates)) names(covariates) <- covariates
  lapply(covariates, cell_values, dataset$lookup, "covariates", call)
}

# `first` is the first cell of each unit.
unit_values <- function(values, unit, first, name, call) {
  own <- values[first]
  is_used <- !is.na(unit)
  if (anyNA(values[is_used]) || any(is.infinite(own)) || any(values[is_used] != own[unit[is_used]])) {
    cli::cli_abort(c(
      "{.field {name}} must have one value for each patient in each condition, but it varies or is missing.",
      i = "Use a trait of the patient, and leave out the patients that lack it."
    ), call = call)
  }
  own
}

indicator_columns <- function(values) {
  if (is.numeric(values)) {
    return(matrix(values - mean(values)))
  }
  groups <- groups_of(values)
  as.matrix(membership(groups, nlevels(groups)))
}

# For units of the reference and of one other condition. The last column marks that condition. `NULL` if the units
# cannot show its effect.
design_matrix <- function(units) {
  is_treated <- as.integer(units$condition) > 1
  if (min(sum(is_treated), sum(!is_treated)) < 2) {
    return(NULL)
  }
  others <- cbind(1, units$covariates, if (anyDuplicated(units$block)) indicator_columns(units$block))
  independent <- qr(others)
  design <- cbind(others[, independent$pivot[seq_len(independent$rank)], drop = FALSE], is_treated)
  if (qr(design)$rank == ncol(design) && nrow(design) > ncol(design)) unname(design)
}

check_replication <- function(units, context) {
  conditions <- levels(units$condition)
  sizes <- tabulate(units$condition, length(conditions))
  if (min(sizes) < 2) {
    cli::cli_abort(
      c(
        "Too few replicates: {.val {conditions[which.min(sizes)]}} has {min(sizes)}, and each needs at least 2.",
        i = "Cells are not replicates. Name the patients as {.arg replicate.by}, or leave this condition out."
      ),
      call = context$call
    )
  }
  for (condition in conditions[-1]) {
    compared <- units[units$condition %in% c(conditions[1], condition), ]
    if (is.null(design_matrix(compared))) {
      cli::cli_abort(c(
        "Too few replicates are left to compare {.val {condition}} with {.val {conditions[1]}}.",
        i = "The covariates or the pairs account for the condition, or use up the patients.",
        i = "Adjust for less. A comparison within patients needs at least 2 that have both conditions."
      ), call = context$call)
    }
  }
  ending <- if (anyDuplicated(units$block)) ", within pairs." else "."
  text <- "Comparing {.val {conditions[-1]}} with {.val {conditions[1]}} over {nrow(units)} replicates"
  say(context, paste0(text, ending))
}
