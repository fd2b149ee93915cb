#' Find tissue domains and a pseudo-spatiotemporal map with SpaceFlow
#'
#' Divides the tissue into domains: regions with their own mix of cells and genes, such as cortical layers, tumour nests
#' or stroma. It also orders the cells along a pseudo-spatiotemporal map (pSM), a pseudotime that runs smoothly through
#' the tissue. Both come from an embedding that describes each cell together with its neighbours, learnt with a
#' spatially regularised graph network (Deep Graph Infomax). Several sections in one object get one set of domains.
#'
#' @param object A Seurat, SpatialExperiment or SingleCellExperiment object, or a genes x cells matrix of counts.
#'   Counts on disk, such as an HDF5Array, are read in blocks.
#' @param n.domains Whole number of domains to find. With `NULL`, the default recipe chooses it from the data (see
#'   [PlotDomainNumber()]), and the paper's leaves it to Leiden at resolution 1.
#' @param resolution Positive number: finds the domains with Leiden, at this resolution. Raising it gives more domains.
#'   Give this or `n.domains`, not both.
#' @param recipe String. `"paper"` is the published method. `"default"` trains on principal components, adds a decoder
#'   that predicts hidden cells from their neighbours, smooths as much as the tissue needs, corrects batches, and takes
#'   the domains from a consensus of mixtures. It is faster and more accurate.
#' @param coords Matrix or data frame with a row per cell and two or three columns, or a character vector naming
#'   metadata columns or a reduction. Rows are matched to cells by their names, or by a column `cell` or `barcode`, and
#'   otherwise by position. `NULL` reads Seurat's images or `spatialCoords()`.
#' @param sample.by Name of a metadata column, or a vector with a value per cell, that says which section each
#'   cell is from. Cells of different sections are never taken for neighbours. `NULL` uses Seurat's images (without any,
#'   `orig.ident`), or
#'   `sample_id`.
#' @param batch.by The same for technical batches, or `FALSE` for none. The default recipes make the batches
#'   comparable in the embedding, as far as the data show a need; the counts are never changed. Every recipe draws the
#'   network's negative examples within a batch.
#' @param condition.by The same for conditions, such as disease and control, or `NULL`. What the conditions differ by
#'   is kept as biology. Give it when a condition may change all of a section, which otherwise looks like a batch
#'   effect.
#' @param assay String: the assay to use. `NULL` takes Seurat's default assay, or the raw one if that was derived from
#'   it, as an SCT, integrated, sketch or niche assay is. In a SingleCellExperiment it takes `counts`, or else
#'   `logcounts`, or else the first.
#' @param layer String: the Seurat layer, split or not. `NULL` takes `counts`, or else `data`, or else the first.
#' @param values String: what the values are. `"auto"` tells it from the values, and stops to ask if it cannot.
#'   `"counts"` includes intensities. `"log"` and `"log2"` are log-normalised values, which are turned back into counts.
#'   `"scaled"` values, such as z-scores, arcsinh intensities or components, are fitted as they are.
#' @param input.reduction String: a stored embedding to fit in place of the genes, such as `"harmony"`. Or `NULL`.
#' @param features Character vector of row names or symbols to use in place of the variable genes, or `NULL`.
#' @param root.cell Name or index of the cell where the pSM starts. `NULL` takes the most extreme cell of the
#'   embedding, so which end is 0 has no biological meaning; [RunPSM()] can start from a domain instead.
#' @param reduction.name String: the name of the embedding, and the prefix of the new columns. Use another name to
#'   keep several fits in one object.
#' @param epochs Whole number: the most epochs to train. `NULL` takes the recipe's.
#' @param seed Whole number. On the CPU, a seed gives the same result at any number of threads. R's own random
#'   numbers are not used.
#' @param threads Whole number of threads. `NULL` uses every core.
#' @param device String: `"cpu"`, `"cuda"`, or `"auto"` for an NVIDIA GPU if the package was installed with
#'   `SPACEFLOWR_CUDA=1` and the machine has one.
#' @param verbose Logical: whether to show progress and say what was assumed. Warnings are given in either case, and
#'   [GetDiagnostics()] lists it all afterwards.
#' @param ... Named [settings] of the method, such as `graph = "knn"` or `spatial.weight = 0.5`.
#' @param joint Logical. `TRUE` gives all samples one set of domains and one pSM. `FALSE` fits each sample on its own,
#'   on the workers of your `future::plan()`; its domains are then named as `sample_1`.
#' @param max.memory Positive number: a fit that is estimated to need more gigabytes than this, above the object, is
#'   refused before it starts. The later steps keep to the option `SpaceFlowR.max.memory`.
#'
#' @returns The object, with the fit added under `reduction.name`:
#'
#' | | Embedding | Domain, confidence and pSM | Model and loss |
#' |---|---|---|---|
#' | Seurat | reduction | `meta.data` | `Tool(object, "SpaceFlowR")` |
#' | SingleCellExperiment | `reducedDim()` | `colData()` | `metadata(object)$SpaceFlowR` |
#' | Matrix (gives a list) | `$embedding` | `$domain`, `$confidence`, `$psm` | `$model`, `$loss` |
#'
#' The columns end in `_domain` (a factor), `_confidence` (from 0 to 1) and `_psm` (from 0 at the root to 1).
#' SpaceFlow's default recipe numbers the domains along the pSM; the others number them by size. Cells outside the
#' assay get `NA`. So do spots marked as off the tissue, by a VisiumV1 image or by a metadata column `in_tissue`.
#'
#' @references Ren et al. (2022). Identifying multicellular spatiotemporal organization of cells with SpaceFlow.
#' @seealso [FindDomains()] and [RunPSM()] redo their step without training. [PlotDomains()] shows the result.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunSpaceFlow(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' CompareDomains(fit$domain, tissue$truth)
#' @export
RunSpaceFlow <- function(object, n.domains = NULL, resolution = NULL, recipe = c("default", "paper"),
                         coords = NULL, sample.by = NULL, batch.by = sample.by, assay = NULL, layer = NULL,
                         features = NULL, root.cell = NULL, reduction.name = "spaceflow", epochs = NULL,
                         seed = 42, threads = NULL, device = "auto", verbose = TRUE, ...,
                         values = "auto", input.reduction = NULL, condition.by = NULL, joint = TRUE,
                         max.memory = getOption("SpaceFlowR.max.memory", 16)) {
  input <- list(
    coords = coords, sample.by = sample.by, batch.by = batch.by, assay = assay, layer = layer, values = values,
    input.reduction = input.reduction, condition.by = condition.by
  )
  run_network(
    "spaceflow", object, input, n.domains, resolution, recipe, features, root.cell, reduction.name, epochs, seed,
    device, joint, max.memory, list(...), new_context(threads, verbose)
  )
}

