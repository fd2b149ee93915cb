#' Find domains again, without training
#'
#' Divides an earlier fit into more or fewer domains. It reuses the embedding, so it is a quick way to try several
#' numbers. The pSM is left as it is.
#'
#' @inheritParams RunSpaceFlow
#' @param object The result of [RunSpaceFlow()] or [RunStDGCC()]. If it has been subset, the cells that are left are
#'   clustered.
#' @param cluster.name String: the column to write, with the confidence in `<cluster.name>_confidence`. `NULL`
#'   replaces the fit's own domains. Other functions take that column as `group.by`.
#' @param ... Named [settings]: `cluster.method`, `domain.neighbors`, `n.pcs`, `n.starts`, `numbering`,
#'   `needs.structure` or `sample.size`. They default to the fit's.
#' @param reduction String: the `reduction.name` of the fit to use. `NULL` takes the latest.
#' @param seed Whole number. `NULL` takes the fit's.
#' @returns The object, with the new domains.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, threads = 2)
#' fit <- FindDomains(fit, n.domains = 5, threads = 2)
#' table(fit$domain)
#' @export
FindDomains <- function(object, n.domains = NULL, resolution = NULL, cluster.name = NULL, ...,
                        reduction = NULL, seed = NULL, threads = NULL, verbose = TRUE) {
  context <- new_context(threads, verbose)
  call <- context$call
  check(cluster.name, optional(string()))
  check(seed, optional(any_seed()))
  fit <- read_fit(object, reduction, call)
  column <- cluster.name %||% fit$columns[["domain"]]
  check_cluster_name(object, fit, column, call)
  settings <- apply_settings(fit$record$model$settings, list(...), domain_settings, call)
  settings$seed <- seed %||% settings$seed
  settings <- ask_for_domains(settings, n.domains, resolution, list(...), part_rows(fit, call), call)
  psm <- cell_table(object)[[fit$columns[["psm"]]]][fit$cells]
  fit <- find_domains(fit, settings, column, psm, context)
  params <- c(fit$record$clusterings[[column]]$settings, list(cluster.name = column))
  write_fit(object, fit, "FindDomains", params, call)
}

# Gives the fit with a new clustering in `column`. `psm` is the fit's, to number the domains by.
find_domains <- function(fit, settings, column, psm, context) {
  settings$cluster.method <- domain_method(settings)
  analyses <- analyse(fit, part_rows(fit, context$call), settings, wants_domains = TRUE, roots = NULL, context)
  add_domains(fit, analyses, settings, column, psm, context)
}

max_domains <- 1000

# A clustering may replace a named one, or the fit's own, and nothing else that a fit has written.
check_cluster_name <- function(object, fit, column, call) {
  written <- columns_by_fit(object, call)
  others_own <- unlist(lapply(setdiff(names(written), fit$name), own_columns, object = object))
  replaceable <- setdiff(names(all_clusterings(object, call)), others_own)
  if (column %in% replaceable) {
    return(invisible())
  }
  taken <- intersect(c(column, confidence_column(fit$columns, column)), c(unlist(written), reserved_names(object)))
  if (length(taken) > 0) {
    cli::cli_abort(c(
      "{.val {column}} would overwrite {.field {taken[1]}}, which is part of a fit.",
      i = "Change {.arg cluster.name}."
    ), call = call)
  }
}

# `parts` lists the cells of each part that is clustered on its own.
ask_for_domains <- function(settings, n.domains, resolution, given, parts, call) {
  check(n.domains, optional(whole_number(1, max_domains)), call = call)
  check(resolution, optional(positive_number()), call = call)
  if (!is.null(n.domains) && !is.null(resolution)) {
    cli::cli_abort("Give {.arg n.domains} or {.arg resolution}, not both.", call = call)
  }
  if (is.null(n.domains) && isTRUE(given$cluster.method %in% c("kmeans", "mixture"))) {
    cli::cli_abort("{.code cluster.method = \"{given$cluster.method}\"} needs {.arg n.domains}.", call = call)
  }
  if (!is.null(resolution) && identical(given$cluster.method, "consensus")) {
    cli::cli_abort(c("The consensus has no {.arg resolution}.", i = "Give {.arg n.domains} instead."), call = call)
  }
  parts <- parts[lengths(parts) > 0]
  cells <- min(lengths(parts))
  if (cells < max(n.domains, 2)) {
    where <- if (rlang::is_named(parts)) " in the sample {.val {names(parts)[which.min(lengths(parts))]}}"
    cli::cli_abort(c(
      paste0("Cannot find {big(max(n.domains, 2))} domains in only {cells} cell{?s}", where, "."),
      i = "Lower {.arg n.domains}, or fit more cells together."
    ), call = call)
  }
  override(settings, list(
    n.domains = n.domains, resolution = resolution %||% default_resolution, by.resolution = !is.null(resolution)
  ))
}

