# `tools/make_contacts_fixture.py` writes these.
cells <- read.csv(test_path("fixtures", "squidpy-cells.csv"))
contacts_of <- function(group.by = cells$group, coords = cells[c("x", "y")], ...) {
  FindContacts(tissue$counts, group.by, coords = coords, ..., threads = 2, verbose = FALSE)
}

test_that("counts and z-scores are squidpy's, on the same graph", {
  expected <- read.csv(test_path("fixtures", "squidpy-contacts.csv"))
  found <- contacts_of(sample.by = cells$sample, radius = 1.5)
  expect_equal(found$observed, expected$count)
  expect_equal(found$z, expected$z, tolerance = 0.02)
})

test_that("shuffled labels are seldom significant, even rare ones", {
  withr::local_seed(1)
  labels <- rep(1:6, c(250, 100, 36, 8, 4, 2))
  p <- replicate(100, contacts_of(sample(labels))$p_val)
  expect_lt(mean(p < 0.05), 0.06)
  expect_lt(mean(p < 0.005), 0.008)
  expect_gt(mean(p < 0.05), 0.01)
})

test_that("types that only share a sample or a domain are no neighbours within it", {
  withr::local_seed(1)
  side <- cells$x > 7.5
  types <- paste0(ifelse(side, "right", "left"), sample(2, 400, replace = TRUE))
  between <- function(found) found[found$from == "left1" & found$to == "left2", ]
  expect_lt(between(contacts_of(types))$p_val, 1e-6)
  for (found in list(contacts_of(types, within = side), contacts_of(types, sample.by = side))) {
    expect_gt(between(found)$p_val, 0.05)
  }
  expect_identical(nrow(contacts_of(types, within = side)), 8L)
})

test_that("three dimensions work, and one group or an unknown column is an error", {
  found <- contacts_of(cells$x > 7, coords = cbind(cells[c("x", "y")], z = rev(cells$y)))
  expect_identical(sign(found$effect), c(1, -1, -1, 1))
  expect_error(contacts_of(rep("a", 400)), "only one group")
  expect_error(contacts_of("type"), "pass the values")
  expect_error(contacts_of(graph = "knn", radius = 2), "radius")
})

test_that("the plots show the effects, and the shares", {
  found <- contacts_of()
  expect_identical(nrow(layer_of(PlotContacts(found), "GeomPoint")), sum(found$p_val_adj <= 0.05))
  bars <- PlotComposition(tissue$counts, cells$group, cells$sample)$data
  expect_equal(bars$share, as.vector(proportions(table(cells$group, cells$sample), 2)))
  withr::local_pdf(NULL)
  plots <- list(
    PlotContacts(contacts_of(within = cells$sample), value = "z"),
    PlotComposition(reference, split.by = cells$sample)
  )
  for (plot in plots) expect_silent(print(plot))
})
