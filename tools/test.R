# Runs the R tests on the installed package. With --no-skips, a skipped test fails.
results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  package = "SpaceFlowR", load_package = "installed", reporter = "summary", stop_on_failure = FALSE
))
failed <- results$failed > 0 | results$error | results$warning > 0
if ("--no-skips" %in% commandArgs()) failed <- failed | results$skipped
skipped <- results$skipped & !failed
cat(sprintf("R test result: %d passed; %d failed; %d skipped\n", sum(!failed & !skipped), sum(failed), sum(skipped)))
quit(status = as.integer(any(failed)))
