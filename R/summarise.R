#' Count cells and sum counts by sample and domain
#'
#' Gives each domain's share of each sample, and pseudobulk counts for edgeR or DESeq2. [TestConditions()] runs the
#' usual comparisons itself; these tables are for models of your own.
#'
#' @inheritParams FindDomainMarkers
#' @param sample.by Name of a column, or a vector with a value per cell: the unit of replication, such as the patient.
#'   `NULL` takes the fit's samples, or without a fit those that [RunSpaceFlow()] would assume.
#' @param features Character vector of the genes to sum. `NULL` takes every gene.
#' @returns A list:
#'
#' | Part | Holds |
#' |---|---|
#' | `proportions` | A data frame of `sample`, `domain`, `n.cells` and `proportion`, for every sample and domain |
#' | `counts` | A genes x pseudobulks matrix of summed counts, for each sample and domain that has cells |
#' | `samples` | The rows of `proportions` that describe the columns of `counts` |
#'
#' With several samples, both data frames also get each metadata column that is constant within every sample, such as
#' the condition. A gene that is not in the targeted panel of a sample's Seurat layer has `NA` there.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list", n.samples = 2)
#' bulk <- SummariseDomains(tissue$counts, group.by = tissue$truth, sample.by = tissue$sample)
#' bulk$proportions
#' bulk$counts[1:3, ]
#' @export
SummariseDomains <- function(object, group.by = NULL, ..., sample.by = NULL, features = NULL, counts = NULL,
                             coords = NULL, assay = NULL, layer = NULL, values = "auto", reduction = NULL,
                             verbose = TRUE) {
  rlang::check_dots_empty()
  context <- new_context(verbose = verbose)
  call <- context$call
  fit <- optional_fit(object, reduction, call)
  dataset <- read_dataset(
    object, c("counts", "samples"), context, fit,
    counts = counts, sample.by = sample.by, assay = assay, layer = layer, values = values
  )
  groups <- cell_labels(dataset, group.by %||% default_column(fit, "domain", "group.by", call), "group.by", context)
  summarise_domains(select_genes(dataset, features, context), groups, call)
}

# Sums the dataset's `tested` genes.
summarise_domains <- function(dataset, groups, call) {
  check_summable(dataset, call)
  samples <- dataset$sample
  genes <- dataset$tested
  sample <- rep(seq_len(nlevels(samples)), each = nlevels(groups))
  bulk <- (as.integer(samples) - 1L) * nlevels(groups) + as.integer(groups)
  sizes <- tabulate(bulk, length(sample))
  filled <- which(sizes > 0)
  sums <- sum_cells(dataset, genes, match(bulk, filled), length(filled), call)
  proportions <- data.frame(
    sample = as_level(sample, samples), domain = as_level(rep(seq_len(nlevels(groups)), nlevels(samples)), groups),
    n.cells = sizes, proportion = sizes / rowsum(sizes, sample)[sample]
  )
  traits <- sample_traits(dataset)
  if (identical(as.character(traits[["sample"]]), levels(samples))) traits$sample <- NULL
  names(traits) <- utils::tail(make.unique(c(names(proportions), names(traits))), length(traits))
  proportions[names(traits)] <- lapply(traits, `[`, sample)

  described <- proportions[filled, ]
  rownames(described) <- make.unique(paste(described$sample, described$domain, sep = "_"))
  panels <- dataset$panels
  if (!is.null(panels)) {
    strata <- cross_counts(panels$stratum, new_factor(match(bulk, filled), filled))
    sums[as.matrix(panels$is_certain[genes, , drop = FALSE] %*% strata) > 0] <- NA
  }
  dimnames(sums) <- list(dataset$genes[genes], rownames(described))
  list(proportions = proportions, counts = sums, samples = described)
}

check_summable <- function(dataset, call) {
  if (dataset$scale$kind != "counts" && !isTRUE(dataset$is_exact)) {
    cli::cli_abort(c(
      "Normalised values cannot be summed into pseudobulks, and the counts behind these cannot be recovered.",
      i = "Choose an assay or layer with counts."
    ), call = call)
  }
}

# `genes` x `count` pseudobulks. `bulk` gives each cell's pseudobulk, or `NA`.
sum_cells <- function(dataset, genes, bulk, count, call) {
  if (as.numeric(count) * length(genes) > 5e8) {
    cli::cli_abort(c(
      "{big(count)} pseudobulks of {big(length(genes))} genes are too many.",
      i = "The limit is 500 million sums. Check that the samples or replicates are not single cells."
    ), call = call)
  }
  members <- membership(bulk, count)
  over_genes(
    dataset,
    genes,
    function(dataset, genes) as.matrix((dataset$counts %*% members)[genes, , drop = FALSE]),
    call
  )
}

# The metadata columns that have one value in each sample, with those values.
sample_traits <- function(dataset) {
  samples <- dataset$sample
  if (nlevels(samples) < 2) {
    return(list())
  }
  rows <- dataset$cells
  first <- rows[match(seq_len(nlevels(samples)), as.integer(samples))]
  is_constant <- function(column) {
    is.atomic(column) && is.null(dim(column)) && identical(column[rows], column[first][samples])
  }
  lapply(Filter(is_constant, lapply(as.list(dataset$lookup$metadata), unname)), `[`, first)
}
