test_that("coordinates are matched by name, and may be text", {
  expect_same_fit(quick_matrix(coords = as.data.frame(tissue$coords)[400:1, ]))
  expect_same_fit(quick_matrix(coords = rbind(extra = c(-1e4, 0), tissue$coords)))
  expect_same_fit(quick_matrix(coords = unname(tissue$coords)))
  text <- data.frame(x = factor(tissue$coords[, 1]), y = as.character(tissue$coords[, 2]), row.names = NULL)
  expect_same_fit(quick_matrix(coords = text))
  expect_same_fit(quick_matrix(coords = cbind(tissue$coords, z = 7)))
})

test_that("unit and origin do not change the result", {
  for (layout in c("grid", "scattered")) {
    made <- small_tissue(as = "list", layout = layout)
    coords <- made$coords
    expected <- quick_matrix(made$counts, coords)
    for (changed in list(coords * 1e-6, coords * 7.3, coords + 1e7)) {
      expect_identical(quick_matrix(made$counts, changed)[c("domain", "psm")], expected[c("domain", "psm")])
    }
  }
})

test_that("Visium array indices give the six true neighbours", {
  indices <- cbind(array_row = round(tissue$coords[, 2] / 50 / sqrt(3)), array_col = tissue$coords[, 1] / 50)
  expect_same_fit(
    quick_matrix(coords = indices, graph = "radius", k = 6), quick_matrix(graph = "radius", radius = 110)
  )
})

test_that("three coordinates give a three-dimensional graph", {
  solid <- cbind(tissue$coords, z = rep(c(0, 5000), 200))
  expect_match(said(fit <- quick_matrix(coords = solid, recipe = "paper", verbose = TRUE)), "knn graph")
  expect_false(identical(fit$loss, quick_matrix(graph = "knn", recipe = "paper")$loss))
  expect_false(identical(quick_matrix(coords = solid)$loss, reference$loss))
  expect_error(quick_matrix(coords = solid, graph = "alpha"), "two coordinates")
})

test_that("awkward geometry gives a finite result for every cell", {
  cell <- 1:400
  layouts <- list(
    duplicates = tissue$coords[(cell + 1) %/% 2, ], grid = cbind(cell %% 20, cell %/% 20), line = cbind(cell, 2 * cell),
    pieces = tissue$coords + 1e4 * (cell > 200), isolated = tissue$coords * ifelse(cell > 397, cell - 390, 1)
  )
  for (coords in layouts) {
    for (run in list(RunSpaceFlow, RunStDGCC)) {
      fit <- suppressWarnings(classes = "spaceflow_warning", {
        quick_matrix(coords = unname(coords), n.domains = 3, run = run, epochs = 3, needs.structure = FALSE)
      })
      expect_true(all(is.finite(fit$psm)) && !anyNA(fit$domain))
    }
  }
  cores <- quick_matrix(sample.by = rep(c("large", "core", "single"), c(383, 16, 1)))
  expect_true(all(is.finite(cores$psm)))
  crowded <- suppressWarnings(quick_matrix(sample.by = rep(1:25, each = 16), k = 30), classes = "spaceflow_warning")
  expect_identical(crowded$mean.neighbors, 15)
})

test_that("bad coordinates and samples are refused with their cause", {
  expect_error(quick_matrix(coords = NULL), "no spatial coordinates")
  expect_error(quick_matrix(coords = `[<-`(tissue$coords, 5, 1, NA)), '1 of 400 cells \\(first: "cell5"')
  expect_error(quick_matrix(coords = tissue$coords[-(1:12), ]), "12 of 400 cells")
  expect_error(quick_matrix(coords = unname(tissue$coords)[-1, ]), "399 cells")
  expect_error(quick_matrix(coords = `rownames<-`(tissue$coords, paste0("spot", 1:400))), "match no cell")
  expect_error(quick_matrix(coords = tissue$coords[, 1, drop = FALSE]), "two or three")
  expect_error(quick_matrix(coords = tissue$coords * 0), "same coordinates")
  expect_error(quick_matrix(coords = c("x", "y")), "no metadata")
  expect_error(quick_matrix(sample.by = c(NA, rep("a", 399))), "`sample.by` is missing")
  expect_error(quick_matrix(batch.by = 1:3), "`batch.by` is for 3 cells")
})

test_that("a column of cell names is used to match, and is no coordinate", {
  expect_same_fit(quick_matrix(coords = data.frame(tissue$coords, cell = rownames(tissue$coords))[400:1, ]))
  numbered <- `colnames<-`(tissue$counts, sprintf("%d", 1e5L * 1:400))
  expect_same_fit(quick_matrix(numbered, data.frame(cell_id = 1e5 * 1:400, unname(tissue$coords))[400:1, ]))
  expect_error(quick_matrix(coords = data.frame(tissue$coords, region = "a")), '"region" holds no numbers')
})

test_that("leftover row numbers are not taken for cell names", {
  table <- data.frame(rbind(0, unname(tissue$coords)))[-1, ]
  expect_same_fit(quick_matrix(coords = table))
  expect_error(quick_matrix(`colnames<-`(tissue$counts, 401:2), table), "row numbers or cell names")
  expect_error(quick_matrix(`colnames<-`(tissue$counts, 1001:1400), table), "match no cell")
})
