# run.R SHARED PYTHON PAGE: measures the package beside its peers, and rewrites the tables of PAGE.
# The environment variable ONLY picks tables by name. Linux only, since memory is read from /proc.
library(SpaceFlowR)
here <- function(file) system.file("benchmarks", file, package = "SpaceFlowR")
source(here("sections.R"))
paths <- stats::setNames(as.list(commandArgs(trailingOnly = TRUE)), c("shared", "python", "page"))
folder <- function(...) file.path(paths$shared, "data", ...)
visium <- folder("dlpfc", "151673")
xenium <- folder("xenium_pancreas", "pancreas")

measure <- function(run, data, ..., interface = "matrix", interrupt.after = NULL) {
  files <- c(tempfile(), tempfile())
  request <- list(run = run, data = data, interface = interface, interrupt.after = interrupt.after)
  saveRDS(c(request, list(arguments = list(device = "cpu", ...))), files[1])
  # A background job inherits an ignored Ctrl-C.
  command <- c("--default-signal=INT", file.path(R.home("bin"), "Rscript"), here("measure.R"), files)
  stopifnot(system2("env", shQuote(command)) == 0)
  readRDS(files[2])
}

peer <- function(name, data, epochs = NULL) {
  script <- file.path(paths$shared, "peers", "run_peer.py")
  arguments <- c("-B", script, name, data, if (length(epochs)) "--epochs", epochs)
  # R's library path would hand Python the wrong BLAS.
  command <- c("-u", "LD_LIBRARY_PATH", paths$python, arguments)
  jsonlite::fromJSON(utils::tail(system2("env", shQuote(command), stdout = TRUE, stderr = FALSE), 1))
}

# From two runs of different lengths, so that set-up is not counted as training.
peer_epoch <- function(name, short, long) {
  runs <- lapply(c(short, long), peer, name = name, data = visium)
  c(runs[[2]], epoch.s = (runs[[2]]$embed_s - runs[[1]]$embed_s) / (long - short))
}

figure <- function(x, unit = "") paste0(format(signif(x, 3), big.mark = ",", scientific = FALSE, trim = TRUE), unit)

versus <- function(what, ours, theirs, unit) {
  data.frame(
    Measure = what, SpaceFlowR = figure(ours, unit), Python = figure(theirs, unit),
    `Times less` = figure(theirs / ours), check.names = FALSE
  )
}

over_seeds <- function(run, ...) {
  runs <- lapply(1:5, function(seed) unlist(measure(run, visium, seed = seed, ...)))
  c(as.list(rowMeans(do.call(cbind, runs))), peak = max(vapply(runs, `[[`, 0, "mb")))
}

mean_ari <- function(set, run, seeds, ...) {
  mean(vapply(list.dirs(folder(set), recursive = FALSE), function(path) {
    section <- read_section(path)
    mean(vapply(seeds, function(seed) score(section, fit_section(section, run, seed = seed, device = "cpu", ...)), 0))
  }, 0))
}

