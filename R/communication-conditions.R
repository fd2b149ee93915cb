# Signalling in several conditions or patients, with one set of pairs and on one scale.

# The largest logged value of the database's genes, in any cell.
common_scale <- function(dataset, database) max(logged_rows(dataset, database$rows)@x, .Machine$double.xmin)

# The scores of some `pairs` among some `cells`, without a test.
untested_scores <- function(dataset, database, pairs, cells, groups, routes, test, context) {
  test[c("n.permutations", "max.p", "overexpressed.only", "allows_for_depth")] <- list(0, 1, FALSE, FALSE)
  score_stratum(dataset, database, pairs, cells, groups, routes, test, context)$signals
}

# A signal that is just significant in one condition and just not in another would look like a difference. So each of
# the
# `signals` gets a row in every condition, with that condition's score and with one p-value for them all.
in_every_condition <- function(signals, strata, routes, conditions, score) {
  region <- as.integer(strata$table[["within"]] %||% rep(1L, nrow(strata$table)))
  signals <- take_rows(signals, order(signals$pval))
  signals$region <- region[signals$stratum]
  keys <- c("source", "target", "pair")
  found <- take_rows(signals, which(!duplicated(row_keys(signals, c("region", keys)))))
  found$pval <- pmin(1, conditions * found$pval)
  bind_rows(like = signals[names(signals) != "region"], lapply(unique(routes$stratum), function(stratum) {
    own <- routes[routes$stratum == stratum & routes$has_cells, ]
    is_possible <- row_keys(found, keys[1:2]) %in% row_keys(own, keys[1:2])
    rows <- take_rows(found, which(found$region == region[stratum] & is_possible))
    scores <- score(stratum, sort(unique(rows$pair)))
    scored <- match(row_keys(rows, keys), row_keys(scores, keys))
    rows$stratum <- rep(stratum, nrow(rows))
    rows$prob <- replace(scores$prob[scored], is.na(scored), 0)
    rows$reach <- scores$reach[scored]
    rows
  }))
}

# A signal is compared if it is seen in this share of the patients that have both its groups.
min_signalling_share <- 0.25

# A rare gene is missed more often in a shallow patient. So the `rows` of deeper patients are thinned, as if they had
# been sequenced like the shallowest condition. Values with fractions are no molecules, and stay.
at_equal_depth <- function(dataset, rows, study) {
  totals <- dataset[["cell_totals"]] %||% unname(Matrix::colSums(dataset$counts))
  depths <- as.vector(tapply(totals, study$unit, mean))
  kept <- pmin(1, min(tapply(depths, study$units$condition, stats::median)) / depths, na.rm = TRUE)[study$unit]
  kept[is.na(kept)] <- 1
  counts <- dataset$counts
  entries <- which((seq_len(nrow(counts)) %in% rows)[counts@i + 1L])
  if (are_whole(counts@x[entries])) {
    # Multiples of the golden ratio stand in for random numbers, so that no seed is needed.
    draws <- (seq_along(entries) * 0.6180339887498949) %% 1
    counts@x[entries] <- stats::qbinom(draws, counts@x[entries], kept[findInterval(entries - 1, counts@p)])
    dataset[c("counts", "depths")] <- list(counts, kept * (dataset$depths %||% totals))
  }
  dataset
}

# The measure of `TestConditions()`. It takes the plain mean, which sees the rarest genes.
measure_signalling <- function(dataset, database, groups, study, limits, context) {
  routes <- find_routes(dataset, groups, list(of_cell = study$unit), limits, context)
  dataset <- at_equal_depth(dataset, database$rows, study)
  count <- nlevels(groups)
  pairs <- seq_len(nrow(database$pairs))
  routes$route <- (routes$source - 1L) * count + routes$target
  used <- sort(unique(routes$route[routes$open]))
  check_score_count(length(pairs), length(used) * nlevels(study$unit), context)
  rows_of <- function(route, pair) (match(route, used) - 1L) * length(pairs) + pair
  test <- list(average = "mean", scale = common_scale(dataset, database), seed = 0)
  cells <- split(which(!is.na(groups)), study$unit[!is.na(groups)])
  scores <- matrix(NA_real_, length(used) * length(pairs), nlevels(study$unit))
  for (unit in unique(routes$stratum)) {
    own <- routes[routes$stratum == unit & routes$has_cells & routes$route %in% used, ]
    measured <- unlist(lapply(pairs_by_panel(dataset, database, pairs, cells[[unit]]), `[[`, "pairs"))
    scores[rows_of(rep(own$route, each = length(measured)), measured), unit] <- 0
    signals <- untested_scores(dataset, database, pairs, cells[[unit]], groups, own[own$open, ], test, context)
    scores[rows_of((signals$source - 1L) * count + signals$target, signals$pair), unit] <- signals$prob
  }
  seen <- rowSums(scores > 0, na.rm = TRUE)
  kept <- which(seen >= pmax(2, min_signalling_share * rowSums(!is.na(scores))))
  scores <- scores[kept, , drop = FALSE]
  route <- (kept - 1L) %/% length(pairs) + 1L
  ends <- list(
    source = as_level((used - 1L) %/% count + 1L, groups),
    target = as_level((used - 1L) %% count + 1L, groups)
  )
  pair <- take_rows(database$pairs, (kept - 1L) %% length(pairs) + 1L)
  # A tenth of the usual score, so that a patient without the signal is low and not infinitely so.
  logged <- log2(scores + 0.1 * rowMeans(scores, na.rm = TRUE))
  list(
    rows = data.frame(
      group = new_factor(route, make.unique(paste(ends$source, "->", ends$target))), feature = pair$interaction_name,
      take_rows(ends, route), pathway_name = pair$pathway_name
    ),
    values = scores, title = "Signalling score", tests = function(units) linear_tests(logged, study$units, units)
  )
}
