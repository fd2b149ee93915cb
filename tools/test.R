# test.R [FOLDER] [--no-skips]: runs R tests on the installed package. With --no-skips, a skipped test fails.
folder <- c(setdiff(commandArgs(trailingOnly = TRUE), "--no-skips"), "tests/testthat")[1]
results <- as.data.frame(testthat::test_dir(
  folder,
  package = "SpaceFlowR", load_package = "installed", reporter = "summary", stop_on_failure = FALSE
))
failed <- results$failed > 0 | results$error | results$warning > 0
if ("--no-skips" %in% commandArgs()) failed <- failed | results$skipped
skipped <- results$skipped & !failed
cat(sprintf("R test result: %d passed; %d failed; %d skipped\n", sum(!failed & !skipped), sum(failed), sum(skipped)))
quit(status = as.integer(any(failed)))
