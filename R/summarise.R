#' Count cells and sum counts by sample and domain
#'
#' Gives each domain's share of each sample, and pseudobulk counts for edgeR or DESeq2. Cells of one sample are not
#' replicates, so compare conditions on these tables, over samples.
#'
#' @inheritParams FindDomainMarkers
#' @param sample.by Name of a column, or a vector with a value per cell: the unit of replication, such as the patient.
#'   `NULL` takes the fit's samples, or without a fit those that [RunSpaceFlow()] would assume.
#' @param features Character vector of the genes to sum. `NULL` takes every gene that all samples measured.
#' @returns A list:
#'
#' | Part | Holds |
#' |---|---|
#' | `proportions` | A data frame of `sample`, `domain`, `n.cells` and `proportion`, for every sample and domain |
#' | `counts` | A genes x pseudobulks matrix of summed counts, for each sample and domain that has cells |
#' | `samples` | The rows of `proportions` that describe the columns of `counts` |
#'
#' With several samples, both data frames also get each metadata column that is constant within every sample, such as
#' the condition.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list", n.samples = 2)
#' bulk <- SummariseDomains(tissue$counts, group.by = tissue$truth, sample.by = tissue$sample)
#' bulk$proportions
#' bulk$counts[1:3, ]
#' @export
SummariseDomains <- function(object, group.by = NULL, ..., sample.by = NULL, features = NULL, counts = NULL,
                             coords = NULL, assay = NULL, layer = NULL, reduction = NULL, verbose = TRUE) {
  study <- read_study(environment())
  groups <- cell_labels(study, or_fit_column(group.by, study, "domain", "group.by"), "group.by")
  if (study$found$logged) {
    cli::cli_abort(c("Logged values cannot be summed into pseudobulks.", i = "Choose an assay or layer with counts."))
  }
  samples <- cell_samples(study)
  expression <- cell_expression(study, shared.only = is.null(features))
  genes <- tested_genes(features, expression, study$call)
  sample <- rep(seq_len(nlevels(samples)), each = nlevels(groups))
  bulk <- (as.integer(samples) - 1L) * nlevels(groups) + as.integer(groups)
  sizes <- tabulate(bulk, length(sample))
  filled <- which(sizes > 0)
  if (as.numeric(length(filled)) * length(genes) > 5e8) {
    cli::cli_abort(c(
      "{big(length(filled))} pseudobulks of {big(length(genes))} genes are too many.",
      i = "The limit is 500 million sums. Check that {.arg sample.by} names samples."
    ))
  }
  proportions <- data.frame(
    sample = as_level(sample, samples), domain = as_level(rep(seq_len(nlevels(groups)), nlevels(samples)), groups),
    n.cells = sizes, proportion = sizes / rowsum(sizes, sample)[sample]
  )
  traits <- sample_traits(study, samples)
  if (identical(as.character(traits[["sample"]]), levels(samples))) traits$sample <- NULL
  names(traits) <- utils::tail(make.unique(c(names(proportions), names(traits))), length(traits))
  proportions[names(traits)] <- lapply(traits, `[`, sample)

  described <- proportions[filled, ]
  rownames(described) <- make.unique(paste(described$sample, described$domain, sep = "_"))
  sums <- as.matrix((expression$counts %*% membership(match(bulk, filled), length(filled)))[genes, , drop = FALSE])
  dimnames(sums) <- list(expression$genes[genes], rownames(described))
  list(proportions = proportions, counts = sums, samples = described)
}

# The metadata columns that have one value in each sample, with those values.
sample_traits <- function(study, samples) {
  if (nlevels(samples) < 2) {
    return(list())
  }
  rows <- study$found$cells[study$kept]
  first <- rows[match(seq_len(nlevels(samples)), as.integer(samples))]
  is_constant <- function(column) {
    is.atomic(column) && is.null(dim(column)) && identical(column[rows], column[first][samples])
  }
  lapply(Filter(is_constant, lapply(as.list(study$found$metadata), unname)), `[`, first)
}
