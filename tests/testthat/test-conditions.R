# Eight patients with two sections each. In the disease, half of the third domain has become the second.
study <- SimulateTissue(n.cells = 4800, n.genes = 100, n.domains = 3, n.samples = 16, as = "list")
patient <- paste0("p", (as.integer(study$sample) + 1) %/% 2)
state <- ifelse(patient %in% paste0("p", 1:4), "healthy", "disease")
domain <- withr::with_seed(1, {
  lost <- runif(8, 0, 0.2) + 0.5 * (1:8 > 4)
  replace(study$truth, study$truth == 3 & runif(4800) < lost[as.integer(factor(patient))], 2)
})
compare <- function(object = study$counts, condition.by = state, ..., replicate.by = patient, group.by = domain) {
  TestConditions(
    object,
    condition.by,
    ...,
    replicate.by = replicate.by,
    group.by = group.by,
    threads = 2,
    verbose = FALSE
  )
}
log_odds <- function(units, group = "3") {
  share <- proportions(table(units, domain), 1)[, group]
  floor <- 0.5 * mean(1 / table(units))
  log2((share + floor) / (1 - share + floor))
}

test_that("shares are tested over patients, as lm() does, against the condition named like a control", {
  found <- subset(compare(), group == 3)
  expect_identical(as.character(found$reference), "healthy")
  expect_identical(c(found$n.condition[1], found$n.reference[1]), c(4L, 4L))
  is_ill <- 1:8 > 4
  expected <- function(formula) unname(coef(summary(lm(formula)))["is_illTRUE", c(1, 4)])
  expect_equal(c(found$effect[1], found$p_val[1]), expected(log_odds(patient) ~ is_ill))
  age <- c(30, 41, 52, 38, 45, 60, 33, 49)
  adjusted <- subset(compare(covariates = data.frame(age = age[factor(patient)])), group == 3)
  expect_equal(c(adjusted$effect, adjusted$p_val), expected(log_odds(patient) ~ age + is_ill))
  expect_equal(compare(reference = "disease")$effect, -compare()$effect)
})

test_that("a patient in both conditions is compared with itself", {
  side <- ifelse(as.integer(study$sample) %% 2 == 0, "tumour", "normal")
  odds <- log_odds(study$sample)
  paired <- t.test(odds[c(FALSE, TRUE)], odds[c(TRUE, FALSE)], paired = TRUE)
  expect_equal(subset(compare(condition.by = side), group == 3)$p_val, paired$p.value)
})

test_that("too few replicates, and covariates that cannot be used, are errors with a remedy", {
  expect_error(compare(replicate.by = state), "Too few replicates")
  expect_error(compare(condition.by = rep("ill", 4800)), "only one condition")
  expect_error(compare(covariates = data.frame(site = state)), "account for the condition")
  expect_error(compare(covariates = data.frame(depth = Matrix::colSums(study$counts))), "one value for each patient")
  expect_error(compare(reference = "sham"), "healthy")
  expect_error(compare(what = "genes"), "proportions")
})

test_that("a column of patients goes before the sections", {
  skip_if_not_installed("SeuratObject")
  object <- bare_seurat(study$counts, meta.data = data.frame(
    section = study$sample, Patient_ID = patient, state, domain,
    row.names = colnames(study$counts)
  ))
  found <- compare(object, "state", replicate.by = NULL, group.by = "domain", sample.by = "section")
  expect_identical(found$p_val, compare()$p_val)
})

test_that("expression finds a planted gene in its domain, and little between made-up groups", {
  skip_if_not_installed("edgeR")
  withr::local_seed(1)
  # Patients differ in every gene, and the disease is sequenced three times as deeply.
  fold <- matrix(exp(rnorm(300 * 8, sd = 0.3)), 300)[, factor(patient)]
  fold[1, state == "disease" & domain == 2] <- 5 * fold[1, state == "disease" & domain == 2]
  counts <- draw_counts(ifelse(state == "disease", 900, 300), 300, fold)
  for (test in c("edgeR", "limma")) {
    found <- compare(counts, what = "expression", test = test)
    expect_identical(paste(found$group, found$feature)[1], "2 gene1")
    expect_equal(found$effect[1], log2(5), tolerance = 0.3)
    expect_lt(mean(found$p_val[-1] < 0.05), 0.08)
  }
  expect_identical(nrow(layer_of(PlotConditions(counts, found), "GeomPoint")), nrow(found))
  expect_identical(nrow(layer_of(PlotConditions(counts, found, features = "gene1"), "GeomPoint")), 24L)
  terms <- EnrichGO(found, list(planted = paste0("gene", 1:5)), max.p.adj = 1, verbose = FALSE)
  expect_identical(terms$genes[1], "gene1")
})

