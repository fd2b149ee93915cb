#' Compare conditions, with patients as the replicates
#'
#' Tests whether each domain's or cell type's share, its expression, its neighbours or its signalling differs between
#' conditions such as disease and control. The cells of one patient are not independent, so every patient counts once in
#' each condition, however many cells or sections it gave.
#'
#' Each condition is compared with the `reference`. If a patient occurs in both, as with a tumour and its margin, the
#' comparison is made within patients.
#'
#' | `what` | Measured in each patient | Test | `effect` |
#' |---|---|---|---|
#' | `"proportions"` | The group's share of the cells | Linear model of the log odds | log2 change in the odds |
#' | `"expression"` | The group's summed counts of a gene | edgeR's quasi-likelihood test, or limma | log2 fold change |
#' | `"contacts"` | Two groups' contacts over those by chance | Linear model of the log | log2 change in that ratio |
#' | `"signalling"` | A pair's score from one group to another | Linear model of the log | log2 change in the score |
#'
#' Shares add up to one, so when a large group shrinks, the others seem to grow.
#'
#' Contacts are those of [FindContacts()]. A group that merely grows changes either its number of contacts or their
#' ratio to chance, so both must change, and the larger p-value counts.
#'
#' Signals are those of [FindCommunication()] with `average = "mean"`. Every measured pair is scored in every patient,
#' on one scale, after deeply sequenced patients have been thinned to the depth of the shallowest condition.
#'
#' @inheritParams FindCommunication
#' @inheritParams FindDomainMarkers
#' @param condition.by Name of a column, or a vector with a value per cell: the conditions. Cells without one are left
#'   out.
#' @param what String: what to compare. See the table below.
#' @param replicate.by The same for the independent units, usually patients or animals. `NULL` takes a column named
#'   like `patient`, `donor`, `subject`, `individual`, `animal` or `mouse` if there is one, and otherwise the samples.
#' @param reference String: the condition that the others are compared with. `NULL` takes one that is named like a
#'   control, such as `"healthy"` or `"WT"`, and otherwise the first.
#' @param covariates Character vector of columns to adjust for, such as age or sex; or a data frame with a row per
#'   cell; or `NULL`. Each must have one value for a patient in a condition.
#' @param pair.by Name of a column, a vector with a value per cell, or `NULL`: matched sets of different patients, such
#'   as littermates. The comparison is made within them.
#' @param test String, for expression: `"edgeR"` or `"limma"`. Both need the Bioconductor package edgeR.
#' @param min.cells Whole number. Except for shares, a patient counts for a group only with this many cells in it.
#' @returns A data frame with a row for each test, by condition and then strongest first:
#'
#' | Column | Meaning |
#' |---|---|
#' | `group`, `feature` | The domain or cell type, and `"proportion"`, the gene or the neighbouring group |
#' | | For signalling: `"source -> target"` and the pair, which `source`, `target` and `pathway_name` follow |
#' | `effect` | Positive where `condition` has more than `reference` |
#' | `p_val`, `p_val_adj` | The p-value, and Benjamini and Hochberg's adjustment over the rows of its `condition` |
#' | `condition`, `reference` | The two conditions |
#' | `n.condition`, `n.reference` | The patients on each side |
#'
#' Its attribute `replicates` holds each patient's `values`, which [PlotConditions()] draws.
#' @references Chen et al. (2025). edgeR v4. Law et al. (2014). voom.
#' @seealso [PlotConditions()], [EnrichGO()], and [SummariseDomains()] for a model of your own.
#' @examples
#' study <- SimulateTissue(n.cells = 1800, n.genes = 100, n.domains = 3, n.samples = 6, as = "list")
#' condition <- ifelse(as.integer(study$sample) > 3, "disease", "control")
#' # In the disease, most of the third domain has become the second.
#' domain <- replace(study$truth, condition == "disease" & study$truth == 3 & runif(1800) < 0.7, 2)
#' shares <- TestConditions(study$counts, condition, replicate.by = study$sample, group.by = domain)
#' shares
#' PlotConditions(study$counts, shares)
#' @export
TestConditions <- function(object, condition.by, what = "proportions", ..., replicate.by = NULL, group.by = NULL,
                           reference = NULL, covariates = NULL, pair.by = NULL, features = NULL,
                           test = c("edgeR", "limma"), min.cells = 10, db = NULL, range = NULL, orthologues = NULL,
                           counts = NULL, coords = NULL, sample.by = NULL, assay = NULL, layer = NULL,
                           values = "auto", reduction = NULL, threads = NULL, verbose = TRUE) {
  rlang::check_required(condition.by)
  rlang::check_dots_empty()
  if (identical(what, "signaling")) what <- "signalling"
  check(range, optional(positive_number()))
  check(what, one_of(names(condition_needs)))
  test <- choose_one(test, c("edgeR", "limma"))
  check(min.cells, whole_number(1))
  if (what != "expression") check(features, rule('NULL unless `what` is "expression"', is.null))
  context <- new_context(threads, verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, condition_needs[[what]], context, fit,
    counts = counts, coords = coords, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  group.by <- group.by %||% default_column(fit, "domain", "group.by", call)
  groups <- switch(what,
    contacts = compared_groups(dataset, group.by, context),
    signalling = compared_groups(dataset, group.by, context, most = max_signalling_groups),
    cell_labels(dataset, group.by, "group.by", context)
  )
  study <- read_study(dataset, condition.by, replicate.by, reference, covariates, pair.by, context)
  groups[is.na(study$unit)] <- NA
  measure <- switch(what,
    proportions = measure_shares(groups, study),
    expression = measure_expression(select_genes(dataset, features, context), groups, study, test, min.cells, call),
    contacts = measure_contacts(dataset, groups, study, min.cells, context),
    signalling = {
      dataset <- select_genes(dataset, NULL, context)
      database <- match_database(read_database(db, protein.only = TRUE, context), dataset, orthologues, context)
      limits <- list(min.cells = min.cells - 1, min.contacts = 3, range = range)
      measure_signalling(only_genes(dataset, database$rows, call), database, groups, study, limits, context)
    }
  )
  result <- compare_conditions(measure, study, context)
  replicates <- c(measure[c("rows", "values", "title")], list(units = study$units[c("replicate", "condition")]))
  structure(
    result,
    what = what, replicates = replicates, grouping = grouping_of(object, call, group.by = group.by),
    tested = if (what == "expression") split(result$feature, comparison_names(result$group, result$condition))
  )
}

# A level for each group, or for each group and condition where several were compared with the reference.
comparison_names <- function(group, condition) {
  if (nlevels(as.factor(condition)) > 2) interaction(group, condition, sep = ", ", drop = TRUE) else group
}

condition_needs <- list(
  proportions = "samples", expression = c("counts", "samples"), contacts = c("coords", "samples"),
  signalling = c("counts", "coords", "samples")
)

# A measure has `rows` (a group and a feature each), their `values` in every unit under a `title`, and a function that
# `tests` them among some units. That gives a table of `row`, `effect`, `p_val`, `n.condition` and `n.reference`.
compare_conditions <- function(measure, study, context) {
  conditions <- study$units$condition
  tables <- lapply(seq_len(nlevels(conditions))[-1], function(condition) {
    tests <- measure$tests(which(as.integer(conditions) %in% c(1, condition)))
    tests <- take_rows(tests, order(tests$p_val, -abs(tests$effect)))
    data.frame(
      take_rows(measure$rows, tests$row), tests[c("effect", "p_val")],
      p_val_adj = stats::p.adjust(tests$p_val, "BH"), condition = as_level(rep(condition, nrow(tests)), conditions),
      reference = as_level(rep(1, nrow(tests)), conditions), tests[c("n.condition", "n.reference")]
    )
  })
  result <- unname_rows(do.call(rbind, tables))
  if (nrow(result) == 0) {
    cli::cli_abort(c(
      "Too few replicates: nothing was measured in at least two patients of each condition.",
      i = "Lower {.arg min.cells}, or merge small groups."
    ), call = context$call)
  }
  untested <- setdiff(measure$groups, result$group)
  if (length(untested) > 0) say(context, "Not testing {.val {untested}}, which too few replicates have enough of.")
  result
}

measure_shares <- function(groups, study) {
  cells <- cross_counts(groups, study$unit)
  sizes <- colSums(cells)
  shares <- sweep(cells, 2, sizes, "/")
  # One floor for all patients, since a floor of its own would set a small sample apart.
  floor <- 0.5 * mean(1 / sizes[sizes > 0])
  odds <- log2((shares + floor) / (1 - shares + floor))
  odds[rowSums(cells) == 0, ] <- NA
  list(
    rows = data.frame(group = as_level(seq_len(nlevels(groups)), groups), feature = "proportion"),
    groups = levels(groups), values = shares, title = "Share of cells",
    tests = function(units) linear_tests(odds, study$units, units)
  )
}

no_tests <- function() {
  data.frame(row = integer(), effect = numeric(), p_val = numeric(), n.condition = integer(), n.reference = integer())
}

tests_of <- function(rows, effect, p, design) {
  treated <- as.integer(sum(design[, ncol(design)]))
  data.frame(row = rows, effect = effect, p_val = p, n.condition = treated, n.reference = nrow(design) - treated)
}

# Least squares and a t-test for each row of `values`, among the `compared` units in which it is not `NA`.
linear_tests <- function(values, units, compared) {
  is_known <- !is.na(values[, compared, drop = FALSE])
  patterns <- do.call(paste0, as.data.frame(is_known + 0L))
  bind_rows(like = no_tests(), lapply(split(seq_along(patterns), patterns), function(rows) {
    known <- compared[is_known[rows[1], ]]
    design <- design_matrix(units[known, ])
    if (is.null(design)) {
      return(NULL)
    }
    fitted <- qr(design)
    responses <- t(values[rows, known, drop = FALSE])
    freedom <- nrow(design) - ncol(design)
    effect <- qr.coef(fitted, responses)[ncol(design), ]
    error <- sqrt(colSums(qr.resid(fitted, responses)^2) / freedom) / abs(qr.R(fitted)[ncol(design), ncol(design)])
    # What is the same in every patient leaves only rounding, in both the effect and its error.
    effect[abs(effect) < 1e-10] <- 0
    tests_of(rows, unname(effect), unname(2 * stats::pt(-abs(effect) / pmax(error, 1e-10), freedom)), design)
  }))
}
