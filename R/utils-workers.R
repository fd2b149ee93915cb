# Work on each section of a cohort, here or on the workers of the user's `future::plan()`.

# Gives `step(section, context, ...)` for each of `sections`, which list cells of the dataset. What the steps log comes
# back to `context`, under the names of the sections.
over_sections <- function(dataset, sections, step, context, ...) {
  task_for <- function(index) {
    list(
      step = step, section = dataset_section(dataset, sections[[index]]), arguments = list(...),
      name = if (length(sections) > 1) names(sections)[index], threads = context$threads
    )
  }
  # Setting a plan loads future, so without it the plan is the sequential one.
  if (is.null(names(sections)) || !isNamespaceLoaded("future") || inherits(future::plan(), "sequential")) {
    outcome_of <- function(index) run_task(task_for(index), context$verbose, context$call)
  } else {
    futures <- lapply(seq_along(sections), function(index) start_on_worker(task_for(index)))
    outcome_of <- function(index) future::value(futures[[index]])
  }
  outcomes <- lapply(seq_along(sections), function(index) {
    rlang::try_fetch(outcome_of(index), error = function(error) {
      if (length(sections) == 1) {
        return(rlang::zap())
      }
      cli::cli_abort("In {.val {names(sections)[index]}}:", parent = error, call = context$call)
    })
  })
  entries <- unlist(lapply(outcomes, `[[`, "entries"), recursive = FALSE)
  if (length(entries) > 0) add_to_log(context, bind_rows(entries))
  stats::setNames(lapply(outcomes, `[[`, "value"), names(sections))
}

run_task <- function(task, verbose, call) {
  context <- override(new_context(task$threads, verbose, call), list(announces = FALSE))
  context$sample <- task$name %||% NA_character_
  value <- rlang::exec(task$step, task$section, context, !!!task$arguments)
  list(value = value, entries = context$log$entries)
}

start_on_worker <- function(task) {
  # A section is meant to travel, however large it is.
  rlang::local_options(future.globals.maxSize = Inf)
  counts <- task$section$counts
  matrices <- if (inherits(counts, "spaceflow_layers")) counts$parts else list(counts)
  packages <- setdiff(
    c("SpaceFlowR", unlist(lapply(matrices, function(own) attr(class(own), "package")))),
    ".GlobalEnv"
  )
  task$run <- run_on_worker
  future::future(task$run(task), globals = list(task = task), packages = packages, seed = NULL)
}

# A worker keeps to the cores that it was given.
run_on_worker <- function(task) {
  task$threads <- task$threads %||% unname(future::availableCores())
  run_task(task, verbose = FALSE, call = NULL)
}

# What the core needs of some cells of a dataset.
dataset_section <- function(dataset, cells) {
  if (length(cells) == length(dataset$sample)) {
    return(dataset[intersect(c("counts", "scale", "coords", "sample", "batch", "condition"), names(dataset))])
  }
  list(
    counts = dataset$counts[, cells, drop = FALSE], scale = dataset$scale,
    coords = dataset$coords[cells, , drop = FALSE],
    sample = drop_unused(dataset$sample[cells]), batch = drop_unused(dataset$batch[cells]),
    condition = dataset[["condition"]][cells]
  )
}

# Puts the sections' per-cell `results`, each a list of vectors and matrices, back in the dataset's order.
join_cells <- function(results, sections) {
  if (length(results) == 1) {
    return(results[[1]])
  }
  rows <- order(unlist(sections, use.names = FALSE))
  lapply(stats::setNames(nm = names(results[[1]])), function(name) {
    values <- unname(lapply(results, `[[`, name))
    if (is.matrix(values[[1]])) do.call(rbind, values)[rows, , drop = FALSE] else unlist(values)[rows]
  })
}
