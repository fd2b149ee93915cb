# run.R SHARED PYTHON PAGE: measures the package beside its peers, and rewrites the tables of PAGE and of the
# pages named like it.
# The environment variable ONLY picks tables by name. Linux only, since memory is read from /proc.
library(SpaceFlowR)
here <- function(file) system.file("benchmarks", file, package = "SpaceFlowR")
source(here("sections.R"))
source(here("simulations.R"))
paths <- stats::setNames(as.list(commandArgs(trailingOnly = TRUE)), c("shared", "python", "page"))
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
in_trixie <- function(...) {
  command <- paste("tools/install.sh build/library-trixie && Rscript", paste(shQuote(c(...)), collapse = " "))
  stopifnot(system2("env", shQuote(c("-u", "LD_LIBRARY_PATH", "tools/in-trixie.sh", command))) == 0)
}

figure <- function(x, unit = "") paste0(format(signif(x, 3), big.mark = ",", scientific = FALSE, trim = TRUE), unit)

decimals <- function(x, digits = 3) sprintf("%.*f", digits, x)

measures <- function(...) data.frame(Measure = names(c(...)), Value = unname(c(...)))

for (file in c("accuracy.R", "speed.R", "cohorts.R", "papers.R", "biology.R")) source(here(file))
tables <- c(accuracy_tables, speed_tables, cohort_tables, paper_tables, biology_tables)

markdown <- function(table) {
  line <- function(cells) paste("|", paste(trimws(cells), collapse = " | "), "|")
  c(line(names(table)), line(rep("---", ncol(table))), apply(table, 1, line))
}

only <- scan(text = Sys.getenv("ONLY"), what = "", quiet = TRUE)
for (name in if (length(only) > 0) match.arg(only, names(tables), several.ok = TRUE) else names(tables)) {
  lines <- markdown(tables[[name]]())
  writeLines(c(name, lines, ""))
  for (path in Sys.glob(sub("[.]md$", "*.md", paths$page))) {
    page <- readLines(path)
    marks <- match(sprintf(c("<!-- %s -->", "<!-- /%s -->"), name), page)
    if (!anyNA(marks)) writeLines(c(page[seq_len(marks[1])], lines, page[marks[2]:length(page)]), path)
  }
}