#' Find tissue domains and a pseudo-spatiotemporal map with stDGCC
#'
#' Trains a variational graph autoencoder with a contrastive loss, clusters the principal components of its embedding
#' into domains, and orders the cells along a pseudo-spatiotemporal map (pSM).
#'
#' @inheritParams RunSpaceFlow
#' @param recipe String. `"paper"` is the published schedule, with k-means. `"default"` trains the same network on
#'   principal components of the genes, in far fewer and larger steps, corrects batches, and takes the domains from
#'   a consensus of mixtures.
#' @param ... Named [settings] of the method. The paper's ablations are `variational = FALSE`,
#'   `reconstruction.weight = 0` and `contrast.weight = 0`.
#' @inherit RunSpaceFlow return seealso
#' @references Zhang et al. (2024). Unraveling spatial domain characterization in spatially resolved
#'   transcriptomics with robust graph contrastive clustering.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' # A narrow network keeps the example short.
#' fit <- RunStDGCC(tissue$counts, coords = tissue$coords, n.domains = 3, hidden = 64, threads = 2)
#' CompareDomains(fit$domain, tissue$truth)
#' @export
RunStDGCC <- function(object, n.domains = NULL, recipe = c("default", "paper"), resolution = NULL,
                      coords = NULL, sample.by = NULL, batch.by = sample.by, assay = NULL, layer = NULL,
                      features = NULL, root.cell = NULL, reduction.name = "stdgcc", epochs = NULL,
                      seed = 42, threads = NULL, device = "auto", verbose = TRUE, ...,
                      values = "auto", input.reduction = NULL, condition.by = NULL, joint = TRUE,
                      max.memory = getOption("SpaceFlowR.max.memory", 16)) {
  input <- list(
    coords = coords, sample.by = sample.by, batch.by = batch.by, assay = assay, layer = layer, values = values,
    input.reduction = input.reduction, condition.by = condition.by
  )
  run_network(
    "stdgcc", object, input, n.domains, resolution, recipe, features, root.cell, reduction.name, epochs, seed,
    device, joint, max.memory, list(...), new_context(threads, verbose)
  )
}

