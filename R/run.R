#' Find tissue domains and a pseudo-spatiotemporal map with SpaceFlow
#'
#' Trains a spatially regularised Deep Graph Infomax network, clusters its embedding into domains, and orders the
#' cells along a pseudo-spatiotemporal map (pSM).
#'
#' @param object A Seurat, SpatialExperiment or SingleCellExperiment object, or a genes x cells matrix of counts.
#' @param n.domains Whole number of domains to find. `NULL` leaves the number to `resolution`.
#' @param resolution Positive number: Leiden's resolution, 1 by default. Raising it gives more domains. Give this or
#'   `n.domains`, not both.
#' @param recipe String. `"paper"` is the published method, and `"default"` is the same.
#' @param coords Matrix or data frame with a row per cell and two or three columns, or a character vector naming
#'   metadata columns. Rows are matched to cells by their names, or by a column `cell` or `barcode`, and otherwise by
#'   position. `NULL` reads Seurat's images or `spatialCoords()`.
#' @param sample.by Name of a metadata column, or a vector with a value per cell, that says which cells share a
#'   coordinate frame. No edge joins two samples. `NULL` uses Seurat's images (without any, `orig.ident`), or
#'   `sample_id`.
#' @param batch.by The same for technical batches, or `FALSE` for none. The network's negative examples are drawn
#'   within a batch, so it gains nothing from telling batches apart. Expression values are not corrected.
#' @param assay String: the assay to use. `NULL` takes Seurat's default assay (for an SCT assay, the counts that it
#'   was made from), or a SingleCellExperiment's `counts`, or else its `logcounts`.
#' @param layer String: the Seurat layer, split or not. `NULL` takes `counts`, or else `data`. A layer or assay whose
#'   name starts with `data` or `log` is used as logged values, without normalising; so is a matrix with
#'   `layer = "data"`.
#' @param features Character vector of genes to use in place of the variable genes, or `NULL`.
#' @param root.cell Name or index of the cell where the pSM starts. `NULL` takes the cell that is farthest from all
#'   others in the embedding, passing over cells without counts or without a spatial neighbour.
#' @param reduction.name String: the name of the embedding, and the prefix of the new columns. Use another name to
#'   keep several fits in one object.
#' @param epochs Whole number: the most epochs to train. `NULL` takes the recipe's.
#' @param seed Whole number. On the CPU, a seed gives the same result at any number of threads. R's own random
#'   numbers are not used.
#' @param threads Whole number of threads. `NULL` uses every core.
#' @param device String: `"cpu"`, `"cuda"`, or `"auto"` for an NVIDIA GPU if the package was installed with
#'   `SPACEFLOWR_CUDA=1` and the machine has one.
#' @param verbose Logical: whether to show progress and say what was assumed.
#' @param ... Named [settings] of the method, such as `graph = "knn"` or `spatial.weight = 0.5`.
#'
#' @returns The object, with the fit added under `reduction.name`:
#'
#' | | Embedding | Domain, confidence and pSM | Model and loss |
#' |---|---|---|---|
#' | Seurat | reduction | `meta.data` | `Tool(object, "SpaceFlowR")` |
#' | SingleCellExperiment | `reducedDim()` | `colData()` | `metadata(object)$SpaceFlowR` |
#' | Matrix (gives a list) | `$embedding` | `$domain`, `$confidence`, `$psm` | `$model`, `$loss` |
#'
#' The columns end in `_domain` (a factor, largest domain first), `_confidence` (the share of a cell's neighbours in
#' the embedding that are in its domain) and `_psm` (from 0 at the root to 1). Cells outside the assay get `NA`. So do
#' spots marked as off the tissue, by a VisiumV1 image or by a metadata column `in_tissue`.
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
                         seed = 42, threads = NULL, device = "auto", verbose = TRUE, ...) {
  run_network("spaceflow", environment(), list(...))
}

#' Find tissue domains and a pseudo-spatiotemporal map with stDGCC
#'
#' Trains a variational graph autoencoder with a contrastive loss, clusters the principal components of its embedding
#' into domains, and orders the cells along a pseudo-spatiotemporal map (pSM).
#'
#' @inheritParams RunSpaceFlow
#' @param n.domains Whole number of domains to find. With `NULL`, Leiden finds them at `resolution`, as in
#'   [RunSpaceFlow()].
#' @param recipe String. `"paper"` is the published schedule, with k-means. `"default"` trains the same network on
#'   principal components of the genes, in far fewer and larger steps, and fits a Gaussian mixture.
#' @param ... Named [settings] of the method. The paper's ablations are `variational = FALSE`,
#'   `reconstruction.weight = 0` and `contrast.weight = 0`.
#' @inherit RunSpaceFlow return seealso
#' @references Zhang et al. (2024). Unraveling spatial domain characterization in spatially resolved
#'   transcriptomics with robust graph contrastive clustering.
#' @examples
#' tissue <- SimulateTissue(n.cells = 600, n.genes = 200, n.domains = 3, as = "list")
#' fit <- RunStDGCC(tissue$counts, coords = tissue$coords, n.domains = 3, threads = 2)
#' CompareDomains(fit$domain, tissue$truth)
#' @export
RunStDGCC <- function(object, n.domains = NULL, recipe = c("default", "paper"), resolution = NULL,
                      coords = NULL, sample.by = NULL, batch.by = sample.by, assay = NULL, layer = NULL,
                      features = NULL, root.cell = NULL, reduction.name = "stdgcc", epochs = NULL,
                      seed = 42, threads = NULL, device = "auto", verbose = TRUE, ...) {
  run_network("stdgcc", environment(), list(...))
}

