# Every benchmark table, as a function, and what they share. Sourcing this runs none.
here <- function(file) system.file("benchmarks", file, package = "SpaceFlowR")
source(here("sections.R"))
source(here("simulations.R"))
paths <- stats::setNames(as.list(commandArgs(trailingOnly = TRUE)[1:3]), c("shared", "python", "page"))
folder <- function(...) file.path(paths$shared, "data", ...)
visium <- folder("dlpfc", "151673")
xenium <- folder("xenium_pancreas", "pancreas")

# `data` is a section's folder, or a file that `saveRDS()` wrote one to.
measure <- function(run, data, ..., interrupt.after = NULL) {
  files <- c(tempfile(), tempfile())
  request <- list(run = run, data = data, interrupt.after = interrupt.after)
  saveRDS(c(request, list(arguments = list(device = "cpu", ...))), files[1])
  # A background job inherits an ignored Ctrl-C.
  command <- c("--default-signal=INT", file.path(R.home("bin"), "Rscript"), here("measure.R"), files)
  stopifnot(system2("env", shQuote(command)) == 0)
  readRDS(files[2])
}

# The last line that a script prints, as JSON.
python <- function(...) {
  # R's library path would hand Python the wrong BLAS.
  command <- c("-u", "LD_LIBRARY_PATH", paths$python, "-B", ...)
  jsonlite::fromJSON(utils::tail(system2("env", shQuote(command), stdout = TRUE, stderr = FALSE), 1))
}

peer <- function(name, data, epochs = NULL, ...) {
  python(file.path(paths$shared, "peers", "run_peer.py"), name, data, if (length(epochs)) "--epochs", epochs, ...)
}

# Runs R code where `make test-bioc` finds Bioconductor. Only the working folder is shared with it.
in_trixie <- function(..., variables = NULL) {
  command <- paste(c("tools/install.sh build/library-trixie &&", variables, "Rscript", shQuote(c(...))), collapse = " ")
  stopifnot(system2("env", shQuote(c("-u", "LD_LIBRARY_PATH", "tools/in-trixie.sh", command))) == 0)
}

figure <- function(x, unit = "") paste0(vapply(signif(x, 3), format, "", big.mark = ",", scientific = FALSE), unit)

decimals <- function(x, digits = 3) sprintf("%.*f", digits, x)

measures <- function(...) data.frame(Measure = names(c(...)), Value = unname(c(...)))

for (file in c("accuracy.R", "speed.R", "cohorts.R", "papers.R", "biology.R", "studies.R")) source(here(file))
tables <- c(accuracy_tables, speed_tables, cohort_tables, paper_tables, biology_tables, study_tables)