tables <- list(
  machine = function() {
    processor <- sub(".*: ", "", grep("model name", readLines("/proc/cpuinfo"), value = TRUE)[1])
    data.frame(Processor = processor, Cores = parallel::detectCores(), R = format(getRversion()))
  },
  spaceflow = function() {
    ours <- over_seeds("RunSpaceFlow", recipe = "paper")
    theirs <- peer("spaceflow", visium)
    same_pairs <- measure("RunSpaceFlow", visium, recipe = "paper", n.pairs = 1e6, epochs = 200)
    epoch_ms <- 1000 * peer_epoch("spaceflow", 5, 35)$epoch.s
    rbind(
      versus("An epoch; 65,536 pairs against 1,000,000", ours$epoch.ms, epoch_ms, " ms"),
      versus("An epoch; 1,000,000 pairs in both", same_pairs$epoch.ms, epoch_ms, " ms"),
      versus("Counts to domains and pSM, against counts to domains", ours$seconds, theirs$seconds, " s"),
      versus("The same, against BANKSY's counts to domains", ours$seconds, peer("banksy", visium)$seconds, " s"),
      versus("Peak memory of the whole process", ours$total.mb, theirs$peak_mb, " MB"),
      c("Peak memory above the loaded object, worst seed", figure(ours$peak, " MB"), "", "")
    )
  },
  stdgcc = function() {
    theirs <- peer_epoch("stdgcc", 2, 17)
    whole <- theirs$prepare_s + 2500 * theirs$epoch.s + theirs$cluster_s
    default <- measure("RunStDGCC", visium)
    paper <- measure("RunStDGCC", visium, recipe = "paper", epochs = 100)
    rbind(
      versus("An epoch, paper recipe", paper$epoch.ms, 1000 * theirs$epoch.s, " ms"),
      versus("Counts to domains and pSM, default recipe, against 2,500 epochs", default$seconds, whole, " s")
    )
  },
  accuracy = function() {
    sets <- c("dlpfc", "merfish_hypothalamus", "her2st", "mob_st", "osmfish", "starmap_mpfc", "starmap_v1")
    column <- function(...) sprintf("%.3f", vapply(sets, mean_ari, 0, ...))
    data.frame(
      Set = paste0("`", sets, "`"), SpaceFlow = column(RunSpaceFlow, 1:5, recipe = "paper"),
      `stDGCC, default` = column(RunStDGCC, 1:5), check.names = FALSE
    )
  },
  schedules = function() {
    data.frame(
      Recipe = c("SpaceFlow, all 1,000 epochs (`patience = 1000`)", "stDGCC, paper"), Seeds = c("1 to 5", "1"),
      `ARI on dlpfc` = sprintf("%.3f", c(
        mean_ari("dlpfc", RunSpaceFlow, 1:5, recipe = "paper", patience = 1000),
        mean_ari("dlpfc", RunStDGCC, 1, recipe = "paper")
      )), check.names = FALSE
    )
  },
  scale = function() {
    row <- function(label, run, data, ...) {
      found <- measure(run, data, ...)
      data.frame(
        Data = label, Function = paste0("`", run, "()`"), Epochs = found$epochs, Epoch = figure(found$epoch.ms, " ms"),
        `Whole call` = figure(found$seconds, " s"), `Peak of the process` = figure(found$total.mb, " MB"),
        check.names = FALSE
      )
    }
    rbind(
      row("`starmap_3d`, 33,598 x 28", "RunSpaceFlow", folder("starmap_3d", "BS10")),
      row("`xenium_pancreas`, 140,702 x 377", "RunSpaceFlow", xenium),
      row("`xenium_pancreas`, 140,702 x 377", "RunStDGCC", xenium),
      row("The same, paper recipe; `epochs = 10`", "RunStDGCC", xenium, recipe = "paper", epochs = 10)
    )
  },
  interfaces = function() {
    interfaces <- Filter(function(name) nzchar(system.file(package = name)), c("Seurat", "SpatialExperiment"))
    row <- function(interface) {
      cost <- function(...) {
        found <- measure("RunSpaceFlow", ..., interface = interface)
        paste0(figure(found$seconds, " s, "), figure(found$mb, " MB"))
      }
      data.frame(
        Interface = interface, `DLPFC 151673` = cost(visium), `Xenium, 10 epochs` = cost(xenium, epochs = 10),
        check.names = FALSE
      )
    }
    do.call(rbind, lapply(c("matrix", interfaces), row))
  },
  interrupts = function() {
    moments <- c(0.3, 1, 2, 3.5, 5, 7, 9)
    delay <- function(after) measure("RunSpaceFlow", xenium, epochs = 10, interrupt.after = after)$delay
    delays <- vapply(moments, delay, 0)
    data.frame(Interrupts = length(moments), `Longest wait` = sprintf("%.2f s", max(delays)), check.names = FALSE)
  }
)

markdown <- function(table) {
  line <- function(cells) paste("|", paste(trimws(cells), collapse = " | "), "|")
  c(line(names(table)), line(rep("---", ncol(table))), apply(table, 1, line))
}

only <- scan(text = Sys.getenv("ONLY"), what = "", quiet = TRUE)
for (name in if (length(only) > 0) match.arg(only, names(tables), several.ok = TRUE) else names(tables)) {
  lines <- markdown(tables[[name]]())
  writeLines(c(name, lines, ""))
  page <- readLines(paths$page)
  marks <- match(sprintf(c("<!-- %s -->", "<!-- /%s -->"), name), page)
  writeLines(c(page[seq_len(marks[1])], lines, page[marks[2]:length(page)]), paths$page)
}
