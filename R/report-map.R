# The data of the report's map, which `inst/report/map.js` draws. Cells are sorted by sample. A column of them is
# compressed whole numbers, low byte first.

max_map_cells <- 1.5e6
# Cells times genes. It bounds the size of the file.
max_map_values <- 1.6e7
# The pixels of all images together, and the most along one side.
max_image_pixels <- 2.4e7
max_image_side <- 2000

packed <- function(values, bytes = 1) {
  base64(memCompress(writeBin(as.integer(values), raw(), size = bytes, endian = "little"), "gzip"))
}

# `numbers` has the `psm` and the `confidence`, where there are any.
report_map <- function(object, dataset, domains, numbers, markers, microns, context) {
  own <- on_own_coordinates(object, dataset)
  scenery <- read_scenery(object, own)
  if (all(lengths(scenery$pictures) == 0)) scenery <- read_scenery(object, dataset) else dataset <- own
  cells <- thin_out(order(dataset$sample), max_map_cells)
  by_sample <- split(cells, dataset$sample[cells])
  side <- min(max_image_side, sqrt(max_image_pixels / length(by_sample)))
  microns <- rep_len(microns %||% scenery$microns, length(by_sample))
  used <- which(lengths(by_sample) > 0)
  samples <- lapply(used, function(sample) {
    picture <- scenery$pictures[sample][[1]]
    coords <- dataset$coords[by_sample[[sample]], , drop = FALSE]
    map_sample(
      levels(dataset$sample)[sample],
      coords,
      dataset$y_down,
      microns[sample],
      if (!is.null(picture)) picture(),
      side
    )
  })
  raised <- if (!is.null(markers)) raised_markers(markers, context$call)
  titles <- c(psm = "pSM", confidence = "Confidence")
  layers <- Map(function(title, values) map_layer(title, values[cells], 1, 254), titles[names(numbers)], numbers)
  list(
    samples = unname(samples), domains = map_domains(domains, dataset$sample, raised),
    domain = packed(replace(as.integer(domains), is.na(domains), 0L)[cells], 2),
    layers = unname(c(rev(layers), marker_layers(dataset, cells, raised, context))),
    shown = length(cells), total = length(domains)
  )
}

# Positions run from 0 to 65,535 along the longer side, with y pointing down.
map_sample <- function(name, coords, y_down, microns, picture, side) {
  x <- coords[, 1]
  y <- if (y_down) coords[, 2] else -coords[, 2]
  step <- longer_side(x, y) / 65535
  sample <- list(
    name = name,
    cells = length(x),
    x = packed(round((x - min(x)) / step), 2),
    y = packed(round((y - min(y)) / step), 2),
    width = diff(range(x)) / step,
    height = diff(range(y)) / step,
    spacing = max(cell_spacing(x, y) / step, 1, na.rm = TRUE)
  )
  if (!is.na(microns)) sample$microns <- microns * step
  if (!is.null(picture)) {
    size <- rev(dim(picture$raster))
    draw <- function() grid::grid.raster(picture$raster, width = 1, height = 1)
    sample$picture <- list(
      address = image_address(draw, "jpeg", round(size * min(1, side / max(size))), quality = 80),
      box = c(-min(x), -min(y), size / picture$scale) / step
    )
  }
  sample
}

map_domains <- function(domains, samples, markers) {
  cells <- cross_counts(domains, samples)
  top <- if (!is.null(markers)) split(markers[["symbol"]] %||% markers$gene, markers$cluster)
  lapply(seq_len(nlevels(domains)), function(domain) {
    name <- levels(domains)[domain]
    held <- unname(which(cells[domain, ] > 0))
    list(
      name = name, colour = group_colours(domains)[[domain]], cells = sum(cells[domain, ]),
      markers = I(as.character(utils::head(top[[name]], 10))), samples = I(levels(samples)[held]),
      counts = I(unname(cells[domain, held])), shares = I(unname(cells[domain, held] / colSums(cells)[held]))
    )
  })
}

# Values from 0 to `highest`, in `steps` steps. 255 stands for none.
map_layer <- function(name, values, highest, steps, marks = NULL) {
  codes <- round(pmin(values / highest, 1) * steps)
  list(name = name, highest = highest, steps = steps, marks = marks, values = packed(replace(codes, is.na(codes), 255)))
}

# Each domain's best marker, then each one's second best, as far as there is room.
marker_layers <- function(dataset, cells, markers, context) {
  if (is.null(dataset$counts) || NROW(markers) == 0) {
    return(list())
  }
  rank <- stats::ave(seq_len(nrow(markers)), markers$cluster, FUN = seq_along)
  top <- markers[order(rank), ][sort(rank) <= 5, ]
  top <- utils::head(
    top[!duplicated(top$gene) & top$gene %in% dataset$genes, ],
    min(150, max_map_values / length(cells))
  )
  top <- top[order(top$cluster), ]
  rows <- match(top$gene, dataset$genes)
  values <- logged_rows(only_genes(dataset, rows, context$call), rows)
  lapply(seq_len(nrow(top)), function(gene) {
    own <- values[, gene][cells]
    name <- as.character((top[["symbol"]] %||% top$gene)[gene])
    map_layer(name, own, max(own, 1e-9), 31, as.character(top$cluster[gene]))
  })
}

map_section <- function(map) {
  tags <- htmltools::tags
  choice <- function(text, id) tags$label(text, tags$select(id = id))
  # No `<` is left, so no name can end the script or start a comment.
  json <- gsub("<", "\\u003c", jsonlite::toJSON(map, auto_unbox = TRUE, digits = 8, null = "null"), fixed = TRUE)
  tags$section(
    tags$h2("Map"),
    tags$p("Drag to move, and scroll or use the buttons to zoom. Click a domain to see what it holds."),
    if (map$shown < map$total) {
      tags$p(sprintf("The map is thinned: it shows %s of the %s cells.", big(map$shown), big(map$total)))
    },
    tags$div(
      class = "controls", choice("Sample", "sample"), choice("Colour by", "layer"),
      tags$label("Opacity", tags$input(id = "opacity", type = "range", min = 0, max = 1, step = 0.05, value = 1)),
      tags$button(id = "zoom-in", "+", `aria-label` = "Zoom in"),
      tags$button(id = "zoom-out", "\u2212", `aria-label` = "Zoom out"),
      tags$button(id = "whole", "Show all")
    ),
    tags$div(
      class = "viewer", tags$div(class = "frame", tags$canvas(id = "map"), tags$div(id = "hover", hidden = NA)),
      tags$aside(tags$div(id = "scale"), tags$div(id = "legend"), tags$div(id = "details"))
    ),
    tags$noscript("The map and the tables need JavaScript."),
    tags$script(id = "map-data", type = "application/json", htmltools::HTML(json))
  )
}