# `input` holds the arguments of `read_dataset()`, and `given` the settings that were passed in `...`.
run_network <- function(method, object, input, n.domains, resolution, recipe, features, root.cell, reduction.name,
                        epochs, seed, device, joint, max.memory, given, context) {
  call <- context$call
  check(device, one_of("auto", "cpu", "cuda"), call = call)
  check(reduction.name, string(), call = call)
  check(joint, flag(), call = call)
  recipe <- choose_one(recipe, c("default", "paper"), call = call)
  given$epochs <- epochs
  settings <- recipe_settings(method, recipe)
  settings <- apply_settings(settings, given, names(settings), call)
  settings$seed <- check(seed, any_seed(), call = call)

  dataset <- read_dataset(
    object, c("counts", "coords", "samples"), context,
    coords = input$coords, sample.by = input$sample.by, batch.by = input$batch.by, assay = input$assay,
    layer = input$layer, values = input$values, input.reduction = input$input.reduction
  )
  if (!is.null(input$condition.by)) {
    dataset$condition <- read_groups(input$condition.by, dataset$lookup, "condition.by", call)
  }
  check_new_fit_name(object, reduction.name, call)
  if (joint && is.null(features)) dataset <- keep_shared_panel(dataset, context)
  parts <- plan_parts(dataset, joint)
  settings <- reconcile_settings(settings, names(given), recipe_network(method, recipe), ncol(dataset$coords), context)
  settings <- ask_for_domains(settings, n.domains, resolution, given, parts, call)
  roots <- root_candidates(root.cell, dataset$cells, dataset$lookup$names, call)
  context$max.memory <- max.memory
  check_memory(dataset, settings, context)

  model <- list(scale = core_scale(dataset$scale), method = method, recipe = recipe, settings = settings)
  trained <- train_parts(dataset, parts, model, chosen_genes(dataset, features, call), device, context)
  fit <- new_fit(dataset, trained$cells, trained$record, reduction.name, own_columns(object, reduction.name))
  fit <- find_domains_and_psm(fit, settings, roots, trained$handover, context)
  say(context, paste(
    "Found {nlevels(fit$results[[fit$columns[['domain']]]])} domain{?s} in {big(length(fit$cells))} cells, after",
    "{length(fit$record$loss)} epoch{?s} on the {fit$record$device}."
  ))
  command <- c(spaceflow = "RunSpaceFlow", stdgcc = "RunStDGCC")[[method]]
  write_fit(write_embedding(object, fit, dataset$assay), fit, command, c(list(recipe = recipe), settings), call)
}

# The rows that `features` names, with any others of the same name.
chosen_genes <- function(dataset, features, call) {
  if (!is.null(features)) {
    names <- rownames(dataset$counts)
    which(names %in% names[find_genes(features, dataset, "features", call)])
  }
}

find_domains_and_psm <- function(fit, settings, roots, handover, context) {
  settings$cluster.method <- domain_method(settings)
  analyses <- analyse(fit, part_rows(fit, context$call), settings, wants_domains = TRUE, roots, context, handover)
  fit <- add_psm(fit, analyses, settings, numeric(length(fit$cells)), context)
  add_domains(fit, analyses, settings, fit$columns[["domain"]], fit$results[[fit$columns[["psm"]]]], context)
}
