xy <- square(40)
smooth_field <- function(width) {
  waves <- sweep(xy %*% matrix(rnorm(60, sd = 1 / width), 2), 2, runif(30, 0, 2 * pi), "+")
  rowSums(cos(waves)) / sqrt(15)
}
map_of <- function(counts, db, ..., coords = xy) {
  MapCommunication(counts, db, ..., coords = coords, threads = 2, verbose = FALSE)
}
unrelated <- data.frame(
  ligand = paste0("gene", 1:150),
  receptor = paste0("gene", 151:300),
  annotation = c("", "contact")
)

border <- xy[, 1] - 20.5 - 3 * sin(xy[, 2] / 5)
planted <- withr::with_seed(1, rbind(
  draw_counts(rep(200, 1600), 40),
  L = rpois(1600, 0.02 + 0.5 * (abs(border + 1) < 1)), R = rpois(1600, 0.02 + 0.5 * (abs(border - 1) < 1))
))
db <- data.frame(
  ligand = c("L", paste0("gene", 1:20)),
  receptor = c("R", paste0("gene", 21:40)),
  pathway = c("A", "B", "C")
)

test_that("smooth unrelated genes, and genes that follow only the depth, are seldom significant", {
  withr::local_seed(1)
  for (width in c(2, 6, 20)) {
    fold <- t(replicate(300, exp(smooth_field(width))))
    expect_lt(mean(map_of(draw_counts(rep(300, 1600), 300, fold), unrelated)$pairs$p_val < 0.05), 0.1)
  }
  expect_lt(mean(map_of(draw_counts(30 * 10^(xy[, 1] / 40), 300), unrelated)$pairs$p_val < 0.05), 0.1)
})

test_that("a pair along a border is found, and its map peaks there", {
  found <- map_of(planted, db, top.n = 2)
  expect_identical(found$pairs$interaction_name[found$pairs$p_val_adj < 0.05], "L_R")
  expect_identical(found$pathways$pathway_name[1], "A")
  expect_identical(colnames(found$scores), found$pairs$interaction_name[1:2])
  expect_lt(max(abs(border[order(-found$scores[, 1])[1:20]])), 3)
})

test_that("a score is the receptor times the weighted mean of the ligand around it", {
  values <- log_normalise(planted)
  weights <- pmax(1 - as.matrix(dist(xy))^2 / 4.5^2, 0)^2 - diag(1600)
  expected <- unname(values["R", ] * drop(weights %*% values["L", ]) / rowSums(weights))
  expect_equal(map_of(planted, db, pairs = "L_R", range = 4.5)$scores[, 1], expected, tolerance = 1e-4)
  pairs <- map_of(planted, db, top.n = 21)
  members <- pairs$pairs$interaction_name[pairs$pairs$pathway_name == "B"]
  expect_equal(map_of(planted, db, pathways = "B")$scores[, "B"], rowSums(pairs$scores[, members]), tolerance = 1e-5)
})

test_that("nothing crosses between samples, and three dimensions work", {
  apart <- planted
  apart["L", border > 0] <- apart["R", border < 0] <- 0
  expect_identical(sum(map_of(apart, db, pairs = "L_R", sample.by = border > 0)$scores), 0)
  expect_lt(map_of(planted, db, pairs = "L_R", coords = cbind(xy, z = xy[, 2] %% 2))$pairs$p_val, 0.01)
})

test_that("unknown and unmeasured pairs are errors, and maps can be drawn", {
  expect_error(map_of(planted, db, pairs = "L_r"), 'closest is "L_R"')
  expect_error(map_of(planted[-1, ], db, pairs = "gene1_gene21"), "not all measured")
  found <- map_of(planted, db)
  expect_gt(cor(PlotCommunication(planted, found, pairs = "L_R", coords = xy)$data$value, found$scores[, "L_R"]), 0.99)
  expect_identical(nlevels(PlotCommunication(planted, found, coords = xy)$data$feature), 6L)
})
