points <- read.csv(test_path("fixtures", "paga-points.csv"))
xyz <- as.matrix(points[1:3])
paga_of <- function(group.by = points$group, ...) {
  FindPAGA(matrix(1, 1, length(group.by)), group.by, n.neighbors = 15, ..., threads = 2, verbose = FALSE)
}

test_that("connectivities and the tree match scanpy", {
  expected <- read.csv(test_path("fixtures", "paga-scanpy.csv"))
  found <- paga_of(embedding = xyz)
  found <- found[order(found$from, found$to), ]
  expect_identical(lapply(found[c("from", "to")], as.integer), as.list(expected[c("from", "to")]))
  expect_equal(found$connectivity, expected$connectivity, tolerance = 1e-9)
  expect_identical(found$in.tree, expected$in.tree)
})

test_that("without a fit, neighbours are by position within each sample, in any unit", {
  alone <- paga_of(embedding = xyz)
  expect_identical(paga_of(coords = xyz * 1e3 + 1e9), alone)
  twice <- paga_of(rep(points$group, 2), coords = rbind(xyz, xyz), sample.by = rep(1:2, each = nrow(xyz)))
  expect_identical(twice$edges, 2 * alone$edges)
  expect_equal(twice$connectivity, alone$connectivity)
  expect_identical(nrow(paga_of(coords = xyz, sample.by = points$group)), 0L)
  expect_error(paga_of(), "coords")
  expect_error(paga_of(embedding = replace(xyz, 1, NA)), "finite")
})

test_that("a fit's embedding is the default", {
  expected <- FindPAGA(tissue$counts, reference$domain, embedding = reference$embedding, threads = 2)
  expect_equal(FindPAGA(reference, threads = 2), expected, ignore_attr = "grouping", tolerance = 1e-3)
})
