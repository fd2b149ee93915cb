sample <- ifelse(tissue$truth == 3 | seq_len(400) %% 2 == 0, "s1", "s2")

test_that("proportions and pseudobulks match base R, and an absent domain has no column", {
  found <- SummariseDomains(tissue$counts, tissue$truth, sample.by = sample)
  sizes <- table(tissue$truth, sample)
  expect_identical(found$proportions$n.cells, as.vector(sizes))
  expect_equal(found$proportions$proportion, as.vector(proportions(sizes, 2)))
  expect_identical(found$counts, t(rowsum(t(as.matrix(tissue$counts)), paste(sample, tissue$truth, sep = "_"))))
  expect_identical(rownames(found$samples), colnames(found$counts))
  expect_identical(paste(found$samples$sample, found$samples$domain, sep = "_"), colnames(found$counts))
})

test_that("columns that describe whole samples come along", {
  skip_if_not_installed("Seurat")
  object <- bare_seurat()
  object$patient <- sample
  object$condition <- ifelse(sample == "s1", "treated", "control")
  object$sample <- paste("Slide of", sample)
  found <- SummariseDomains(object, tissue$truth, sample.by = "patient")$samples
  expect_identical(found$condition, rep(c("treated", "control"), 3:2))
  expect_identical(found$sample.1, paste("Slide of", found$sample))
  expect_null(found$nCount_Spatial)
})
