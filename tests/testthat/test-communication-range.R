# Upright bands of a 40 x 40 grid: the sender, a thin band, the receiver, and a far band that also has the receptor.
xy <- square(40)
band <- cut(xy[, 1], c(0, 10, 12, 26, 40), c("sender", "between", "near", "far"))
counts <- withr::with_seed(1, {
  plant <- function(is_on) rbinom(1600, 1, ifelse(is_on, 0.2, 0.005)) * (1 + rpois(1600, 1))
  rbind(draw_counts(rep(200, 1600), 30), L = plant(band == "sender"), R = plant(band %in% c("near", "far")))
})
db <- data.frame(
  ligand = "L", receptor = "R", interaction_name = c("secreted", "touching"),
  annotation = c("Secreted Signaling", "Cell-Cell Contact")
)
sent <- function(..., object = counts, pairs = db, group.by = band) {
  signals_of(object, pairs, group.by, TRUE, coords = xy, ...)
}
routes_of <- function(found) paste(found$interaction_name, found$source, found$target)

test_that("a sparse secreted pair crosses a thin band, weakened, and a contact pair does not", {
  found <- sent()
  expect_identical(routes_of(found), "secreted sender near")
  expect_identical(found$annotation, "Secreted Signaling")
  weights <- function(range) mean(pmax(1 - ((13:26 - 10) / range)^2, 0)^2)
  expect_equal(found$reach, weights(6), tolerance = 1e-4)
  expect_equal(found$prob / found$reach, subset(signals_of(counts, db[1, ], band), target == "near")$prob)
  expect_setequal(routes_of(sent(range = 30)), paste("secreted sender", c("near", "far")))
  expect_identical(nrow(sent(range = 2)), 0L)
  expect_warning(sent(range = 0.5), "unit of the coordinates")
  expect_true("touching sender near" %in% routes_of(sent(group.by = replace(band, band == "between", "near"))))
})

test_that("an empty result says why", {
  expect_match(said(found <- sent(average = "trimean", verbose = TRUE)), "over 25% of a group")
  expect_match(drawn(PlotCommunication(counts, found))$label, "25%")
  expect_match(attr(sent(min.cells = 1000), "reason"), "too small")
  expect_match(attr(sent(pairs = data.frame(ligand = "L", receptor = "X")), "reason"), "measured")
})

test_that("cell types that meet only here and there are not adjacent", {
  withr::local_seed(1)
  types <- ifelse(runif(1600) < 0.7, "common", ifelse(xy[, 1] > 20, "right", "left"))
  border <- subset(attr(sent(group.by = types), "adjacency"), source == "left")
  expect_gte(border$contacts[3], 3)
  expect_identical(border$adjacent, c(TRUE, TRUE, FALSE))
})

test_that("serial sections have their borders, however close they lie", {
  for (step in c(0.05, 1, 20)) {
    stack <- cbind(square(10)[rep(1:100, 16), ], z = step * rep(1:16, each = 100))
    adjacency <- attr(signals_of(counts, db, ceiling(stack[, 1] / 3), TRUE, coords = stack), "adjacency")
    expect_identical(adjacency$adjacent, abs(as.integer(adjacency$source) - as.integer(adjacency$target)) <= 1)
  }
})

test_that("another species is matched through its orthologues", {
  fish <- `rownames<-`(counts, c(paste0("zgc", 1:30), "la", "ra"))
  fish <- rbind(fish, lb = 0)
  table <- data.frame(id = 1:4, human = c("L", "L", "R", "C3"), fish = c("lb", "la", "ra", "c3a"))
  expect_identical(columns_of(sent(object = fish, orthologues = table)), columns_of(sent()))
  expect_error(sent(object = fish, orthologues = table[1:2]), "does not link")
})

test_that("every condition lists the same signals, with its own score on one scale", {
  is_ill <- xy[, 2] > 20
  lost <- counts
  lost["L", is_ill] <- 0
  found <- sent(object = lost, split.by = is_ill, sample.by = is_ill)
  expect_identical(routes_of(found), rep("secreted sender near", 2))
  expect_identical(c(found$prob > 0, found$pval[1] == found$pval[2]), c(TRUE, FALSE, TRUE))
  halves <- signals_of(split.by = rep(1:2, 200))
  expect_gt(nrow(halves), 10)
  expect_setequal(routes_of(halves[halves$split == 1, ]), routes_of(halves[halves$split == 2, ]))
})

test_that("arrows cross the border, and only in the samples where the groups meet", {
  near <- replace(band, band == "between", "near")
  is_apart <- xy[, 2] > 20
  coords <- xy + cbind(30 * (is_apart & near != "sender"), 0)
  found <- signals_of(counts, db, near, TRUE, coords = coords, sample.by = is_apart)
  arrows <- function(...) {
    layer_of(PlotCommunication(counts, found, coords = coords, sample.by = is_apart, ...), "GeomCurve")
  }
  expect_identical(as.integer(arrows()$PANEL), 1L)
  alone <- arrows(samples = "FALSE")
  expect_true(alone$x < 10.5 && alone$xend > 10.5)
})
