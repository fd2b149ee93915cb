# Positions in Seurat's images, at full resolution and turned as Seurat's own plots show them.

# Each image is a sample. A cell in several images, as after `Crop()`, belongs to the largest.
read_images <- function(object, cells) {
  # An FOV may hold molecules and no cells.
  has_cells <- function(image) !inherits(image, "FOV") || length(image@boundaries) > 0
  images <- lapply(Filter(has_cells, object@images), image_positions)
  # All images are matched at once, since there may be hundreds.
  joined <- function(part) unlist(lapply(images, `[[`, part), use.names = FALSE)
  image <- rep(seq_along(images), vapply(images, function(image) length(image$cell), 0L))
  cell <- match_unique(joined("cell"), cells)
  sizes <- tabulate(image[!is.na(cell)], length(images))
  if (!any(sizes > 0)) {
    return(NULL)
  }
  largest_first <- order(-sizes[image])
  rows <- largest_first[match(seq_along(cells), cell[largest_first])]
  list(
    coords = cbind(joined("x")[rows], joined("y")[rows]), y_down = images[[which.max(sizes)]]$y_down,
    on_tissue = !joined("is_off")[rows] %in% TRUE, sample = new_factor(image[rows], names(images))
  )
}

image_positions <- function(image) {
  # Seurat 4 could store these columns as text.
  number <- function(values) if (is.numeric(values)) values else as.numeric(as.character(values))
  positions <- function(cell, x, y, y_down, flags = NULL) {
    is_off <- if (is.null(flags)) logical(length(cell)) else marks_absence(flags)
    list(cell = cell, x = number(x), y = number(y), y_down = y_down, is_off = is_off)
  }
  if (inherits(image, "VisiumV1")) {
    spots <- image@coordinates
    return(positions(rownames(spots), spots$imagecol, spots$imagerow, TRUE, spots$tissue))
  }
  if (inherits(image, "FOV")) {
    centroids <- fov_centroids(image)
    is_visium <- inherits(image, "VisiumV2")
    # The convention is the object's, not the installed Seurat's; old objects lack the slot.
    x_first <- is_visium && identical(attr(image, "coords_x_orientation"), "horizontal")
    axes <- if (x_first) 1:2 else 2:1
    return(positions(centroids$cell, centroids[[axes[1]]], centroids[[axes[2]]], is_visium))
  }
  table <- SeuratObject::GetTissueCoordinates(image)
  axes <- if (utils::packageVersion("Seurat") >= "5.4.0") 1:2 else 2:1
  positions(SeuratObject::Cells(image), table[[axes[1]]], table[[axes[2]]], TRUE)
}

# A table of `x`, `y` and `cell`, from the stored centroids or else from the segmentation.
fov_centroids <- function(image) {
  stored <- Filter(function(boundary) inherits(boundary, "Centroids"), image@boundaries)
  if (length(stored) > 0) {
    return(data.frame(x = stored[[1]]@coords[, 1], y = stored[[1]]@coords[, 2], cell = stored[[1]]@cells))
  }
  SeuratObject::GetTissueCoordinates(image@boundaries[[1]], full = FALSE)
}

#' @export
stored_scenery.Seurat <- function(object, cells) {
  positions <- read_images(object, cell_names(object)[cells])
  describe <- function(image) {
    if (inherits(image, c("VisiumV1", "VisiumV2"))) {
      return(list(is_visium = TRUE, picture = function() visium_picture(image)))
    }
    # The names that Seurat's own readers give to the assays of platforms that work in micrometres.
    is_metric <- grepl("^(xenium|vizgen|merscope)", SeuratObject::DefaultAssay(image), ignore.case = TRUE)
    list(microns = if (isTRUE(is_metric)) 1, is_transposed = inherits(image, "FOV"))
  }
  if (!is.null(positions)) {
    sources <- lapply(object@images[levels(positions$sample)], describe)
    c(positions[c("coords", "y_down")], list(source = positions$sample, sources = sources))
  }
}

# Seurat keeps the scales of both sizes of image, and not which of the two it has loaded.
visium_picture <- function(image) {
  scales <- image@scale.factors
  is_large <- max(dim(image@image)) > 1200 && is_number(scales$hires)
  list(raster = grDevices::as.raster(image@image), scale = if (is_large) scales$hires else scales$lowres)
}
