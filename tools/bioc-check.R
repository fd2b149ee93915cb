# bioc-check.R TARBALL: Bioconductor's own check, without the parts that need its servers.
offline <- c("no-check-CRAN", "no-check-bioc-help", "no-check-deprecated", "no-check-dependencies")
found <- do.call(
  BiocCheck::BiocCheck,
  c(commandArgs(trailingOnly = TRUE), as.list(stats::setNames(rep(TRUE, 4), offline)))
)
quit(status = as.integer(length(found$error) > 0))
