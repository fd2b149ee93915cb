# bioc-check.R TARBALL: Bioconductor's own check, without the parts that need its servers.
offline <- paste0("no-check-", c("CRAN", "bioc-help", "deprecated", "dependencies", "description"))
# Of the coding practices, this one alone asks for the list of packages, and it has no switch.
utils::assignInNamespace("checkSingleColon", function(...) NULL, "BiocCheck")
switches <- lapply(stats::setNames(nm = offline), function(name) TRUE)
found <- do.call(BiocCheck::BiocCheck, c(commandArgs(trailingOnly = TRUE), switches))
quit(status = as.integer(length(found$error) > 0))
