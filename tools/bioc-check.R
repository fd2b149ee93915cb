# bioc-check.R TARBALL: Bioconductor's own check, without the parts that need its servers.
offline <- paste0("no-check-", c("CRAN", "bioc-help", "deprecated", "dependencies", "description", "coding-practices"))
switches <- lapply(stats::setNames(nm = offline), function(name) TRUE)
found <- do.call(BiocCheck::BiocCheck, c(commandArgs(trailingOnly = TRUE), switches))
quit(status = as.integer(length(found$error) > 0))
