# Compares a device with the CPU, then times it. Fails if they disagree; a missed speed target is only reported.
library(SpaceFlowR)
device <- commandArgs(trailingOnly = TRUE)[1]
networks <- list(spaceflow = RunSpaceFlow, stdgcc = RunStDGCC)
internal <- asNamespace("SpaceFlowR")

show <- function(title, table) {
  cat("\n", title, "\n", sep = "")
  print(table, digits = 3, row.names = FALSE)
  invisible(table)
}

fit <- function(network, tissue, device, ...) {
  networks[[network]](
    tissue$counts,
    coords = tissue$coords, n.domains = 5, root.cell = 1, device = device, verbose = FALSE, ...
  )
}

found <- internal$await(.Call(internal$wrap__start_operation_check, device), internal$new_context())
cat("Device:", if (is.na(found$gpu)) "CPU" else found$gpu, "\n")
operations <- as.data.frame(found[c("operation", "value", "gradient", "optimiser")])
operations$ok <- apply(operations[-1] < 1e-4, 1, all)
show("Operations: relative error against the CPU (limit 1e-4)", operations)

# Rounding differences grow over hundreds of epochs, so the first ten are held tightly and the end loosely.
tissue <- SimulateTissue(n.cells = 2000, n.genes = 500, n.domains = 5, as = "list")
cases <- list(
  list("spaceflow", "default"), list("spaceflow", "paper"), list("stdgcc", "default"),
  list("stdgcc", "paper", epochs = 100)
)
fits <- show("Whole fits against the CPU", do.call(rbind, lapply(cases, function(case) {
  reference <- fit(case[[1]], tissue, "cpu", recipe = case[[2]], epochs = case$epochs)
  result <- fit(case[[1]], tissue, device, recipe = case[[2]], epochs = case$epochs)
  early <- max(abs(result$loss[1:10] / reference$loss[1:10] - 1))
  ari <- CompareDomains(result$domain, reference$domain)$ARI
  psm <- abs(cor(result$psm, reference$psm, method = "spearman"))
  ok <- early < 1e-3 && ari > 0.8 && psm > 0.9
  data.frame(network = case[[1]], recipe = case[[2]], early_loss_error = early, ari, psm_correlation = psm, ok)
})))

baseline_ms <- function(network, size, epochs) {
  command <- c(
    paste0("LD_LIBRARY_PATH=", Sys.getenv("HOST_LIBRARY_PATH")), Sys.getenv("PYTHON"), "baseline.py",
    network, format(c(size$cells, size$genes, epochs), scientific = FALSE, trim = TRUE), device
  )
  as.numeric(system2("env", shQuote(command), stdout = TRUE))
}

# The shapes and densities of a Visium section and of a Xenium one.
sizes <- list(list(cells = 4000, genes = 3000, depth = 550), list(cells = 140000, genes = 377, depth = 25))
show("Milliseconds an epoch (target on a GPU: 5 times less)", do.call(rbind, lapply(sizes, function(size) {
  tissue <- SimulateTissue(size$cells, size$genes, as = "list", depth = size$depth)
  epochs <- if (device == "cpu") 4 else 500
  do.call(rbind, lapply(names(networks), function(network) {
    seconds <- function(epochs) {
      settings <- list(recipe = "paper", epochs = epochs, patience = NULL, cluster.method = "kmeans", n.starts = 1)
      do.call(fit, c(list(network, tissue, device), settings))$training.seconds
    }
    # The first epochs load kernels and claim memory, as the baseline's warm-up does.
    ours <- 1000 * (seconds(epochs + 2) - seconds(2)) / epochs
    theirs <- baseline_ms(network, size, max(1, epochs %/% 10))
    data.frame(network, cells = size$cells, SpaceFlowR = ours, PyG = theirs, times_less = theirs / ours)
  }))
})))

passed <- c(operations$ok, fits$ok) %in% TRUE
cat(sprintf("\n%d passed, %d failed\n", sum(passed), sum(!passed)))
quit(status = as.integer(!all(passed)))
