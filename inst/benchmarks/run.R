# run.R SHARED PYTHON PAGE: measures the package beside its peers, and rewrites the tables of PAGE and of the
# pages named like it.
# The environment variable ONLY picks tables by name. Linux only, since memory is read from /proc.
library(SpaceFlowR)
source(system.file("benchmarks", "tables.R", package = "SpaceFlowR"))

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
