# Lints every R file of the project, and fails on any finding.
lints <- lintr::lint_dir(".", exclusions = list("build"))
print(lints)
quit(status = as.integer(length(lints) > 0))
