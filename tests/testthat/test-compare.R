test_that("ARI and NMI match their definitions", {
  a <- rep(1:3, c(10, 25, 15))
  b <- (seq_len(50)^2 %/% 300) %% 4
  same <- function(x) as.vector(dist(x) == 0)
  both <- table(same(a), same(b))
  ari <- 2 * det(unclass(both)) / (sum(both[1, ]) * sum(both[, 2]) + sum(both[2, ]) * sum(both[, 1]))
  joint <- prop.table(table(a, b))
  information <- sum(joint * log(joint / outer(rowSums(joint), colSums(joint))), na.rm = TRUE)
  entropy <- function(p) -sum(p * log(p))
  nmi <- 2 * information / (entropy(rowSums(joint)) + entropy(colSums(joint)))
  expect_equal(CompareDomains(a, b), data.frame(ARI = ari, NMI = nmi))
})

test_that("names match cells, NA is left out, and trivial groupings are defined", {
  perfect <- data.frame(ARI = 1, NMI = 1)
  expect_equal(CompareDomains(c(p = 1, q = 1, r = 2, s = NA), c(r = "b", p = "a", s = "a", q = "a")), perfect)
  expect_equal(CompareDomains(rep(1, 5), rep(2, 5)), perfect)
  expect_equal(CompareDomains(rep(1, 6), 1:6), perfect * 0)
  expect_error(CompareDomains(1:3, 1:4), "as many")
  expect_error(CompareDomains(c(a = 1), c(b = 1)), "different cells")
})
