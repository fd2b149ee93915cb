# measure.R REQUEST RESULT: times one fit in a fresh process, with the peak memory above the loaded object.
# The request names the function, its arguments, and a section.
library(SpaceFlowR)
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))
paths <- commandArgs(trailingOnly = TRUE)
request <- readRDS(paths[1])

section <- if (dir.exists(request$data)) read_section(request$data) else readRDS(request$data)
arguments <- request$arguments
if ("n.domains" %in% names(arguments)) section["n.domains"] <- arguments["n.domains"]
arguments$n.domains <- NULL
run <- function() do.call(fit_section, c(list(section, match.fun(request$run)), arguments))

if (is.null(request$interrupt.after)) {
  cost <- cost_of(run())
  fit <- cost$value
  result <- c(cost[-1], epochs = length(fit$loss), epoch.ms = 1000 * fit$training.seconds / length(fit$loss))
} else {
  system(sprintf("(sleep %f; kill -INT %d)", request$interrupt.after, Sys.getpid()), wait = FALSE)
  seconds <- system.time(tryCatch(repeat run(), interrupt = identity), gcFirst = FALSE)[["elapsed"]]
  result <- list(delay = seconds - request$interrupt.after)
}
saveRDS(result, paths[2])
