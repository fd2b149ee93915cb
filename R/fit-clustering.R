# A clustering is the record of one column of domains. A fit keeps them by column, the latest last. Each has:
# - `id`, a hash of its labels as they were found, which tells it from another with the same numbers;
# - `settings`, as `FindDomains()` takes them;
# - `names`, the current name of each domain, named by its first one;
# - `evidence` for the number of domains, where that was chosen;
# - `trees`, an `hclust` of the domains of each part that has several, with their first names as labels;
# - `splits`, for each domain that was divided: its `name` then, its first names as `parents`, and the `tree` of its
#   sub-domains;
# - its `diagnostics`.

new_clustering <- function(id, names, settings = list(), evidence = NULL, trees = list(),
                           splits = list(), diagnostics = no_diagnostics()) {
  list(
    id = id, settings = settings, names = names, evidence = evidence, trees = trees, splits = splits,
    diagnostics = diagnostics
  )
}

add_clustering <- function(fit, column, clustering, labels, confidence) {
  earlier <- fit$record$clusterings
  fit$record$clusterings <- c(earlier[names(earlier) != column], stats::setNames(list(clustering), column))
  fit$results[c(column, confidence_column(fit$columns, column))] <- list(labels, confidence)
  fit
}

# The step that a clustering's diagnostics are filed under.
clustering_step <- function(fit, column) {
  if (column == fit$columns[["domain"]]) "domains" else paste0("domains (", column, ")")
}

# `own` is the fit's own columns.
confidence_column <- function(own, column) {
  ifelse(column == own[["domain"]], own[["confidence"]], sprintf("%s_confidence", column))
}

# The column of the clustering that the user means by `group.by`.
clustering_column <- function(fit, group.by, call) {
  check(group.by, optional(one_of(names(fit$record$clusterings))), call = call)
  group.by %||% fit$columns[["domain"]]
}

# The clusterings of all the object's fits, by column.
all_clusterings <- function(object, call) do.call(c, unname(lapply(read_records(object, call), `[[`, "clusterings")))

# An `hclust` from its `merge` matrix, in which domain `i` is `-i`.
domain_tree <- function(merge, height, labels) {
  leaves <- vector("list", nrow(merge))
  under <- function(node) if (node < 0) -node else leaves[[node]]
  for (branch in seq_along(leaves)) {
    sides <- lapply(merge[branch, ], under)
    # Lower numbers go to the left, so that domains along the pSM stay in order where the tree allows.
    sides_in_order <- order(vapply(sides, min, 0))
    merge[branch, ] <- merge[branch, sides_in_order]
    leaves[[branch]] <- unlist(sides[sides_in_order])
  }
  structure(
    list(merge = merge, height = height, order = leaves[[nrow(merge)]], labels = labels, method = "ward.D2"),
    class = "hclust"
  )
}
