# A disc, a ring and a bar in a 60 x 60 grid with a step of 10.
xy <- 10 * square(60)
from <- function(x, y) sqrt((xy[, 1] - x)^2 + (xy[, 2] - y)^2)
is_bar <- xy[, 2] %in% c(500, 510, 520) & abs(xy[, 1] - 305) < 150
label <- ifelse(from(150, 150) < 85 | abs(from(420, 200) - 85) < 30 | is_bar, "nest", "stroma")
blank <- matrix(1, 2, 3600)
patches_of <- function(group.by = label, coords = xy, ...) {
  FindPatches(blank, group.by, coords = coords, ..., threads = 2, verbose = FALSE)
}
distance_of <- function(to = "nest", group.by = label, coords = xy, ...) {
  as.vector(MeasureDistance(blank, to, group.by, coords = coords, ..., threads = 2, verbose = FALSE))
}

test_that("patches have the cells, areas and shapes that were planted", {
  found <- patches_of(groups = "nest")
  patches <- found$patches
  expect_identical(as.character(patches$patch), paste0("nest_", 1:3))
  expect_identical(as.vector(table(found$cells)), patches$n.cells)
  expect_identical(is.na(found$cells), label != "nest")
  expect_equal(patches$area, 100 * patches$n.cells, tolerance = 0.01)
  expect_equal(
    unlist(patches[2, c("x", "y", "diameter", "elongation")], use.names = FALSE),
    c(150, 150, 170, 1),
    tolerance = 0.02
  )
  expect_equal(patches$elongation[3], 10, tolerance = 0.02)
  expect_equal(patches$circularity, c(55 / 170, 1, 0.27), tolerance = 0.1)
  expect_identical(as.vector(tapply(found$outlines$ring, found$outlines$patch, max)), c(2L, 1L, 1L))
  # The stroma within the ring is a patch of its own, and the tissue's edge lies half a step out.
  expect_equal(sum(patches_of()$patches$area), 600^2, tolerance = 0.01)
  expect_identical(nrow(patches_of()$patches), 5L)
})

test_that("no patch crosses a gap, a sample or cells without a label", {
  halves <- xy[, 1] > 300
  count <- function(...) nrow(patches_of(...)$patches)
  expect_identical(count(rep("all", 3600)), 1L)
  expect_identical(count(rep("all", 3600), xy + cbind(30 * halves, 0)), 2L)
  expect_identical(count(rep("all", 3600), sample.by = halves), 2L)
  expect_identical(count(ifelse(xy[, 1] == 300, NA, "all")), 2L)
  expect_identical(dim(patches_of(min.cells = 4000)$patches), c(0L, 11L))
  expect_error(patches_of(groups = "nests"), 'closest is "nest"')
})

test_that("outlines are valid polygons that hold their own cells, whatever the positions", {
  skip_if_not_installed("sf")
  withr::local_seed(1)
  for (coords in list(xy, matrix(runif(7200)^2, 3600), matrix(sample(40, 7200, replace = TRUE), 3600))) {
    labels <- sample(3, 3600, replace = TRUE, prob = c(6, 2, 1))[match(
      paste(coords[, 1], coords[, 2]),
      paste(coords[, 1], coords[, 2])
    )]
    found <- suppressWarnings(patches_of(labels, coords), "spaceflow_sections_overlap")
    closed <- function(ring) as.matrix(ring[c(seq_len(nrow(ring)), 1), c("x", "y")])
    shapes <- sf::st_sfc(lapply(split(found$outlines, found$outlines$patch), function(own) {
      sf::st_polygon(unname(lapply(split(own, own$ring), closed)))
    }))
    expect_true(all(sf::st_is_valid(shapes)))
    expect_equal(sf::st_area(shapes), found$patches$area)
    inside <- sf::st_intersects(sf::st_cast(sf::st_sfc(sf::st_multipoint(coords + 0)), "POINT"), shapes)
    expect_identical(vapply(inside, `[`, 0L, 1), as.integer(found$cells))
  }
})

test_that("distances are those to the planted border, in the unit of the coordinates", {
  disc <- ifelse(from(300, 300) < 125, "nest", "stroma")
  expect_lt(max(abs(distance_of(group.by = disc) - (from(300, 300) - 125))), 6)
  expect_equal(distance_of(group.by = xy[, 1] < 205, to = TRUE), xy[, 1] - 205, tolerance = 1e-5)
  expect_equal(distance_of("stroma"), -distance_of(), tolerance = 1e-5)
  expect_equal(distance_of(coords = xy / 1000), distance_of() / 1000, tolerance = 1e-5)
})

test_that("a sample without the region gets NA, and no border at all is an error", {
  is_bare <- xy[, 2] > 560
  expect_identical(is.na(distance_of(sample.by = is_bare)), is_bare)
  expect_error(distance_of(c("nest", "stroma")), "no border")
  expect_error(distance_of("tumour"), "no group")
})

test_that("a ball in three dimensions has its size and its distances", {
  xyz <- unname(as.matrix(expand.grid(1:15, 1:15, 1:16)))
  radius <- sqrt(rowSums((xyz - 8)^2))
  ball <- patches_of(radius < 5.2, xyz, groups = TRUE)$patches
  expect_equal(c(ball$z, ball$diameter, ball$area), c(8, 10.4, NA), tolerance = 0.03)
  expect_gt(cor(distance_of(TRUE, radius < 5.2, xyz), radius), 0.99)
})

test_that("genes along a distance are plotted against a distance", {
  distance <- MeasureDistance(tissue$counts, 1, tissue$truth, coords = tissue$coords, threads = 2)
  expect_identical(PlotPSMGenes(tissue$counts, trends_of(psm = distance))$labels$x, "Distance to 1")
})
