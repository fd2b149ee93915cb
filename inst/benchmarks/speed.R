# The default recipe's time and memory.

strips_of <- function(section) cut(rank(section$coords[, 1], ties.method = "first"), 100, labels = FALSE)

# One section, in the shapes that Seurat objects come in.
seurat_forms <- function(section) {
  fov <- function(cells, name) {
    table <- data.frame(section$coords[cells, ], cell = colnames(section$counts)[cells])
    SeuratObject::CreateFOV(table, type = "centroids", assay = "RNA", key = paste0(name, "_"))
  }
  cells <- seq_len(ncol(section$counts))
  plain <- suppressWarnings(SeuratObject::CreateSeuratObject(section$counts))
  plain@images <- list(fov = fov(cells, "fov"))
  old <- layered <- imaged <- plain
  old@assays$RNA <- suppressWarnings(SeuratObject::CreateAssayObject(section$counts, key = "rna_"))
  layered@assays$RNA <- split(plain[["RNA"]], letters[1 + cells %% 2])
  strips <- split(cells, paste0("fov", strips_of(section)))
  imaged@images <- Map(fov, strips, names(strips))
  list(`Seurat 5` = plain, `A Seurat 4 assay` = old, `Two interleaved layers` = layered, `100 images` = imaged)
}

speed_tables <- list(
  machine = function() {
    processor <- sub(".*: ", "", grep("model name", readLines("/proc/cpuinfo"), value = TRUE)[1])
    data.frame(Processor = processor, Cores = parallel::detectCores(), R = format(getRversion()))
  },
  speed = function() {
    million <- tempfile()
    saveRDS(tiled(read_section(xenium), 8), million, compress = FALSE)
    bins <- tempfile()
    set.seed(1)
    saveRDS(simulate_bins(837, 18000, 40), bins, compress = FALSE)
    row <- function(label, data, n.domains, banksy, runs) {
      ours <- function(n.domains) {
        once <- function(seed) unlist(measure("RunSpaceFlow", data, n.domains = n.domains, seed = seed))
        as.list(rowMeans(do.call(cbind, lapply(seq_len(runs), once))))
      }
      told <- ours(n.domains)
      data.frame(
        Data = label, Time = figure(told$seconds, " s"), `Choosing the number` = figure(ours(NULL)$seconds, " s"),
        `Peak above the input` = figure(told$mb, " MB"), `Peak of the process` = figure(told$total.mb, " MB"),
        BANKSY = if (is.null(banksy)) "" else paste0(figure(banksy$seconds, " s, "), figure(banksy$peak_mb, " MB")),
        `Times less` = if (is.null(banksy)) "" else figure(banksy$seconds / told$seconds), check.names = FALSE
      )
    }
    banksy <- peer("banksy", xenium, NULL, "--domains", 10)
    rbind(
      row("DLPFC 151673, 3,639 x 5,000", visium, 7, peer("banksy", visium), 3),
      row("`starmap_3d`, 33,598 x 28", folder("starmap_3d", "BS10"), 7, NULL, 1),
      row("`xenium_pancreas`, 140,702 x 377", xenium, 10, banksy, 1),
      row("The same, tiled to 1,125,616; BANKSY on an eighth", million, 10, banksy, 1),
      row("Simulated Visium HD, 700,569 x 18,000", bins, 8, NULL, 1)
    )
  },
  disk = function() {
    in_trixie("inst/benchmarks/from-disk.R", "build/from-disk.rds", 1e6, 1e7)
    found <- readRDS("build/from-disk.rds")
    data.frame(
      Bins = figure(found$bins), Fit = figure(found$fit.seconds, " s"), `Its peak` = figure(found$fit.total.mb, " MB"),
      Markers = figure(found$markers.seconds, " s"), `Their peak` = figure(found$markers.total.mb, " MB"),
      ARI = decimals(found$ARI), check.names = FALSE
    )
  },
  memory = function() {
    file <- tempfile()
    variables <- c("MALLOC_MMAP_THRESHOLD_=65536", "MALLOC_TRIM_THRESHOLD_=0")
    stopifnot(system2(file.path(R.home("bin"), "Rscript"), shQuote(c(here("memory.R"), file)), env = variables) == 0)
    found <- readRDS(file)
    data.frame(
      Step = found$step, Measured = figure(found$mb, " MB"), Estimated = figure(found$estimate, " MB"),
      Ratio = decimals(found$estimate / found$mb, 1)
    )
  },
  interfaces = function() {
    costs <- function(measure, ...) {
      in_trixie("inst/benchmarks/interfaces.R", measure, "build/interfaces.rds", variables = c(...))
      found <- readRDS("build/interfaces.rds")
      tapply(found[[measure]], lapply(found[c("step", "cells", "interface")], function(x) factor(x, unique(x))), min)
    }
    seconds <- costs("seconds")
    # Otherwise a step would reuse what earlier ones freed, and seem to need less.
    mb <- costs("mb", "MALLOC_MMAP_THRESHOLD_=65536", "MALLOC_TRIM_THRESHOLD_=0")
    times <- function(cells) apply(seconds[, cells, ], 1, function(row) paste(decimals(row, 2), collapse = " / "))
    growth <- function(cost, unit, digits) {
      paste0(decimals(cost[, "14000", "matrix"], digits), " to ", decimals(cost[, "140000", "matrix"], digits), unit)
    }
    data.frame(
      Function = paste0("`", rownames(seconds), "()`"), `4,000 cells` = times("4000"),
      `140,000 cells` = times("140000"), `Time, 14,000 to 140,000` = growth(seconds, " s", 2),
      Memory = growth(mb, " MB", 0), check.names = FALSE
    )
  },
  objects = function() {
    section <- read_section(xenium)
    forms <- c(list(`A matrix` = section$counts), seurat_forms(section))
    # Every form gets the same samples, so that the fit's own work is the same.
    strips <- strips_of(section)
    seconds <- t(vapply(forms, function(object) {
      coords <- if (!inherits(object, "Seurat")) section$coords
      c(
        timed(RunSpaceFlow(object, 10, coords = coords, sample.by = strips, batch.by = FALSE, verbose = FALSE), 2)$wall,
        timed(FindDomainMarkers(object, strips %% 8, sample.by = strips, verbose = FALSE))$wall
      )
    }, numeric(2)))
    data.frame(
      Object = names(forms), `\`RunSpaceFlow()\`` = figure(seconds[, 1], " s"),
      `\`FindDomainMarkers()\`` = figure(seconds[, 2], " s"), check.names = FALSE
    )
  },
  paga = function() {
    tissue <- SimulateTissue(5e5, 400, 9, "list", layout = "scattered", depth = 120, seed = 7)
    fit <- RunSpaceFlow(tissue$counts, 9, coords = tissue$coords, verbose = FALSE)
    measures(`\`FindPAGA()\` on 500,000 simulated cells` = figure(timed(FindPAGA(fit))$wall, " s"))
  },
  interrupts = function() {
    moments <- c(0.3, 0.7, 1.1, 1.5, 1.9, 2.3, 2.7)
    delays <- vapply(moments, function(after) measure("RunSpaceFlow", xenium, interrupt.after = after)$delay, 0)
    data.frame(Interrupts = length(moments), `Longest wait` = sprintf("%.2f s", max(delays)), check.names = FALSE)
  }
)