# `frame` is the exported function's: it holds the arguments, and errors are reported from it.
run_network <- function(method, frame, given) {
  rlang::eval_bare(quote(rlang::check_required(object)), frame)
  args <- mget(setdiff(names(formals(rlang::frame_fn(frame))), "..."), frame)
  verbose <- args$verbose
  check_running(args$threads, verbose, frame)
  check(args$device, one_of("auto", "cpu", "cuda"), "device", frame)
  check(args$reduction.name, string(), "reduction.name", frame)
  recipe <- choose_one(args$recipe, c("default", "paper"), "recipe", frame)
  given$epochs <- args$epochs
  settings <- recipe_settings(method, recipe)
  settings <- apply_settings(settings, given, names(settings), frame)
  settings$seed <- check(args$seed, any_seed(), "seed", frame)

  object <- args$object
  tissue <- read_tissue(object, args, frame)
  check_fit_name(object, args$reduction.name, frame)
  settings <- reconcile_settings(settings, names(given), ncol(tissue$coords), verbose, frame)
  settings <- ask_for_domains(settings, args$n.domains, args$resolution, given, length(tissue$cells), frame)
  roots <- root_candidates(args$root.cell, tissue$cells, tissue$all_names, frame)

  job <- .Call(wrap__start_fit, core_tissue(tissue), core_model_settings(method, settings), args$device, args$threads)
  trained <- await(job, verbose, frame)
  if (!is.na(trained$gpu_failure)) note(verbose, "Trained on the CPU. {trained$gpu_failure}")
  tissue$grounded <- trained$grounded
  roots <- prefer_grounded(roots, trained$grounded)
  fit <- new_fit(trained, tissue, method, recipe, settings, args$reduction.name)
  found <- analyse(fit, settings, domains = TRUE, roots, args$threads, verbose, frame)
  fit <- add_psm(add_domains(fit, found$domains, settings), found$psm, settings)
  note(verbose, paste(
    "Found {nlevels(fit$columns$domain)} domain{?s} in {big(length(fit$cells))} cells, after",
    "{length(fit$record$loss)} epoch{?s} on the {fit$record$device}."
  ))
  write_results(write_embedding(object, fit, tissue), fit, frame)
}

# A fit, as every step sees it whatever the container:
# - `name`, `embedding`, and `cells`, the index in the object of each of its rows;
# - `record`, what is stored with the object besides;
# - `columns`, the per-cell results that are still to be written.
new_fit <- function(trained, tissue, method, recipe, settings, name) {
  genes <- (rownames(tissue$counts) %||% seq_len(nrow(tissue$counts)))[trained$genes]
  model <- list(
    format = fit_format, method = method, recipe = recipe, settings = settings,
    features = genes, deviations = trained$deviations, weights = trained$weights
  )
  record <- list(
    model = model, loss = trained$loss, kept.epoch = trained$kept, training.seconds = trained$seconds,
    device = if (is.na(trained$gpu)) "CPU" else paste0("GPU (", trained$gpu, ")"),
    mean.neighbors = trained$neighbors, y.down = tissue$y_down, id = rlang::hash(trained$embedding)
  )
  embedding <- trained$embedding
  dimnames(embedding) <- list(tissue$all_names[tissue$cells], paste0(name, "_", seq_len(ncol(embedding))))
  list(name = name, embedding = embedding, cells = tissue$cells, record = record, columns = list())
}

# Runs the steps after training: the domains if asked, and the pSM if there are `roots`.
analyse <- function(fit, settings, domains, roots, threads, verbose, call) {
  steps <- c(core_fields(settings, "n.pcs", "seed"), list(
    domains = if (domains) {
      core_fields(settings, "n.domains", "resolution", "cluster.method", "n.starts", "domain.neighbors")
    },
    psm_neighbors = if (length(roots) > 0) settings$psm.neighbors
  ))
  await(.Call(wrap__start_analysis, fit$embedding, as.integer(roots), steps, threads), verbose, call)
}
