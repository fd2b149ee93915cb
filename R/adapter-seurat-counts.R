# The measured values of a Seurat object: which assay holds them, and its layers as one matrix.

# Other tools leave their own assay as the default.
raw_assay <- function(object, context) {
  name <- SeuratObject::DefaultAssay(object)
  source <- if (length(object@assays) > 1 && is_derived(name, object)) source_assay(name, object)
  if (!is.null(source)) {
    note(context, "raw_assay", "Using the assay {.val {source}}, from which {.val {name}} seems to be derived.")
  } else if (inherits(object@assays[[name]], "SCTAssay")) {
    note(context, "corrected_counts", "Using the corrected counts of {.val {name}}, since the raw ones are gone.")
  }
  source %||% name
}

# The assay that a derived one was made from, if it is still there.
source_assay <- function(name, object) {
  own <- object@assays[[name]]
  has_cells <- function(other) any(colnames(own) %in% colnames(object@assays[[other]]))
  others <- Filter(function(other) has_cells(other) && !is_derived(other, object), setdiff(names(object@assays), name))
  genes <- lapply(object@assays[others], rownames)
  shared <- vapply(genes, function(names) sum(names %in% rownames(own)), 0L)
  # An assay of other features, such as antibodies, is no source of genes.
  is_possible <- if (summarises_cells(name, object)) lengths(genes) > nrow(own) else shared > 0
  named <- if (inherits(own, "SCTAssay")) unlist(lapply(own@SCTModel.list, methods::slot, "umi.assay"))
  if (any(is_possible)) others[order(!is_possible, !others %in% named, -shared, -lengths(genes))[1]]
}

# Whether an assay's rows are kinds of cell, as those of niches and of transferred labels are.
summarises_cells <- function(name, object) {
  assay <- object@assays[[name]]
  are_rows <- function(column) {
    is_text <- is.factor(column) || is.character(column)
    is_text && all(gene_spelling(thin_out(column, 100)) %in% gene_spelling(rownames(assay)))
  }
  is_named <- grepl("^(niche|predict)", name, ignore.case = TRUE)
  is_named || (nrow(assay) <= max_domains && any(vapply(object@meta.data, are_rows, NA)))
}

is_derived <- function(name, object) {
  assay <- object@assays[[name]]
  is_named <- grepl("^(integrated|sketch|banksy|magic|alra|imputed|smooth)", name, ignore.case = TRUE)
  is_named || inherits(assay, "SCTAssay") || summarises_cells(name, object) ||
    any(vapply(object@assays[names(object@assays) != name], is_source_of, NA, assay))
}

has_counts_layer <- function(assay) length(layers_named("counts", assay)) > 0

# An integrated assay has genes of its source without their counts, a sketch has them in some of its cells, and a
# smoothed assay has them with fractions.
is_source_of <- function(source, assay) {
  is_shared <- rownames(assay) %in% rownames(source)
  if (!has_counts_layer(source) || inherits(source, "SCTAssay") || !any(is_shared)) {
    return(FALSE)
  }
  if (!has_counts_layer(assay) || !all(is_shared)) {
    return(!has_counts_layer(assay))
  }
  is_whole <- function(assay) {
    are_whole(as_sparse(some_cells(layer_matrix(layers_named("counts", assay)[1], assay), NULL), NULL)@x)
  }
  all(colnames(assay) %in% colnames(source)) && (ncol(assay) < ncol(source) || (!is_whole(assay) && is_whole(source)))
}

# The layer of that name, or else those that it was split into.
layers_named <- function(name, assay) {
  layers <- SeuratObject::Layers(assay)
  if (name %in% layers) name else layers[startsWith(layers, paste0(name, "."))]
}

read_layers <- function(assay, layer, context) {
  call <- context$call
  check(layer, optional(string()), call = call)
  is_there <- function(name) length(layers_named(name, assay)) > 0
  layer <- layer %||% Find(is_there, c("counts", "data", SeuratObject::Layers(assay))) %||% "counts"
  if (!is_there(layer)) check(layer, one_of(SeuratObject::Layers(assay)), call = call)
  read_one <- function(name) readable(layer_matrix(name, assay), call)
  parts <- gene_layers(lapply(stats::setNames(nm = layers_named(layer, assay)), read_one), context)
  joined <- if (length(parts) == 1) list(counts = parts[[1]]) else join_layers(unname(parts), assay, call)
  c(joined, list(layer = layer, n_layers = length(parts)))
}

# `LayerData()` copies the layer. On a Seurat 4 or SCT assay, its time also grows with the square of the cells.
layer_matrix <- function(name, assay) {
  if (inherits(assay, "Assay")) {
    return(methods::slot(assay, name))
  }
  names <- list(SeuratObject::Features(assay, layer = name), SeuratObject::Cells(assay, layer = name))
  `dimnames<-`(assay@layers[[name]], lapply(names, as.vector))
}

# Layers with the same cells hold different kinds of feature, such as genes and antibodies.
gene_layers <- function(parts, context) {
  if (length(parts) == 1 || !anyDuplicated(unlist(lapply(parts, colnames), use.names = FALSE))) {
    return(parts)
  }
  is_genes <- grepl("gene|rna", names(parts), ignore.case = TRUE)
  cells <- character()
  is_kept <- logical(length(parts))
  for (index in order(!is_genes, -vapply(parts, nrow, 0))) {
    is_kept[index] <- !any(colnames(parts[[index]]) %in% cells)
    if (is_kept[index]) cells <- c(cells, colnames(parts[[index]]))
  }
  note(context, "gene_layers", "Using {.val {names(parts)[is_kept]}}, and not {.val {names(parts)[!is_kept]}}.")
  parts[is_kept]
}

# The `counts` of all genes, with zeros where a layer lacks one. If any does, `layers` has the layer `of_cell`, and
# which genes each one `lacks`.
join_layers <- function(parts, assay, call) {
  genes <- intersect(rownames(assay), unlist(lapply(parts, rownames)))
  lacks <- do.call(cbind, lapply(parts, function(part) !genes %in% rownames(part)))
  joined <- if (all(vapply(parts, is_in_memory, NA))) {
    bind_cells(lapply(parts, function(part) with_genes(as_sparse(part, call), genes)), call)
  } else {
    lazy_layers(lapply(parts, function(part) if (is_in_memory(part)) as_sparse(part, call) else part), genes)
  }
  columns <- match_unique(colnames(assay), colnames(joined))
  columns <- columns[!is.na(columns)]
  of_cell <- rep(seq_along(parts), vapply(parts, ncol, 0))[columns]
  list(
    counts = if (identical(columns, seq_len(ncol(joined)))) joined else joined[, columns, drop = FALSE],
    layers = if (any(lacks)) list(of_cell = of_cell, lacks = lacks)
  )
}

# A `dgCMatrix` with a row for each of `genes`, which include its own.
with_genes <- function(counts, genes) {
  if (identical(rownames(counts), genes)) {
    return(counts)
  }
  if (is.unsorted(match(rownames(counts), genes))) counts <- counts[intersect(genes, rownames(counts)), , drop = FALSE]
  methods::new("dgCMatrix",
    i = (match(rownames(counts), genes) - 1L)[counts@i + 1L], p = counts@p, x = counts@x,
    Dim = c(length(genes), ncol(counts)), Dimnames = list(genes, colnames(counts))
  )
}