test_that("the plot has a point for each patient, at its share", {
  points <- layer_of(PlotConditions(study$counts, compare(), groups = 3), "GeomPoint")
  expect_equal(sort(points$y), sort(unname(proportions(table(patient, domain), 1)[, 3])))
  expect_error(PlotConditions(study$counts, compare(), groups = 9), "no group")
})

test_that("a disease of all of a section is kept if it is named", {
  two <- SimulateTissue(2400, 150, 3, "list", n.samples = 4)
  is_ill <- as.integer(two$sample) > 2
  counts <- two$counts
  counts[1:40, is_ill] <- 4 * counts[1:40, is_ill]
  fit <- function(...) quick_matrix(counts, two$coords, sample.by = two$sample, ...)
  expect_gt(CompareDomains(fit(n.domains = 3)$domain, two$truth)$ARI, 0.9)
  named <- suppressWarnings(fit(n.domains = 6, condition.by = is_ill), "spaceflow_domains_mirror_batches")
  expect_gt(CompareDomains(named$domain, paste(two$truth, is_ill))$ARI, 0.9)
  expect_true("conditions_kept" %in% codes_of(named))
})

test_that("contacts find a type that changes its neighbours, and not one that only grows common", {
  withr::local_seed(1)
  types <- sample(c("a", "b", "c"), 4800, replace = TRUE)
  common <- replace(types, state == "disease" & runif(4800) < 0.3, "a")
  by_contacts <- function(types) {
    compare(what = "contacts", group.by = types, coords = study$coords, sample.by = study$sample)
  }
  expect_gt(min(by_contacts(common)$p_val_adj), 0.05)
  gathered <- ifelse(state == "disease" & types != "c", ifelse(study$truth == 1, "a", "b"), types)
  apart <- subset(by_contacts(gathered), group == "a" & feature == "b")
  expect_true(apart$effect < -1 && apart$p_val_adj < 0.01)
})

test_that("signalling finds a planted pair, and none in a difference of depth", {
  withr::local_seed(1)
  fold <- matrix(exp(rnorm(80 * 8, sd = 0.2)), 80)[, factor(patient)]
  fold[1, state == "disease" & study$truth == 1] <- 8
  counts <- draw_counts(ifelse(state == "disease", 240, 60), 80, fold)
  found <- compare(
    counts,
    what = "signalling", db = simple_pairs, group.by = study$truth, coords = study$coords, sample.by = study$sample
  )
  is_planted <- found$feature == "gene1_gene41"
  expect_true(all(
    found$p_val[is_planted & found$source == 1] < 0.05 & found$effect[is_planted & found$source == 1] > 0
  ))
  expect_setequal(as.character(found$group[is_planted & found$source == 1]), c("1 -> 1", "1 -> 2"))
  expect_lt(mean(found$p_val[!is_planted] < 0.05), 0.1)
  expect_identical(nrow(layer_of(PlotConditions(counts, found, top.n = 2), "GeomPoint")), 16L)
})

test_that("a region that only grows changes no contact", {
  xy <- square(20)[rep(1:400, 8), ]
  unit <- rep(1:8, each = 400)
  is_tumour <- xy[, 1] + xy[, 2] / 10 < 4 + 5 * (unit > 4) + unit %% 3 / 2
  found <- compare(
    matrix(1, 2, 3200), unit > 4, "contacts",
    replicate.by = unit, group.by = is_tumour, coords = xy, sample.by = unit
  )
  expect_gt(min(found$p_val), 0.05)
})

test_that("rare subunits do not make shallow patients seem to signal less", {
  withr::local_seed(1)
  counts <- draw_counts(ifelse(state == "disease", 50, 300), 400, levels = rep(c(0.02, 1), c(300, 100)))
  complexes <- data.frame(ligand = paste0("gene", 1:100), receptor = paste0("gene", 101:200, "+gene", 201:300))
  counts[1:100, ] <- draw_counts(ifelse(state == "disease", 5, 30), 100)
  found <- compare(
    counts,
    what = "signalling", db = complexes, group.by = study$truth, coords = study$coords, sample.by = study$sample
  )
  expect_gt(nrow(found), 50)
  expect_equal(mean(found$effect < 0), 0.5, tolerance = 0.3)
})

test_that("the reference is the condition that is named like a control", {
  first <- function(...) levels(reference_first(factor(c(...)), NULL, NULL))[1]
  expect_identical(
    c(first("Normal", "Non-small cell"), first("Non-diabetic", "Diabetic"), first("pre", "post")),
    c("Normal", "Non-diabetic", "pre")
  )
})
