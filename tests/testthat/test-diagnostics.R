two <- small_tissue(as = "list", n.samples = 2)
cohort_fit <- function(counts = two$counts, ...) quick_matrix(counts, two$coords, sample.by = two$sample, ...)

test_that("what is assumed is kept with the fit, whether or not it is shown", {
  counts <- rbind(two$counts, `Blank-1{x}` = 1)
  expect_silent(quiet <- cohort_fit(counts))
  shown <- said(loud <- cohort_fit(counts, verbose = TRUE))
  found <- GetDiagnostics(quiet)
  expect_identical(found, GetDiagnostics(loud))
  expect_named(found, c("step", "sample", "level", "code", "message"))
  expect_identical(unique(found$step), c("input", "features", "integration", "training", "psm", "domains"))
  probes <- found$message[found$code == "control_probes"]
  expect_identical(probes, 'Leaving out 1 control probe (first: "Blank-1{x}").')
  expect_match(shown, probes, fixed = TRUE)
  expect_identical(found$sample[found$code == "batch_aligned"], levels(two$sample))
  expect_identical(found$message[found$code == "genes_used"], "Used 100 of 100 genes, as 50 principal components.")
})

test_that("each part of separate fits has its own", {
  found <- GetDiagnostics(cohort_fit(joint = FALSE))
  for (code in c("genes_used", "trained", "root")) {
    expect_identical(found$sample[found$code == code], levels(two$sample))
  }
})

test_that("a doubt is a classed warning in a quiet call, and goes with the domains that it is about", {
  unlike <- two$counts
  unlike[, 201:400] <- small_tissue(as = "list", n.samples = 2, seed = 1)$counts[100:1, 201:400]
  expect_no_warning(cohort_fit(n.domains = 4))
  warning <- expect_warning(fit <- cohort_fit(unlike, n.domains = 4), class = "spaceflow_domains_mirror_batches")
  expect_s3_class(warning, "spaceflow_warning")
  doubts <- function(fit) subset(GetDiagnostics(fit), level == "warning")$step
  expect_identical(doubts(fit), "domains")
  expect_warning(fit <- FindDomains(fit, 5, cluster.name = "fine", verbose = FALSE), "one batch each")
  expect_identical(doubts(fit), c("domains", "domains (fine)"))
  expect_identical(doubts(FindDomains(fit, 1, verbose = FALSE)), "domains (fine)")
})

test_that("containers keep the same diagnostics", {
  for (container in c("Seurat", "SpatialExperiment")) {
    skip_if_not_installed(container)
    object <- quick(small_tissue(as = container, n.samples = 2))
    expect_true(all(c("samples_assumed", codes_of(cohort_fit())) %in% codes_of(suppressWarnings(object[, 1:300]))))
  }
  expect_error(GetDiagnostics(tissue$counts), "no fit")
})
