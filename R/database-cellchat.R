# Where CellChatDB comes from. It is under the GPL, and so is not bundled.

cellchat_hashes <- c(
  human = "582e99db2bb1b1e05c0364553893d804952bd007fef870720a9cc659a7bd3ad8",
  mouse = "dd59b19646e546b3ed41f394ad2cf64cf44f3d3fcfbb58ac176f0fe1322f9413"
)

cellchat_source <- function(species) {
  folder <- "https://raw.githubusercontent.com/jinworks/CellChat/75253cd0c9e68410e6e721a6d3a0419a1d7e358f/data"
  list(url = paste0(folder, "/CellChatDB.", species, ".rda"), sha256 = cellchat_hashes[[species]], package = "CellChat")
}

fetch_cellchat <- function(species, context) {
  name <- paste0("CellChatDB.", species)
  source <- cellchat_source(species)
  if (nzchar(system.file(package = source$package))) {
    say(context, "Using the database of the installed CellChat {utils::packageVersion(source$package)}.")
    loaded <- new.env()
    utils::data(list = name, package = source$package, envir = loaded)
    return(loaded[[name]])
  }
  path <- file.path(tools::R_user_dir("SpaceFlowR", "cache"), paste0(name, ".rda"))
  if (!file.exists(path) || cli::hash_file_sha256(path) != source$sha256) download_checked(source, path, context)
  load_cellchat(path, context$call)
}

download_checked <- function(source, path, context) {
  refuse <- function(problem, parent = NULL) {
    cli::cli_abort(c(
      problem,
      i = "Download {.url {source$url}} elsewhere, and pass its path as {.arg db} or save it as {.file {path}}.",
      i = "Or install CellChat, or pass a table of pairs as {.arg db}."
    ), parent = parent, call = context$call)
  }
  say(context, "Downloading CellChatDB (GPL-3) to {.file {path}}.")
  dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
  # Beside its final place, so that another process never sees half a file.
  partial <- tempfile("download", dirname(path))
  on.exit(unlink(partial))
  failure <- tryCatch(
    utils::download.file(source$url, partial, mode = "wb", quiet = TRUE),
    warning = identity, error = identity
  )
  if (inherits(failure, "condition")) refuse("Could not download CellChatDB.", failure)
  if (cli::hash_file_sha256(partial) != source$sha256) refuse("The download of CellChatDB has the wrong SHA-256.")
  file.rename(partial, path)
}

load_cellchat <- function(path, call) {
  loaded <- new.env()
  names <- rlang::try_fetch(suppressWarnings(load(path, loaded)), error = function(error) {
    cli::cli_abort(c("Cannot read {.file {path}}.", i = "Download it again."), parent = error, call = call)
  })
  if (length(names) != 1 || !is.list(loaded[[names]])) {
    cli::cli_abort(c("{.file {path}} is not one database.", i = "Load it, and pass that as {.arg db}."), call = call)
  }
  loaded[[names]]
}
