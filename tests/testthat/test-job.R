test_that("a panic in Rust is an R error", {
  broken <- dataset_of(tissue$counts, coords = tissue$coords)
  broken$counts@i[1] <- 1000000L
  expect_error(test_groups(core_selection(broken, 1:400, 1L), tissue$truth, TRUE, new_context()), "Internal error")
  expect_same_fit(quick_matrix())
})

test_that("diverging training is an error", {
  expect_error(quick_matrix(learning.rate = 1e30), "learning.rate")
})

test_that("an interrupt stops training and leaves R usable", {
  skip_on_os("windows")
  skip_if(!nzchar(Sys.which("perl")))
  script <- withr::local_tempfile(lines = deparse(quote({
    tissue <- SpaceFlowR::SimulateTissue(400, 100, as = "list")
    fit <- function(...) SpaceFlowR::RunSpaceFlow(tissue$counts, coords = tissue$coords, verbose = FALSE, ...)
    cat(tryCatch(
      {
        system(sprintf("(sleep 0.5; kill -INT %d)", Sys.getpid()), wait = FALSE)
        class(fit(epochs = 1e5, patience = NULL))
      },
      interrupt = function(condition) "interrupted"
    ), length(fit(epochs = 3)$loss))
  })))
  # In its own process, with the signal switched back on: a background job inherits an ignored Ctrl-C.
  command <- c("-e", "$SIG{INT} = 'DEFAULT'; exec @ARGV", file.path(R.home("bin"), "Rscript"), script)
  expect_identical(system2("perl", shQuote(command), stdout = TRUE), "interrupted 3")
})

test_that("a forked process can fit after its parent has", {
  skip_on_os("windows")
  job <- parallel::mcparallel(quick_matrix())
  fit <- parallel::mccollect(job, wait = FALSE, timeout = 120)
  if (is.null(fit)) tools::pskill(job$pid, tools::SIGKILL)
  expect_same_fit(fit[[1]])
})

test_that("the progress bar counts epochs", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  shown <- said(local({
    show_progress(list(stage = "Training", done = 3, total = 10), TRUE, environment())
    cli::cli_progress_update(set = 4, force = TRUE)
  }))
  expect_match(shown, "Training.* 4 of at most 10")
})

test_that("the later steps work in mclapply() after the parent has run them", {
  skip_on_os("windows")
  steps <- function(...) list(FindDomains(reference, n.domains = 2, threads = 2, verbose = FALSE)$domain, markers_of())
  expected <- steps()
  expect_identical(parallel::mclapply(1:2, steps, mc.cores = 2), list(expected, expected))
})
