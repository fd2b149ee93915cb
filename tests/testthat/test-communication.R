# A database in CellChat's layout, with every kind of part. `absent` is not measured.
busy <- names(sort(Matrix::rowSums(tissue$counts), decreasing = TRUE))
rich <- list(
  interaction = data.frame(
    interaction_name = c("plain", "complexes", "cofactors", "incomplete", "metabolite"), pathway_name = "P",
    ligand = c(busy[1], "dimer", busy[7], "broken", busy[16]),
    receptor = c(busy[2], "trimer", busy[8], busy[2], busy[17]),
    agonist = c("", "", "helpers", "", ""), antagonist = c("", "", "blockers", "", ""),
    co_A_receptor = c("", "", "boosters", "", ""), co_I_receptor = c("", "decoys", "decoys", "", ""),
    annotation = c(rep("Secreted Signaling", 4), "Non-protein Signaling")
  ),
  complex = data.frame(
    a = c(busy[3], busy[5], busy[1]), b = c(busy[4], busy[6], "absent"), c = c("", busy[2], ""),
    row.names = c("dimer", "trimer", "broken")
  ),
  cofactor = data.frame(
    a = busy[9:12], b = c(busy[13:14], "absent", busy[15]), row.names = c("helpers", "blockers", "boosters", "decoys")
  )
)

# The model, written out: source x target matrices.
averages <- list(
  trimean = function(x) mean(quantile(x, c(0.25, 0.5, 0.5, 0.75), names = FALSE)),
  truncated = function(x) mean(x, trim = 0.1), mean = function(x) log1p(mean(expm1(x)))
)
scores_by_hand <- function(values, groups, average = "truncated") {
  m <- lapply(1:15, function(gene) vapply(split(values[gene, ], groups), averages[[average]], 0) / max(values[1:15, ]))
  hill <- function(x) x / (0.5 + x)
  decoys <- (1 + m[[12]]) * (1 + m[[15]])
  modulation <- (1 + hill(m[[9]])) * (1 + hill(m[[13]])) * (1 - hill(m[[10]])) * (1 - hill(m[[14]]))
  c(
    hill(m[[1]] %o% m[[2]]), hill(sqrt(m[[3]] * m[[4]]) %o% ((m[[5]] * m[[6]] * m[[2]])^(1 / 3) / decoys)),
    hill(m[[7]] %o% (m[[8]] * (1 + m[[11]]) / decoys)) * (modulation %o% modulation)
  )
}

every_score <- function(...) signals_of(..., overexpressed.only = FALSE, max.p = 1)

test_that("scores follow the model, and p-values agree with permutations in R", {
  in_order <- function(...) {
    found <- every_score(db = rich, ...)
    found[order(match(found$interaction_name, rich$interaction$interaction_name), found$target, found$source), ]
  }
  found <- in_order(n.permutations = 2000, test = "permutation")
  values <- log_normalise(tissue$counts)[busy, ]
  expected <- scores_by_hand(values, tissue$truth)
  expect_equal(found$prob, expected, tolerance = 1e-12)
  for (average in names(averages)) {
    expect_equal(in_order(average = average)$prob, scores_by_hand(values, tissue$truth, average), tolerance = 1e-12)
  }
  null <- withr::with_seed(1, replicate(300, scores_by_hand(values, sample(tissue$truth))))
  expect_lt(max(abs(found$pval - rowMeans(null >= expected))), 0.1)
  expect_identical(min(found$pval), 1 / 2001)
  expect_identical(attr(found, "coverage"), c(database = 4L, measured = 3L))
  expect_true("metabolite" %in% every_score(db = rich, protein.only = FALSE)$interaction_name)
})

test_that("a pair is tested if its ligand and its receptor are each raised in some group", {
  values <- log_normalise(tissue$counts)
  is_raised <- apply(values, 1, function(gene) {
    any(vapply(levels(tissue$truth), function(group) {
      inside <- tissue$truth == group
      wilcox.test(gene[inside], gene[!inside])$p.value < 0.05 && mean(expm1(gene[inside])) > mean(expm1(gene[!inside]))
    }, NA))
  })
  expected <- subset(simple_pairs, is_raised[ligand] & is_raised[receptor])
  expect_true(nrow(expected) %in% 5:35)
  expect_identical(attr(signals_of(), "tested")$ligand, expected$ligand)
})

test_that("pathways sum their significant pairs", {
  found <- signals_of()
  expect_lte(max(found$pval), 0.05)
  both <- merge(attr(found, "pathways"), aggregate(prob ~ source + target + pathway_name, found, sum), by = 1:3)
  expect_identical(nrow(both), nrow(attr(found, "pathways")))
  expect_equal(both$prob.x, both$prob.y)
})

test_that("ties and differences between samples are no evidence", {
  flat <- matrix(1, 80, 400, dimnames = list(paste0("gene", 1:80), NULL))
  expect_identical(unique(every_score(flat)$pval), 1)
  expect_identical(dim(signals_of(flat)), c(0L, 10L))
  expect_identical(unique(every_score(db = rich, sample.by = tissue$truth)$pval), 1)
})

