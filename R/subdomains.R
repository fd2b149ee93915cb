#' Divide one domain into sub-domains
#'
#' Learns the genes, their components and the network anew from one domain, so that differences which the whole tissue
#' drowned out come to light. The cells around the domain still count as neighbours. The parts of domain `3` are named
#' `3.1`, `3.2` and so on, by size, and can be divided in turn. The other domains, the embedding and the pSM stay as
#' they are.
#'
#' A domain without spatial structure of its own is left whole, with a warning, unless `n.domains` is given.
#'
#' @inheritParams FindDomainMarkers
#' @inheritParams FindDomains
#' @param object The result of [RunSpaceFlow()], [RunStDGCC()] or [PredictDomains()].
#' @param domain String or number: the domain to divide.
#' @param n.domains Whole number of sub-domains, or `NULL` to choose it from the data.
#' @param ... Named [settings] of the method. They default to the fit's.
#' @param group.by String: the `cluster.name` of the domains that `domain` is one of. `NULL` takes the fit's own.
#' @param cluster.name String: the column to write. `NULL` replaces the domains that were divided.
#' @returns The object, with the sub-domains in place of `domain`. Their confidence is their own times their parent's.
#' @seealso [PlotDomainTree()]. [RenameDomains()] merges the parts again.
#' @examples
#' tissue <- SimulateTissue(n.cells = 900, n.genes = 200, n.domains = 4, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 2, threads = 2)
#' largest <- names(which.max(table(fit$domain)))
#' fit <- FindSubdomains(fit, largest, counts = tissue$counts, threads = 2)
#' table(fit$domain, tissue$truth)
#' PlotDomainTree(fit)
#' @export
FindSubdomains <- function(object, domain, n.domains = NULL, ..., group.by = NULL, cluster.name = NULL, counts = NULL,
                           assay = NULL, layer = NULL, values = "auto", reduction = NULL, seed = NULL, threads = NULL,
                           verbose = TRUE) {
  rlang::check_required(domain)
  context <- new_context(threads, verbose)
  call <- context$call
  check(n.domains, optional(whole_number(2, max_domains)))
  check(cluster.name, optional(string()))
  check(seed, optional(any_seed()))
  fit <- read_fit(object, reduction, call, group.by)
  source <- clustering_column(fit, group.by, call)
  column <- cluster.name %||% source
  check_cluster_name(object, fit, column, call)
  parent <- list(
    clustering = fit$record$clusterings[[source]], labels = as.factor(read_column(object, fit, source, call)),
    confidence = read_column(object, fit, confidence_column(fit$columns, source), call)
  )
  if (is.atomic(domain)) domain <- as.character(domain)
  check(domain, one_of(levels(drop_unused(parent$labels))))
  rows <- which(parent$labels == domain)

  model <- fit$record$model
  positions <- require_positions(fit, call)
  settings <- override(recipe_settings(model$method, model$recipe), model$settings)
  settings <- apply_settings(settings, list(...), names(recipe_settings(model$method, model$recipe)), call)
  network <- recipe_network(model$method, model$recipe)
  settings <- reconcile_settings(settings, ...names(), network, 2 + !is.null(positions[["z"]]), context)
  settings <- ask_for_domains(settings, n.domains, NULL, list(...), list(rows), call)
  settings$seed <- seed %||% settings$seed
  dataset <- read_dataset(object, "counts", context, fit, counts, assay = assay, layer = layer, values = values)

  context <- about(context, clustering_step(fit, column))
  parts <- find_subdomains(domain_section(dataset, fit, rows, context), network, settings, domain, context)
  fit <- add_subdomains(fit, column, parent, domain, rows, parts, context)
  write_fit(object, fit, "FindSubdomains", list(domain = domain, n.domains = n.domains, cluster.name = column), call)
}

# The fitted samples that hold the `rows` of the embedding, as a dataset in which those cells are `inside`.
domain_section <- function(dataset, fit, rows, context) {
  positions <- fit$positions
  around <- which(positions$sample %in% positions$sample[rows])
  cells <- match_unique(fit$cells, dataset$cells)[around]
  if (anyNA(cells)) {
    cli::cli_abort(c("The counts lack some of the fit's cells.", i = "Check {.arg assay}."), call = context$call)
  }
  positions <- take_rows(positions, around)
  if (!identical(cells, seq_along(dataset$cells))) dataset$counts <- dataset$counts[, cells, drop = FALSE]
  if (!is.null(dataset$layers)) dataset$layers$of_cell <- dataset$layers$of_cell[cells]
  section <- override(dataset, list(
    cells = fit$cells[around], coords = cbind(positions$x, positions$y, positions$z), inside = match(rows, around),
    sample = drop_unused(positions$sample), batch = drop_unused(fitted_batches(positions))
  ))
  keep_shared_panel(section, context)
}

# What `name_domains()` gives for the cells `inside` the section.
find_subdomains <- function(section, network, settings, domain, context) {
  is_inside <- seq_along(section$cells) %in% section$inside
  unlogged <- new_context(context$threads, context$verbose, context$call)
  trained <- train_part(section, unlogged, network, settings, list(cells = is_inside), "auto")
  record <- record_parts(list(trained$part), 1, list(settings = settings))
  fit <- new_fit(section, trained$cells, record, "subdomains", NULL)
  settings$cluster.method <- domain_method(settings)
  analysis <- analyse(fit, list(section$inside), settings, wants_domains = TRUE, roots = NULL, context)[[1]]
  parts <- name_domains(analysis$domains, NULL, NULL)
  judge_domains(parts, settings, section$batch[section$inside], context)
  if (lacks_structure(trained$part)) {
    doubt(context, "no_structure", paste(
      "Found no spatial structure within {.val {domain}}.",
      if (length(parts$names) == 1) "It is left whole." else "Its parts are arbitrary."
    ))
  }
  parts
}

# `parent` has the `clustering` that is divided, with its `labels` and `confidence`.
add_subdomains <- function(fit, column, parent, domain, rows, parts, context) {
  clustering <- parent$clustering
  labels <- parent$labels
  if (length(parts$names) > 1) {
    taken <- unique(c(names(clustering$names), clustering$names, levels(labels)))
    names <- utils::tail(make.unique(c(taken, paste0(domain, ".", parts$names)), sep = "_"), length(parts$names))
    in_place <- append(setdiff(levels(labels), domain), names, match(domain, levels(labels)) - 1)
    codes <- match(levels(labels), in_place)[labels]
    labels <- new_factor(replace(codes, rows, match(names, in_place)[parts$labels]), in_place)
    parent$confidence[rows] <- parent$confidence[rows] * parts$confidence
    is_divided <- clustering$names == domain
    parts$tree$labels <- names
    split <- list(name = domain, parents = names(clustering$names)[is_divided], tree = parts$tree)
    clustering$splits <- c(clustering$splits, list(split))
    clustering$names <- c(clustering$names[!is_divided], stats::setNames(nm = names))
    clustering$id <- rlang::hash(labels)
    note(context, "subdomains", "Divided {.val {domain}} into {length(names)} sub-domains.")
  }
  clustering$diagnostics <- bind_rows(list(clustering$diagnostics, logged_diagnostics(context, context$step)))
  add_clustering(fit, column, clustering, labels, parent$confidence)
}
