# Positions in Seurat's images, at full resolution and turned as Seurat's own plots show them.

# Each image is a sample. A cell in several images, as after `Crop()`, belongs to the largest.
read_images <- function(object, cells) {
  # An FOV may hold molecules and no cells.
  has_cells <- function(image) !inherits(image, "FOV") || length(image@boundaries) > 0
  images <- lapply(Filter(has_cells, object@images), image_positions)
  rows <- lapply(images, function(image) match_unique(cells, image$cell))
  sizes <- vapply(rows, function(rows) sum(!is.na(rows)), 0L)
  if (!any(sizes > 0)) {
    return(NULL)
  }
  coords <- matrix(NA_real_, length(cells), 2)
  sample <- rep(NA_integer_, length(cells))
  on_tissue <- rep(TRUE, length(cells))
  for (index in order(sizes, decreasing = TRUE)) {
    image <- images[[index]]
    new <- which(!is.na(rows[[index]]) & is.na(sample))
    source <- rows[[index]][new]
    coords[new, ] <- c(image$x[source], image$y[source])
    on_tissue[new] <- image$on_tissue[source] %||% TRUE
    sample[new] <- index
  }
  list(
    coords = coords, y_down = images[[which.max(sizes)]]$y_down, on_tissue = on_tissue,
    sample = new_factor(sample, names(images))
  )
}

image_positions <- function(image) {
  # Seurat 4 could store these columns as text.
  number <- function(values) if (is.numeric(values)) values else as.numeric(as.character(values))
  positions <- function(cell, x, y, y_down) list(cell = cell, x = number(x), y = number(y), y_down = y_down)
  if (inherits(image, "VisiumV1")) {
    spots <- image@coordinates
    found <- positions(rownames(spots), spots$imagecol, spots$imagerow, TRUE)
    return(c(found, list(on_tissue = if (!is.null(spots$tissue)) !marks_absence(spots$tissue))))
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
