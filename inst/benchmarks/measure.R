# measure.R REQUEST RESULT: times one fit in a fresh process, with the peak memory above the loaded object.
# The request names the function, its arguments, the interface, and a section's folder.
library(SpaceFlowR)
source(system.file("benchmarks", "sections.R", package = "SpaceFlowR"))
paths <- commandArgs(trailingOnly = TRUE)
request <- readRDS(paths[1])

section <- read_section(request$data)
object <- switch(request$interface,
  matrix = section$counts,
  Seurat = {
    loadNamespace("Seurat")
    SeuratObject::CreateSeuratObject(section$counts)
  },
  SpatialExperiment = SpatialExperiment::SpatialExperiment(list(counts = section$counts))
)
run <- function(...) {
  match.fun(request$run)(object, coords = section$coords, n.domains = section$n.domains, verbose = FALSE, ...)
}

megabytes <- function(field) {
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}
invisible(gc())
# Resets the kernel's record of the peak.
writeLines("5", "/proc/self/clear_refs")
before <- megabytes("VmRSS")

if (is.null(request$interrupt.after)) {
  seconds <- system.time(fit <- do.call(run, as.list(request$arguments)))[["elapsed"]]
  result <- list(seconds = seconds, mb = megabytes("VmHWM") - before, total.mb = megabytes("VmHWM"))
  if (request$interface == "matrix") {
    result <- c(result, epochs = length(fit$loss), epoch.ms = 1000 * fit$training.seconds / length(fit$loss))
  }
} else {
  system(sprintf("(sleep %f; kill -INT %d)", request$interrupt.after, Sys.getpid()), wait = FALSE)
  seconds <- system.time(tryCatch(repeat do.call(run, as.list(request$arguments)), interrupt = identity))[["elapsed"]]
  result <- list(delay = seconds - request$interrupt.after)
}
saveRDS(result, paths[2])
