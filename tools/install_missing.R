# install_missing.R LIBRARY PACKAGE...: installs from CRAN the packages that are absent or too old. Fails if any remain.
arguments <- commandArgs(trailingOnly = TRUE)
dir.create(arguments[1], showWarnings = FALSE, recursive = TRUE)
.libPaths(c(arguments[1], .libPaths()))

declared <- unlist(strsplit(read.dcf("DESCRIPTION", c("Depends", "Imports", "Suggests")), ",\\s*"))
minimum <- function(name) {
  entry <- declared[startsWith(declared, paste(name, "(>="))]
  if (length(entry) == 0) "0.0" else gsub(".*>= *|\\)", "", entry)
}
is_usable <- function(name) {
  nzchar(system.file(package = name)) && utils::packageVersion(name) >= minimum(name)
}
wanted <- c(arguments[-1], if ("Seurat" %in% arguments) "SeuratObject")
missing <- Filter(Negate(is_usable), wanted)
is_recent <- getRversion() >= minimum("R")
if (is_recent && length(missing) > 0) {
  if (identical(getOption("repos")[["CRAN"]], "@CRAN@")) utils::chooseCRANmirror(ind = 1, local.only = TRUE)
  try(utils::install.packages(missing, lib = arguments[1], Ncpus = parallel::detectCores()))
}
if (!is_recent || !all(vapply(wanted, is_usable, NA))) {
  message("This R is too old or cannot install its packages; using a conda-forge environment instead.")
  quit(status = 1)
}
