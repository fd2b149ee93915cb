# Simulated tissue for the benchmarks and the tests. These use R's random numbers.

# Two regions with small nests, larger nests and two lines under two cells wide. Each domain is its own blend of twelve
# kinds of cell; a spot holds eight cells.
simulate_fine_structures <- function(side = 70, is.spots = FALSE, n.genes = 200, depth = if (is.spots) 600 else 120) {
  n <- side^2
  coords <- if (is.spots) {
    row <- (seq_len(n) - 1) %/% side
    cbind((seq_len(n) - 1) %% side + row %% 2 / 2, row * sqrt(0.75))
  } else {
    matrix(stats::runif(2 * n, 0, side), n)
  }
  truth <- ifelse(coords[, 2] + 3 * sin(coords[, 1] / 9) > 0.45 * side, "upper", "lower")
  nests <- list(small = c(count = n / 350, radius = 2.2), large = c(count = n / 800, radius = 4))
  for (size in names(nests)) {
    for (centre in sample(n, nests[[size]]["count"])) {
      truth[colSums((t(coords) - coords[centre, ])^2) < nests[[size]]["radius"]^2] <- paste(size, "nests")
    }
  }
  truth[abs((coords[, 1] + 4 * sin(coords[, 2] / 7)) %% (side / 2) - side / 4) < 0.9] <- "lines"
  truth <- factor(truth, c("upper", "lower", "small nests", "large nests", "lines"))

  lifts <- matrix((stats::runif(12 * n.genes) < 0.12) * stats::runif(12 * n.genes, 0.8, 2), n.genes)
  profiles <- proportions(exp(stats::rnorm(n.genes) + lifts), 2)
  common <- t(t(proportions(matrix(stats::rexp(35), 7), 2)) * c(1.2, 1.2, 0.4, 0.4, 0.4))
  blends <- rbind(common, 0.6 * diag(5))
  draw <- function(domain) stats::rmultinom(1, if (is.spots) 8 else 1, blends[, domain])[, 1]
  kinds <- vapply(truth, draw, numeric(12))
  means <- profiles %*% t(t(proportions(kinds, 2)) * depth * exp(stats::rnorm(n, sd = 0.3)))
  counts <- matrix(stats::rnbinom(length(means), size = 4, mu = means), n.genes)
  list(counts = Matrix::Matrix(counts, sparse = TRUE), coords = coords, truth = truth)
}

# The share of each planted domain's cells that the found domain most like it holds, and its overlap (Jaccard).
recovery <- function(found, truth) {
  both <- table(truth, found)
  overlap <- both / (outer(rowSums(both), colSums(both), "+") - both)
  best <- cbind(seq_len(nrow(both)), max.col(overlap, "first"))
  data.frame(domain = best[, 2], recall = both[best] / rowSums(both), overlap = overlap[best])
}

# Scales each gene of some `cells` by its own factor from 0.5 to 2.
scale_genes <- function(counts, cells) {
  entries <- rep(cells, diff(counts@p))
  counts@x[entries] <- counts@x[entries] * 2^stats::runif(nrow(counts), -1, 1)[counts@i[entries] + 1]
  counts
}

thin_counts <- function(counts, share) {
  counts@x <- as.numeric(stats::rbinom(length(counts@x), round(counts@x), share))
  Matrix::drop0(counts)
}

# Three sections of six layers, with batch effects. The second lacks layer 2, and only the third has layer 6.
simulate_uneven_cohort <- function(n.cells = 9000, seed = 1) {
  tissue <- SpaceFlowR::SimulateTissue(n.cells, 200, 6, "list", n.samples = 3, layout = "scattered", seed = seed)
  section <- as.integer(tissue$sample)
  counts <- thin_counts(tissue$counts, rep(c(1, 0.6, 0.8)[section], diff(tissue$counts@p)))
  for (batch in 2:3) counts <- scale_genes(counts, section == batch)
  kept <- !(section == 2 & tissue$truth == 2) & !(section < 3 & tissue$truth == 6)
  c(list(counts = counts[, kept], coords = tissue$coords[kept, ]), lapply(tissue[c("sample", "truth")], `[`, kept))
}

# Bins as Visium HD has them: `count` of a square grid with this `side`, from the bin `first`. Eight wavy layers each
# raise a twentieth of the genes. The genes are the same in every call.
simulate_bins <- function(side, n.genes, depth, first = 1, count = side^2) {
  bins <- seq(first - 1, length.out = count)
  coords <- cbind(bins %% side, bins %/% side)
  truth <- findInterval(coords[, 2] / side + 0.04 * sin(9 * coords[, 1] / side), 1:7 / 8) + 1
  levels <- exp(1.5 * stats::qnorm(stats::ppoints(n.genes)))
  bin <- rep(seq_len(count), stats::rnbinom(count, size = 4, mu = depth))
  gene <- integer(length(bin))
  for (layer in unique(truth)) {
    own <- which(truth[bin] == layer)
    gene[own] <- sample.int(n.genes, length(own), TRUE, levels * ifelse(seq_len(n.genes) %% 20 == layer, 3, 1))
  }
  counts <- Matrix::sparseMatrix(
    gene,
    bin,
    x = 1,
    dims = c(n.genes, count),
    dimnames = list(paste0("gene", seq_len(n.genes)), NULL)
  )
  list(counts = counts, coords = coords, label = truth, n.domains = 8)
}
