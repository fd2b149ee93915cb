# What the core is told of the batches, and what the diagnostics say of their correction.

# For each batch, the number of its condition, or 0 if it holds several. What varies within a batch is not corrected.
batch_conditions <- function(dataset) {
  if (!is.null(dataset[["condition"]])) {
    is_present <- cross_counts(dataset$batch, dataset$condition) > 0
    own <- ifelse(rowSums(is_present) == 1, max.col(is_present, "first"), NA)
    match(own, sort(unique(own)), nomatch = 0L)
  }
}

record_integration <- function(context, integration, batch, is_prediction = FALSE) {
  if (is.null(integration) || (nlevels(batch) == 1 && !is_prediction)) {
    return(invisible())
  }
  family <- vapply(integration$corrections, `[[`, 0, "family")
  trust <- vapply(integration$corrections, `[[`, 0, "trust")
  code <- ifelse(trust < 1, "batch_not_aligned", "batch_aligned")
  text <- ifelse(
    trust < 1,
    sprintf("A shift explains this batch poorly, so %.0f%% of the best one was taken.", 100 * trust),
    ifelse(family == 0 & !is_prediction, "The reference for the other batches.", "Shifted onto the reference.")
  )
  if (!is.null(integration$programmes)) {
    code[] <- "batch_on_programmes"
    text[] <- "The batches differ by more than a shift, so this one was compared along the programmes that they share."
  }
  relatives <- tabulate(family + 1)[family + 1] - 1
  text <- ifelse(relatives > 0, paste(text, "It is treated as one with", relatives, "more that it matches."), text)
  if (all(family == 0) && !is_prediction) {
    code[] <- "no_batch_effect"
    text[] <- "Matches the other batches as it is, and was not corrected."
  }
  record_finding(
    context,
    code,
    text,
    if (nlevels(batch) > 1 || is.na(context$sample)) levels(batch) else context$sample
  )
  if (!is.null(integration$conditions) && any(family > 0)) record_conditions(context, integration$conditions$kept)
}

record_conditions <- function(context, kept) {
  record_finding(context, "conditions_kept", paste(
    if (kept == 0) {
      "As wholes, the conditions differ no more than their replicates do, so every batch was corrected in full."
    } else {
      sprintf("Kept %.0f%% of what the conditions differ by as wholes.", 100 * kept)
    },
    "Differences in a part of the tissue are always kept."
  ))
}

# A batch holds a domain if it has this share of the domain's cells that its size would give it.
min_holding <- 0.2

# Says which batches hold each domain, and warns if the domains only tell the batches apart.
judge_sharing <- function(domains, batches, context) {
  if (nlevels(batches) == 1) {
    return(invisible())
  }
  cells <- cross_counts(domains, batches)
  holds <- cells >= min_holding * outer(rowSums(cells), colSums(cells)) / sum(cells) & cells > 0
  holders <- apply(holds, 1, function(is_held) {
    if (all(is_held)) "every batch" else toString(levels(batches)[is_held], width = 300)
  })
  record_finding(context, "domain_holders", paste0("Domain ", levels(domains), " is held by ", holders, "."))
  if (mirrors_batches(cells, holds)) {
    doubt(context, "domains_mirror_batches", paste(
      "Most domains lie in one batch each, or in one set of batches, so they and their markers may only tell the",
      "batches apart. {.code joint = FALSE} finds the structure within each sample."
    ))
  }
}

# Both matrices are domains x batches. Sections of one patient may share domains that mirror the patient, so the
# batches are also judged by whether they fall into sets that have no domain in common. A set of nearly all is no such.
mirrors_batches <- function(cells, holds) {
  is_private <- rowSums(holds) == 1
  closed_share <- function(domain) {
    batches <- holds[domain, ]
    own <- rowSums(holds[, !batches, drop = FALSE]) == 0
    if (sum(cells[, batches]) > 0.8 * sum(cells)) 0 else sum(cells[own, batches]) / sum(cells[, batches])
  }
  is_closed <- vapply(seq_len(nrow(cells)), closed_share, 0) > 0.9
  sum(cells[is_private | is_closed, ]) > 0.7 * sum(cells)
}