test_that("the seed alone decides the result, and R's stream is untouched", {
  withr::local_seed(1)
  before <- .Random.seed
  expect_identical(every_score(threads = 1), every_score(threads = 3))
  expect_identical(.Random.seed, before)
  expect_false(identical(every_score(seed = 1)$pval, every_score()$pval))
})

test_that("regions are each scored as if alone", {
  region <- rep(c("left", "{right}"), 200)
  found <- every_score(within = region)
  cells <- region == "{right}"
  part <- found[found$within == "{right}", -1]
  expect_identical(columns_of(part), columns_of(every_score(tissue$counts[, cells], group.by = tissue$truth[cells])))
  by_domain <- every_score(reference, group.by = region, within = TRUE, counts = tissue$counts)
  expect_identical(columns_of(by_domain), columns_of(every_score(group.by = region, within = reference$domain)))
  expect_error(every_score(within = tissue$truth), "only one group")
})

test_that("small groups neither send nor receive, and say so", {
  groups <- replace(as.character(tissue$truth), 1:10, "few")
  expect_match(said(found <- every_score(group.by = groups, verbose = TRUE)), "Not scoring \"few\"")
  expect_false("few" %in% c(as.character(found$source), as.character(found$target)))
  expect_true("few" %in% every_score(group.by = groups, min.cells = 9)$source)
})

test_that("too few permutations, and too many scores, are refused", {
  expect_error(signals_of(n.permutations = 10), "n.permutations")
  local_mocked_bindings(max_scores = 100)
  expect_error(signals_of(), "40 pairs along 9 routes")
})

# Four upright bands of a 20 x 20 grid.
grid <- as.matrix(expand.grid(x = 1:20, y = 1:20))
bands <- ceiling(grid[, "x"] / 5)
touching <- function(group.by = bands, coords = grid, ...) {
  adjacency <- attr(signals_of(group.by = group.by, adjacent.only = TRUE, coords = coords, ...), "adjacency")
  is_listed <- adjacency$adjacent & as.integer(adjacency$source) < as.integer(adjacency$target)
  paste(adjacency$source, adjacency$target)[is_listed]
}

test_that("only groups that touch communicate, with scores that are weighed by their reach", {
  near <- every_score(group.by = bands, adjacent.only = TRUE, coords = grid)
  expected <- subset(every_score(group.by = bands), abs(as.integer(source) - as.integer(target)) <= 1)
  both <- merge(near, expected, by = c("source", "target", "interaction_name"))
  expect_identical(c(nrow(near), nrow(both)), rep(nrow(expected), 2))
  expect_equal(both$prob.x, both$prob.y * both$reach.x)
  expect_identical(both$pval.x, both$pval.y)
  expect_identical(subset(attr(near, "adjacency"), source == 1)$contacts, c(NA, 20L, 0L, 0L))
  expect_error(touching(coords = NULL), "coords")
})

test_that("adjacency needs no unit, and is made by no stray cell, gap or other sample", {
  chain <- c("1 2", "2 3", "3 4")
  expect_identical(touching(coords = grid * 1e-6 + 10), chain)
  expect_identical(touching(coords = cbind(grid, z = grid[, "y"] %% 2)), chain)
  strays <- which(grid[, "x"] == 2 & grid[, "y"] %in% c(3, 4, 5, 9, 13, 17))
  expect_identical(touching(replace(bands, strays, 4)), chain)
  expect_identical(touching(replace(bands, grid[, "x"] == 10, NA)), chain[-2])
  expect_identical(touching(coords = grid + cbind(5 * (bands > 2), 0)), chain[-2])
  expect_identical(touching(coords = grid - cbind(10 * (bands > 2), 0), sample.by = bands > 2), chain[-2])
  expect_identical(touching(min.contacts = 21), character())
})

test_that("a scattered cell type touches the groups that it lies among", {
  scattered <- grid[, "x"] %in% c(2, 4) & grid[, "y"] %% 3 == 0
  expect_identical(touching(replace(bands, scattered, 5)), c("1 2", "1 5", "2 3", "3 4"))
})

test_that("an interrupt stops the permutations", {
  skip_on_os("windows")
  skip_if(!nzchar(Sys.which("perl")))
  script <- withr::local_tempfile(lines = deparse(quote({
    tissue <- SpaceFlowR::SimulateTissue(4000, 100, as = "list")
    db <- data.frame(ligand = paste0("gene", 1:50), receptor = paste0("gene", 51:100))
    run <- function(...) SpaceFlowR::FindCommunication(tissue$counts, db, tissue$truth, FALSE, verbose = FALSE, ...)
    before <- run()
    system(sprintf("(sleep 0.5; kill -INT %d)", Sys.getpid()), wait = FALSE)
    cat(tryCatch(nrow(run(n.permutations = 1e6)), interrupt = function(condition) "stopped"), identical(run(), before))
  })))
  command <- c("-e", "$SIG{INT} = 'DEFAULT'; exec @ARGV", file.path(R.home("bin"), "Rscript"), script)
  expect_identical(system2("perl", shQuote(command), stdout = TRUE), "stopped TRUE")
})
