# Work on each section of a cohort, here or on the workers of the user's `future::plan()`.

# Gives `step(section, plan, threads, verbose, call)` for each of `sections`, which list rows of the tissue.
over_sections <- function(tissue, sections, step, plan, threads, verbose, call) {
  # Setting a plan loads future, so without it the plan is the sequential one.
  is_local <- !isNamespaceLoaded("future") || inherits(future::plan(), "sequential")
  naming_section <- function(name, result) {
    rlang::try_fetch(result, error = function(error) {
      if (length(sections) == 1) rlang::zap() else cli::cli_abort("In {.val {name}}:", parent = error, call = call)
    })
  }
  if (is_local) {
    return(Map(function(name, rows) {
      naming_section(name, step(tissue_section(tissue, rows), plan, threads, verbose, call))
    }, names(sections), sections))
  }
  # A section is meant to travel, however large it is.
  rlang::local_options(future.globals.maxSize = Inf)
  futures <- lapply(sections, function(rows) {
    task <- list(step = step, section = tissue_section(tissue, rows), plan = plan, threads = threads, run = on_worker)
    packages <- c("SpaceFlowR", attr(class(tissue$counts), "package"))
    future::future(task$run(task), globals = list(task = task), packages = setdiff(packages, ".GlobalEnv"), seed = NULL)
  })
  Map(function(name, started) naming_section(name, future::value(started)), names(sections), futures)
}

# A worker keeps to the cores that it was given.
on_worker <- function(task) {
  task$step(task$section, task$plan, task$threads %||% unname(future::availableCores()), FALSE, NULL)
}

# What the core needs of some rows of the tissue.
tissue_section <- function(tissue, rows) {
  if (length(rows) == length(tissue$cells)) {
    return(tissue)
  }
  c(tissue[c("logged", "genes")], list(
    counts = tissue$counts[, rows, drop = FALSE], coords = tissue$coords[rows, , drop = FALSE],
    sample = drop_unused(tissue$sample[rows]), batch = drop_unused(tissue$batch[rows])
  ))
}

# Puts the sections' per-cell `parts`, each a list of vectors and matrices, back in the tissue's order.
join_cells <- function(parts, sections) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  rows <- order(unlist(sections, use.names = FALSE))
  lapply(stats::setNames(nm = names(parts[[1]])), function(name) {
    values <- unname(lapply(parts, `[[`, name))
    if (is.matrix(values[[1]])) do.call(rbind, values)[rows, , drop = FALSE] else unlist(values)[rows]
  })
}

# Separate fits as one, whose record is the largest section's and lists them all.
join_sections <- function(trained, sections) {
  records <- lapply(trained, `[[`, "record")
  list(
    cells = join_cells(lapply(trained, `[[`, "cells"), sections),
    record = c(records[[which.max(lengths(sections))]], list(sections = records))
  )
}