# The method that will find the domains that were asked for.
domain_method <- function(settings) {
  can_choose <- settings$cluster.method == "consensus" && !settings$by.resolution
  if (is.null(settings$n.domains) && !can_choose) "leiden" else settings$cluster.method
}

# `analyses` is from `analyse()`.
add_domains <- function(fit, analyses, settings, column, psm, context) {
  step <- clustering_step(fit, column)
  labels <- integer(length(fit$cells))
  confidence <- numeric(length(fit$cells))
  names <- character()
  parts <- Filter(Negate(is.null), analyses)
  for (index in seq_along(parts)) {
    rows <- parts[[index]]$rows
    part <- name_domains(parts[[index]]$domains, names(parts)[index], if (settings$numbering == "psm") psm[rows])
    labels[rows] <- part$labels + length(names)
    confidence[rows] <- part$confidence
    names <- c(names, part$names)
    own_context <- about(context, step, names(parts)[index])
    judge_domains(part, settings, fitted_batches(fit$positions)[rows], own_context)
    if (lacks_structure(fit$record$parts[[names(parts)[index] %||% 1]])) {
      is_one <- length(part$names) == 1
      doubt_structure(own_context, if (is_one) "There is one domain, and no pSM." else "The domains are arbitrary.")
    }
    parts[[index]] <- part
  }
  evidence <- do.call(rbind, unname(lapply(parts, `[[`, "evidence")))
  if (!is.null(evidence)) {
    note(
      about(context, step), "number_chosen",
      "Chose {length(names)} domain{?s} from the data; see {.fn PlotDomainNumber} and {.arg n.domains}."
    )
  }
  labels <- new_factor(labels, names)
  settings$resolution <- unlist(lapply(parts, `[[`, "resolution"))
  clustering <- new_clustering(
    id = rlang::hash(labels), names = stats::setNames(nm = names),
    settings = pick_settings(settings, c("n.domains", "resolution", domain_settings, "seed")),
    evidence = evidence, trees = lapply(parts, `[[`, "tree"), diagnostics = logged_diagnostics(context, step)
  )
  add_clustering(fit, column, clustering, labels, confidence)
}

# One part's domains, which the core numbers by size. They are numbered along any `psm`, and named after any `sample`.
name_domains <- function(domains, sample, psm) {
  count <- max(domains$labels)
  numbers <- seq_len(count)
  if (is.numeric(psm)) {
    numbers <- rank(as.vector(rowsum(psm, domains$labels)) / tabulate(domains$labels), ties.method = "first")
  }
  names <- paste0(sprintf("%s_", sample), seq_len(count))
  merge <- domains$merge
  merge[merge < 0] <- -numbers[-merge[merge < 0]]
  scores <- domains$evidence
  list(
    labels = numbers[domains$labels], confidence = domains$confidence, names = names, resolution = domains$resolution,
    tree = if (count > 1) domain_tree(merge, domains$height, names),
    evidence = if (!is.null(scores)) {
      tried <- seq_along(scores)
      data.frame(sample = sample %||% "all", n.domains = tried, score = scores, chosen = tried == count)
    }
  )
}

judge_domains <- function(part, settings, batches, context) {
  count <- length(part$names)
  if (isTRUE(count < settings$n.domains)) {
    doubt(
      context, "fewer_domains",
      "Found {count} domain{?s}, not {settings$n.domains}: the embedding has no more distinct groups."
    )
  }
  if (!is.null(batches)) judge_sharing(new_factor(part$labels, part$names), drop_unused(batches), context)
}
