# The later steps after `joint = FALSE`, each against the same step on one section alone.
two <- small_tissue(as = "list", n.samples = 2)
apart <- quick_matrix(two$counts, two$coords, sample.by = two$sample, n.domains = 3, joint = FALSE)
second <- two$sample == "sample2"

test_that("a domain of a separate fit is tested within its own sample", {
  markers <- markers_of(apart, NULL, counts = two$counts)
  alone <- markers_of(two$counts[, second], apart$domain[second], coords = two$coords[second, ])
  expect_gt(nrow(alone), 20)
  own <- droplevels(markers[startsWith(as.character(markers$cluster), "sample2"), ])
  expect_identical(columns_of(own[names(alone)]), columns_of(alone))
  # The user's own groups are pooled.
  pooled <- markers_of(apart, two$truth, counts = two$counts)
  plain <- markers_of(two$counts, two$truth, coords = two$coords, sample.by = two$sample)
  expect_identical(columns_of(pooled), columns_of(plain))
})

test_that("Wilcoxon tests a domain that is merged across samples, or alone in its own, against all", {
  markers_of <- function(...) FindDomainMarkers(..., test = "wilcox", threads = 2, verbose = FALSE)
  of <- function(markers, group) as.list(markers[markers$cluster == group, c("gene", "p_val")])
  merged <- RenameDomains(apart, c(sample1_1 = "both", sample2_1 = "both"))
  found <- markers_of(merged, NULL, counts = two$counts)
  expect_identical(of(found, "both"), of(markers_of(two$counts, merged$domain), "both"))
  expect_identical(of(found, "sample2_2"), of(markers_of(apart, NULL, counts = two$counts), "sample2_2"))
  apart$domain[second & apart$domain != "sample2_1"] <- NA
  expected <- of(markers_of(two$counts, apart$domain), "sample2_1")
  expect_gt(length(expected$gene), 5)
  expect_identical(of(markers_of(apart, NULL, counts = two$counts), "sample2_1"), expected)
})

test_that("a column is read with the fit that wrote it, and a sample may be down to one cell", {
  skip_if_not_installed("Seurat")
  object <- quick(small_tissue(n.samples = 2), n.domains = 3, joint = FALSE)
  both <- quick(object, reduction.name = "later")
  expect_identical(markers_of(both, "spaceflow_domain"), markers_of(object, NULL))
  genes <- FindPSMGenes(object, threads = 2)
  expect_identical(PlotPSMGenes(both, genes)$data, PlotPSMGenes(object, genes)$data)
  expect_identical(unname(RunPSM(suppressWarnings(object[, 1:201]), threads = 2)$spaceflow_psm[201]), 0)
})

test_that("pSMs that run in opposite directions do not cancel", {
  apart$psm <- ifelse(second, 1 - two$gradient, two$gradient)
  genes <- FindPSMGenes(apart, counts = two$counts, threads = 2)
  alone <- FindPSMGenes(two$counts[, second], psm = apart$psm[second], threads = 2)
  expect_gt(nrow(alone), 20)
  expect_equal(columns_of(genes[genes$sample == "sample2", names(alone)]), columns_of(alone))
  trends <- PlotPSMGenes(apart, "gene4", counts = two$counts, n.bins = 5)$data
  expected <- PlotPSMGenes(two$counts[, second], "gene4", psm = apart$psm[second], n.bins = 5)$data
  expect_identical(trends$value[trends$sample == "sample2"], expected$value)
  withr::local_pdf(NULL)
  expect_silent(print(PlotPSMGenes(apart, genes, counts = two$counts)))
})

test_that("PAGA joins no two embeddings", {
  paga <- FindPAGA(apart, threads = 2)
  sample_of <- function(domains) sub("_.*", "", domains)
  expect_identical(sample_of(paga$from), sample_of(paga$to))
  alone <- FindPAGA(two$counts[, second], apart$domain[second], embedding = apart$embedding[second, ], threads = 2)
  expect_equal(paga$connectivity[sample_of(paga$from) == "sample2"], alone$connectivity, tolerance = 1e-3)
})

test_that("a root in one sample leaves the pSM of the others as it is", {
  far_ends <- vapply(split(seq_along(second), second), function(cells) cells[which.max(apart$psm[cells])], 0L)
  one <- RunPSM(apart, root.cell = far_ends[[1]], threads = 2)
  both <- RunPSM(one, root.cell = far_ends[[2]], threads = 2)
  expect_identical(both$psm[!second], one$psm[!second])
  expect_identical(both$psm[far_ends], c(0, 0))
  expect_lt(max(cor(both$psm[second], apart$psm[second]), cor(both$psm[!second], apart$psm[!second])), -0.8)
  expect_identical(RunPSM(both, root.domain = "sample2_1", threads = 2)$psm[!second], one$psm[!second])
  roots <- subset(GetDiagnostics(both), code == "root")
  expect_identical(roots$message, paste0("The pSM starts at cell cell", far_ends, "."))
  expect_identical(RunPSM(both, threads = 2), apart)
})
